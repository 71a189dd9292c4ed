#version 450
// Reduces each chunk of an axis, in float32. A SUM is then divided, which makes a mean.
// CAST stores the other precision, as the passes of a float16 reduction meet in float32.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
{% set other = "FP32" if precision == "FP16" else "FP16" %}
GR_OUTPUT(0, y, ${other if output == "CAST" else precision})
GR_INPUT(1, x, ${precision})
#include "lib/axis.glsl"

#if defined(SUM)
#define COMBINE gr_add
#define IDENTITY 0.0
#elif defined(PROD)
#define COMBINE gr_mul
#define IDENTITY 1.0
#elif defined(VMAX)
#define COMBINE gr_vmax
#define IDENTITY -GR_INF
#elif defined(VMIN)
#define COMBINE gr_vmin
#define IDENTITY GR_INF
#endif
GR_TEAM_REDUCTION(combine_team, COMBINE)

void main() {
    Walk walk = gr_begin_walk();
    vec4 result = vec4(IDENTITY);
    for (uint at = walk.first; at < walk.end; at += GR_WALK_STEP) {
        result = COMBINE(result, gr_load(walk, at, IDENTITY));
    }
    result = combine_team(result);
#ifdef SUM
    result = gr_div(result, vec4(p.divisor));
#endif
    if (walk.present && gr_member() == 0) y_run(walk.result, walk.width, ALIGNED && QUAD_LENGTH == 1, result);
}
