#version 450
// The largest magnitudes among float16 values, as their bits, whose order is the same and ends with
// infinity and NaN. Each invocation gives those of every `shares`-th quad.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"

GR_OUTPUT(0, y, INT)
GR_INPUT(1, x, INT)

layout(push_constant) uniform Params {
    uint count, shares, y_offset;
} p;

void main() {
    uint share = gr_invocation();
    if (share >= p.shares) return;
    uvec4 peak = uvec4(0);
    for (uint first = 4 * share; first < p.count; first += 4 * p.shares) {
        peak = max(peak, uvec4(x_gather(min(first + GR_LANES, p.count - 1))) & 0x7FFF);
    }
    y_run(p.y_offset + 4 * share, 4, true, INT_VALUES(peak));
}
