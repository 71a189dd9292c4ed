#version 450
// y = x over strided views of one shape, four elements at a time. Each element of x (GATHER) or of
// y (SCATTER) lies further on by its offset. A scatter leaves out those whose offset is SKIP.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/values.glsl"

// How an operand's next four elements lie in memory.
const uint ADJACENT = 0, REPEATED = 1, SCATTERED = 2;
const uint MAX_RANK = 5;
const uint SKIP = ~0u;

layout(constant_id = 2) const uint RANK = 1;
layout(constant_id = 3) const uint Y_ACCESS = ADJACENT;
layout(constant_id = 4) const uint X_ACCESS = ADJACENT;
layout(constant_id = 5) const uint OFFSETS_ACCESS = REPEATED;
GR_OUTPUT(0, y, ${type})
GR_INPUT(1, x, ${type})
GR_INPUT(2, offsets, INT)

// Axes run from the fastest to the slowest, whose size is not needed.
layout(push_constant) uniform Params {
    uint count;
    uint sizes[MAX_RANK - 1];
    uint starts[3];
    int strides[3 * MAX_RANK];
} p;

uvec4 locate(uint operand, uvec4 elements) {
    uvec4 at = uvec4(p.starts[operand]);
    [[unroll]] for (uint axis = 0; axis + 1 < RANK; axis++) {
        at += elements % p.sizes[axis] * uint(p.strides[operand * MAX_RANK + axis]);
        elements /= p.sizes[axis];
    }
    return at + elements * uint(p.strides[operand * MAX_RANK + RANK - 1]);
}

void move(uint first, uint count) {
    bool whole = count == 4;
    uvec4 elements = first + min(GR_LANES, count - 1);
    uvec4 at = locate(2, OFFSETS_ACCESS == REPEATED ? elements.xxxx : elements);
    uvec4 offsets = OFFSETS_ACCESS == ADJACENT && whole ? offsets_quad(at.x) : offsets_gather(at);
    uvec4 y_at = locate(0, elements), x_at = locate(1, elements);
#ifdef GATHER
    x_at += offsets;
#else
    y_at += offsets;
#endif
    ${type}_VALUES values = X_ACCESS == ADJACENT && whole ? x_quad(x_at.x) : x_gather(x_at);
#ifdef SCATTER
    if (any(equal(offsets, uvec4(SKIP)))) {
        [[unroll]] for (uint lane = 0; lane < 4; lane++) {
            if (lane >= count || offsets[lane] == SKIP) continue;
            y_scatter(uvec4(y_at[lane]), 1, gr_lanes(values, uvec4(lane)));
        }
        return;
    }
#endif
    if (Y_ACCESS == ADJACENT && whole) y_quad(y_at.x, values);
    else y_scatter(y_at, count, values);
}

void main() {
    uint quad = gr_invocation();
    if (quad < p.count / 4) move(4 * quad, 4);
    else if (quad < gr_ceil_div(p.count, 4)) move(4 * quad, p.count % 4);
}
