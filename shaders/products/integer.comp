#version 450
// y[batch, row, column] = sum over k of a[batch, row, k] * b[batch, k, column], in integers that wrap
// around. Each invocation sums ROWS_EACH rows of four columns. The operands may have any strides.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/values.glsl"
GR_OUTPUT(0, y, ${type})
GR_INPUT(1, a, ${type})
GR_INPUT(2, b, ${type})
#define VALUES ${type}_VALUES

layout(constant_id = 2) const uint ROWS_EACH = 4;
layout(constant_id = 3) const bool LOGICAL = false;  // Whether any sum but zero is stored as true.
layout(constant_id = 4) const bool Y_ALIGNED = false;
layout(constant_id = 5) const bool A_ALIGNED = false;
layout(constant_id = 6) const bool B_ALIGNED = false;

layout(push_constant) uniform Params {
    ivec4 a_view;  // The strides of the three axes, and the offset.
    ivec4 b_view;
    uint batches, rows, columns, depth;
    uint splits, split_depth;  // Long sums are stored in parts: y is [split, batch, row, column].
} p;

uint index(ivec4 view, uint batch, uint row, uint column) {
    return view.x * batch + view.y * row + view.z * column + view.w;
}

void main() {
    uint across = gr_ceil_div(p.columns, 4), down = gr_ceil_div(p.rows, ROWS_EACH);
    uint line = gr_invocation() / across, y_batch = line / down;
    if (y_batch >= p.splits * p.batches) return;
    uint batch = y_batch % p.batches, row = line % down * ROWS_EACH, column = gr_invocation() % across * 4;
    uint first_k = y_batch / p.batches * p.split_depth, end_k = min(first_k + p.split_depth, p.depth);

    VALUES sums[ROWS_EACH];
    [[unroll]] for (uint i = 0; i < ROWS_EACH; i++) sums[i] = ${type}_ZERO;
    for (uint k = first_k; k < end_k; k += 4) {
        VALUES right[4];
        [[unroll]] for (uint d = 0; d < 4; d++) {
            uint at = index(p.b_view, batch, min(k + d, end_k - 1), column);
            right[d] = b_run(at, p.b_view.z, p.columns - column, B_ALIGNED);
            right[d] = gr_select(bvec4(k + d < end_k), right[d], ${type}_ZERO);
        }
        [[unroll]] for (uint i = 0; i < ROWS_EACH; i++) {
            uint at = index(p.a_view, batch, min(row + i, p.rows - 1), k);
            VALUES left = a_run(at, p.a_view.z, end_k - k, A_ALIGNED);
            [[unroll]] for (uint d = 0; d < 4; d++) {
                sums[i] = gr_add(sums[i], gr_mul(gr_lanes(left, uvec4(d)), right[d]));
            }
        }
    }
    [[unroll]] for (uint i = 0; i < ROWS_EACH; i++) {
        if (LOGICAL) sums[i] = gr_vmin(sums[i], ${type}_ONE);
        uint at = (y_batch * p.rows + row + i) * p.columns + column;
        if (row + i < p.rows) y_run(at, p.columns - column, Y_ALIGNED, sums[i]);
    }
}
