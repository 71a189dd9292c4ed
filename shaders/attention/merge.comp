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

const uint BURST = 8;  // Parts whose loads are under way together.

void main() {
    uint quads = gr_ceil_div(p.columns, 4), pitch = gr_partial_pitch(p.columns);
    uint row = gr_invocation() / quads, column = gr_invocation() % quads * 4;
    if (row >= p.rows) return;
    float peak = -GR_INF, total = 0;
    vec4 sums = vec4(0);
    for (uint split = 0; split < p.splits; split += BURST) {
        vec4 summaries[BURST], values[BURST];
        [[unroll]] for (uint i = 0; i < BURST; i++) {
            uint first = (min(split + i, p.splits - 1) * p.rows + row) * pitch;
            summaries[i] = parts_quad(first + pitch - 4);
            values[i] = parts_quad(first + column);
        }
        float old_peak = peak;
        [[unroll]] for (uint i = 0; i < BURST; i++) peak = max(peak, summaries[i].x);
        float fading = gr_weight(vec4(old_peak), vec4(peak)).x;
        total *= fading;
        sums *= fading;
        [[unroll]] for (uint i = 0; i < BURST; i++) {
            float weight = gr_weight(summaries[i].xxxx, vec4(peak)).x;
            bool counts = split + i < p.splits;
            total += counts ? summaries[i].y * weight : 0;
            sums += counts ? values[i] * weight : vec4(0);
        }
    }
    uint query = gr_take(row, p.queries), head = gr_take(row, p.heads);
    uint first = p.y_view.x * row + p.y_view.y * head + p.y_view.z * query + p.y_view.w;
    y_run(first + column, p.columns - column, Y_ALIGNED, gr_normalized(sums, gr_share(total)));
}
