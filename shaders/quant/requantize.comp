#version 450
// Requantizes sums that lie in memory as [split, batch, row, column], adding up their splits first.
#include "lib/grid.glsl"

layout(push_constant) uniform Params {
    ivec3 y_view;
    uint rows;
    ivec3 limits;
    uint columns;
    uint batches;
    uint batch_quads;
    uint splits;
    uint pitch;  // Of the sums' rows.
} p;

#define TABLE_SLOT 2
#include "lib/quantized_epilogue.glsl"
GR_INPUT(1, sums, INT64)

layout(constant_id = 2) const bool SUMS_ALIGNED = false;

void main() {
    uint quads = gr_ceil_div(p.columns, 4), line = gr_invocation() / quads;
    uvec3 at = uvec3(line / p.rows, line % p.rows, gr_invocation() % quads * 4);
    if (at.x >= p.batches) return;
    Longs total = Longs(uvec4(0), uvec4(0));
    for (uint split = 0; split < p.splits; split++, line += p.batches * p.rows) {
        total = gr_add(total, sums_run(line * p.pitch + at.z, 1, p.columns - at.z, SUMS_ALIGNED));
    }
    gr_finish(at, total);
}
