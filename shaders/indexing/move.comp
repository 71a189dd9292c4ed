#version 450
// y = x over strided views of one shape, four elements at a time. Each element of x (GATHER) or of
// y (SCATTER) lies further on by its offset. A scatter leaves out those whose offset is SKIP.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/values.glsl"
#define GR_VIEWS 3
#include "lib/views.glsl"

const uint SKIP = ~0u;

layout(constant_id = 6) const uint X0_ACCESS = ADJACENT;
layout(constant_id = 7) const uint X1_ACCESS = REPEATED;
GR_OUTPUT(0, y, ${type})
GR_INPUT(1, x, ${type})
GR_INPUT(2, offsets, INT)

void move(uint first, uint count) {
    bool whole = count == 4;
    uvec4 elements = first + min(GR_LANES, count - 1);
    uvec4 at = gr_locate(2, X1_ACCESS == REPEATED ? elements.xxxx : elements);
    uvec4 offsets = X1_ACCESS == ADJACENT && whole ? offsets_quad(at.x) : offsets_gather(at);
    uvec4 y_at = gr_locate(0, elements), x_at = gr_locate(1, elements);
#ifdef GATHER
    x_at += offsets;
#else
    y_at += offsets;
#endif
    ${type}_VALUES values = X0_ACCESS == ADJACENT && whole ? x_quad(x_at.x) : x_gather(x_at);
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
