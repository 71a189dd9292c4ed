#version 450
// Copies between views whose fastest axes differ: y is adjacent along a row, and x down a column.
// An invocation turns a block of 4 x 4 in its registers, so that both sides move whole quads.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
GR_OUTPUT(0, y, ${type})
GR_INPUT(1, x, ${type})

const uint BATCH_RANK = 4;
layout(constant_id = 3) const bool Y_ALIGNED = false;
layout(constant_id = 4) const bool X_ALIGNED = false;
layout(constant_id = 5) const uint RANK = 1;  // The batch axes in use.

// Pairs of offsets and of strides are (y, x). Batch axes run from the fastest to the slowest.
layout(push_constant) uniform Params {
    uvec2 size;   // Columns and rows.
    uvec2 tiles;  // Workgroups along each.
    uvec2 offsets;
    ivec2 line_strides;  // Between y's rows, and between x's columns.
    ivec2 batch_strides[BATCH_RANK];
    uint batch_sizes[BATCH_RANK];
    uvec2 blocks;  // A workgroup's, along a row and down a column.
} p;

uvec4 lane_of(uvec4 a, uvec4 b, uvec4 c, uvec4 d, uint at) { return uvec4(a[at], b[at], c[at], d[at]); }
Longs lane_of(Longs a, Longs b, Longs c, Longs d, uint at) {
    return Longs(lane_of(a.low, b.low, c.low, d.low, at), lane_of(a.high, b.high, c.high, d.high, at));
}

void main() {
    uint band = gr_workgroup() / p.tiles.x, batch = band / p.tiles.y, own = gl_LocalInvocationID.x;
    uvec2 tile = uvec2(gr_workgroup() % p.tiles.x, band % p.tiles.y);
    uvec2 corner = 4 * (tile * p.blocks + uvec2(own % p.blocks.x, own / p.blocks.x));
    uvec2 at = p.offsets + corner + corner.yx * uvec2(p.line_strides);
    [[unroll]] for (uint axis = 0; axis < RANK; axis++) {
        at += batch % p.batch_sizes[axis] * uvec2(p.batch_strides[axis]);
        batch /= p.batch_sizes[axis];
    }
    if (batch > 0 || any(greaterThanEqual(corner, p.size))) return;

    uvec2 left = p.size - corner;
    ${type}_VALUES columns[4];
    [[unroll]] for (uint i = 0; i < 4; i++) {
        columns[i] = x_run(at.y + min(i, left.x - 1) * uint(p.line_strides.y), 1, left.y, X_ALIGNED);
    }
    [[unroll]] for (uint i = 0; i < 4; i++) {
        ${type}_VALUES row = lane_of(columns[0], columns[1], columns[2], columns[3], i);
        if (i < left.y) y_run(at.x + i * uint(p.line_strides.x), left.x, Y_ALIGNED, row);
    }
}
