#version 450
// The largest magnitudes in each line of a matrix of floats, as their bits, whose order is the same
// and ends with infinity and NaN. Each invocation gives those of every `shares`-th quad of a line.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"

GR_OUTPUT(0, y, INT)
GR_INPUT(1, x, INT)

layout(push_constant) uniform Params {
    uint lines, count, line_stride, step, shares, y_offset;
} p;

void main() {
    uint line = gr_invocation() / p.shares, share = gr_invocation() % p.shares;
    if (line >= p.lines) return;
    uvec4 peak = uvec4(0);
    for (uint first = 4 * share; first < p.count; first += 4 * p.shares) {
        uvec4 at = line * p.line_stride + min(first + GR_LANES, p.count - 1) * p.step;
        peak = max(peak, uvec4(x_gather(at)) & gr_mask(x_BITS - 1));
    }
    y_run(p.y_offset + 4 * gr_invocation(), 4, true, INT_VALUES(peak));
}
