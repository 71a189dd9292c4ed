#version 450
// exp(x - max) / sum along an axis, in float32. The second and third reads come from the cache.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
GR_OUTPUT(0, y, ${precision})
GR_INPUT(1, x, ${precision})
#include "lib/axis.glsl"
GR_TEAM_REDUCTION(team_max, gr_vmax)
GR_TEAM_REDUCTION(team_sum, gr_add)

void main() {
    Walk walk = gr_begin_walk();
    vec4 peak = vec4(-GR_INF), total = vec4(0);
    for (uint at = walk.first; at < walk.end; at += GR_WALK_STEP) {
        peak = gr_vmax(peak, gr_load(walk, at, -GR_INF));
    }
    peak = team_max(peak);
    for (uint at = walk.first; at < walk.end; at += GR_WALK_STEP) {
        total += gr_exp(gr_load(walk, at, -GR_INF) - peak);
    }
    vec4 scale = gr_div(vec4(1), team_sum(total));
    for (uint at = walk.first; at < walk.end; at += GR_WALK_STEP) {
        y_run(gr_quad_index(walk, at), gr_quad_count(walk, at), ALIGNED,
              gr_exp(gr_load(walk, at, 0) - peak) * scale);
    }
}
