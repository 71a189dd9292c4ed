#version 450
// y = a @ b, all three in tiles of 4 x 4, with one tile of float32 sums for each invocation.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
GR_OUTPUT(0, y, FP32)
GR_INPUT(1, a, ${precision})
GR_INPUT(2, b, ${precision})

layout(push_constant) uniform Params {
    uint a_stride, b_stride;  // From batch to batch, in elements.
    uint batches, rows, columns, depth;  // The last three in tiles.
    uint splits, split_depth;            // Long sums are stored in parts: y is [split, batch, ...].
} p;

#define TILE(x, at) mat4(x##_quad(at), x##_quad(at + 4), x##_quad(at + 8), x##_quad(at + 12))

void main() {
    uint line = gr_invocation() / p.columns, batch = line / p.rows % p.batches;
    uint split = line / p.rows / p.batches;
    if (split >= p.splits) return;
    uint a_first = batch * p.a_stride + 16 * (line % p.rows) * p.depth;
    uint b_first = batch * p.b_stride + 16 * (gr_invocation() % p.columns);
    mat4 sums = mat4(0);
    for (uint k = split * p.split_depth; k < min((split + 1) * p.split_depth, p.depth); k++) {
        // A tile's rows are the columns of a mat4, which swaps the factors.
        sums += TILE(b, b_first + 16 * k * p.columns) * TILE(a, a_first + 16 * k);
    }
    [[unroll]] for (uint i = 0; i < 4; i++) y_quad(16 * gr_invocation() + 4 * i, sums[i]);
}
