#version 450
// y[i] = start + i * step, exactly, in 64-bit integers. For floats those count units of 2^exponent,
// which would lose the element nearest to zero, so that one is given.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/values.glsl"

GR_OUTPUT(0, y, ${type})
layout(push_constant) uniform Params {
    uvec2 start, step;  // The low word, then the high one.
    uint count;
#ifndef INT64
    int exponent;
    uint nearest;
    uint nearest_bits;
#endif
} p;

Longs repeated(uvec2 words) { return Longs(words.xxxx, words.yyyy); }

void main() {
    if (gr_invocation() >= gr_ceil_div(p.count, 4)) return;
    uint first = 4 * gr_invocation(), count = min(p.count - first, 4);
    uvec4 i = first + GR_LANES;
    Longs exact = gr_add(repeated(p.start), gr_mul(gr_widen(i, false), repeated(p.step)));
#ifdef INT64
    y_run(first, count, count == 4, exact);
#else
    // In two steps, as ldexp may flush the result to zero if its exponent is below -126.
    ivec4 part = ivec4(p.exponent / 2);
    precise vec4 values = ldexp(ldexp(FP32_from(exact), part), p.exponent - part);
    values = mix(values, vec4(uintBitsToFloat(p.nearest_bits)), equal(i, uvec4(p.nearest)));
    y_run(first, count, count == 4, values);
#endif
}
