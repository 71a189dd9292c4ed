#version 450
// Adds up the PARTIAL results of a split GEMM, always in the same order, and applies the epilogue.
#include "lib/grid.glsl"

layout(push_constant) uniform Params {
    ivec3 bias_view;
    uint rows;
    ivec3 residual_view;
    uint columns;
    ivec3 y_view;
    uint batches;
    uint splits;
} p;

#define ADDEND_SLOT 2
#include "lib/epilogue.glsl"

// [split, batch, row, column], with the columns padded to whole quads.
layout(binding = 1) restrict readonly buffer Partials { vec4 partials[]; };

void main() {
    uint quads = gr_ceil_div(p.columns, 4), per_split = p.batches * p.rows * quads;
    uint quad = gr_invocation(), line = quad / quads;
    if (quad >= per_split) return;
    uvec3 at = uvec3(line / p.rows, line % p.rows, quad % quads * 4);
    vec4 sums = gr_addends(at);
    for (uint split = 0; split < p.splits; split++) sums += partials[split * per_split + quad];
    gr_activate_and_store(at, sums);
}
