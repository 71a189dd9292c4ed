#version 450
// Random numbers from Philox 4x32-10 (Salmon and others, 2011), a block of four for each invocation.
// The counter is the block's index and the number of the draw, so no result depends on the grid.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/math/exponential.glsl"
#include "lib/math/trigonometric.glsl"

GR_OUTPUT(0, y, FP32)
layout(binding = 1) restrict readonly buffer State { uvec2 key, draw; } state;
layout(push_constant) uniform Params { uint count; } p;

uvec4 philox(uvec4 counter, uvec2 key) {
    [[unroll]] for (uint i = 0; i < 10; i++) {
        uvec2 high, low;
        umulExtended(uvec2(0xcd9e8d57u, 0xd2511f53u), counter.zx, high, low);
        counter = uvec4(high ^ counter.yw ^ key, low).xzyw;
        key += uvec2(0x9e3779b9u, 0xbb67ae85u);
    }
    return counter;
}

void main() {
    if (gr_invocation() >= gr_ceil_div(p.count, 4)) return;
    uint first = 4 * gr_invocation(), count = min(p.count - first, 4);
    uvec4 bits = philox(uvec4(gr_invocation(), 0, state.draw), state.key);
    vec4 values = vec4(bits >> 8) * (1.0 / 16777216.0);
#ifdef NORMAL
    // Box and Muller's transform. The logarithm's argument is never 0.
    vec4 radii = gr_sqrt(abs(2 * gr_log(1 - values.xxzz)));
    uvec4 quarters;
    vec4 angles = gr_reduce_angle(4 * GR_QUARTER_TURN * values.yyww, quarters);
    values = radii * gr_turned_sin(angles, quarters + uvec4(1, 0, 1, 0));
#endif
    y_run(first, count, count == 4, values);
}
