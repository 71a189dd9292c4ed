#version 450
// Joins the PARTIAL rows of an attention whose keys were split, always in the same order.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/attention.glsl"
GR_OUTPUT(0, y, ${precision})
GR_INPUT(1, parts, FP32)

layout(constant_id = 2) const bool Y_ALIGNED = false;
layout(push_constant) uniform Params {
    ivec4 y_view;  // As in lib/attention_work.glsl.
    uint splits, rows, heads, queries, columns;
} p;

void main() {
    uint quads = gr_ceil_div(p.columns, 4), pitch = gr_partial_pitch(p.columns);
    uint row = gr_invocation() / quads, column = gr_invocation() % quads * 4;
    if (row >= p.rows) return;
    vec4 peak = vec4(-GR_INF), total = vec4(0), sums = vec4(0);
    for (uint split = 0; split < p.splits; split++) {
        uint first = (split * p.rows + row) * pitch;
        vec4 part = parts_quad(first + pitch - 4), old_peak = peak;
        peak = max(peak, part.x);
        vec4 weights = gr_weight(vec4(old_peak.x, part.x, 0, 0), peak);
        total = total * weights.x + part.y * weights.y;
        sums = sums * weights.x + parts_quad(first + column) * weights.y;
    }
    uint query = gr_take(row, p.queries), head = gr_take(row, p.heads);
    uint first = p.y_view.x * row + p.y_view.y * head + p.y_view.z * query + p.y_view.w;
    y_run(first + column, p.columns - column, Y_ALIGNED, gr_normalized(sums, gr_share(total.x)));
}
