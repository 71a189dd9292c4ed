#version 450
// From the running count of a mask's true elements, lists one coordinate of each of them.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
GR_OUTPUT(0, y, INT)
GR_INPUT(1, counts, INT)

layout(push_constant) uniform Params {
    uint count;
    uint stride;  // Of the coordinate's axis, in a row-major mask.
    uint size;
} p;

void main() {
    // An invocation's elements lie THREADS apart, so that neighbours write to neighbouring places.
    uvec4 elements = gr_workgroup() * 4 * THREADS + gl_LocalInvocationID.x + GR_LANES * THREADS;
    uvec4 at = min(elements, p.count - 1), after = counts_gather(at);
    uvec4 before = counts_gather(max(at, 1) - 1) * min(at, 1);
    [[unroll]] for (uint lane = 0; lane < 4; lane++) {
        if (elements[lane] < p.count && after[lane] != before[lane]) {
            y_scatter(uvec4(before[lane]), 1, uvec4(elements[lane] / p.stride % p.size));
        }
    }
}
