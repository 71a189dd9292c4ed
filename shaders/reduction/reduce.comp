#version 450
// Reduces each chunk of an axis. SQUARES sums the squares of the distances from each line's centre.
// Floats accumulate in float32, and their sums are then divided, which makes a mean.
// CAST stores the other precision, as the passes of a float16 reduction meet in float32.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
{% set other = "FP32" if type == "FP16" else "FP16" %}
GR_OUTPUT(0, y, ${other if output == "CAST" else type})
GR_INPUT(1, x, ${type})
#define VALUES ${type}_VALUES
#include "lib/axis.glsl"

#if defined(SUM) || defined(SQUARES)
#define COMBINE gr_add
#define IDENTITY ${type}_ZERO
#elif defined(PROD)
#define COMBINE gr_mul
#define IDENTITY ${type}_ONE
#elif defined(VMAX)
#define COMBINE gr_vmax
#define IDENTITY ${type}_LOWEST
#elif defined(VMIN)
#define COMBINE gr_vmin
#define IDENTITY ${type}_HIGHEST
#endif
GR_TEAM_REDUCTION(combine_team, COMBINE)

const bool LINES_ALIGNED = ALIGNED && QUAD_LENGTH == 1;

#ifdef SQUARES
GR_INPUT(2, centres, FP32)
vec4 centre;
vec4 term(vec4 x) { return (x - centre) * (x - centre); }
#else
VALUES term(VALUES x) { return x; }
#endif

void main() {
    Walk walk = gr_begin_walk();
#ifdef SQUARES
    centre = centres_run(walk.line, 1, walk.width, LINES_ALIGNED);
#endif
    VALUES result = IDENTITY;
    for (uint first = 0; gr_has_step(walk, first); first += BURST) {
        [[unroll]] for (uint i = 0; i < BURST; i++) {
            Step step = gr_step(walk, first, i);
            result = COMBINE(result, gr_filled(step, term(gr_load(step)), IDENTITY));
        }
    }
    result = combine_team(result);
#if (defined(SUM) || defined(SQUARES)) && (defined(FP32) || defined(FP16))
    result = gr_div(result, vec4(p.divisor));
#endif
    if (walk.present && gr_member() == 0) y_run(walk.result, walk.width, LINES_ALIGNED, result);
}
