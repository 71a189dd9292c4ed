// Remainders and floor division of floats, as NumPy's. The remainders are exact.
#ifndef GR_REMAINDER
#define GR_REMAINDER
#include "floats.glsl"

// Of two sizes, given by their bits: long division of the mantissas, eight bits at a time.
uint gr_long_remainder(uint a, uint b) {
    if (b == 0u || b > 0x7f800000u || a >= 0x7f800000u) return 0x7fc00000u;
    if (a < b) return a;
    uint from = max(a >> 23, 1u) - 1, to = max(b >> 23, 1u) - 1;
    uint divisor = b - (to << 23), rest = (a - (from << 23)) % divisor;
    for (; from > to; from -= min(from - to, 8u)) rest = (rest << min(from - to, 8u)) % divisor;
    uint room = min(uint(23 - findMSB(rest)), to);
    return rest == 0u ? 0u : ((to - room) << 23) + (rest << room);
}

// a - b * trunc(a / b). A quotient under 2^12 multiplies each half of the divisor exactly.
vec4 gr_fmod(vec4 a, vec4 b) {
    vec4 size = gr_abs(a), divisor = gr_abs(b), high = gr_upper_half(divisor);
    precise vec4 quotient = roundEven(size / divisor);
    precise vec4 rest = gr_less_product(size, quotient, high);
    if (!GR_FOR_HALVES) rest = fma(-quotient, divisor - high, rest);  // A half has no lower half.
    precise vec4 raised = mix(rest, rest + divisor, lessThan(rest, vec4(0)));
    uvec4 bits = mix(gr_magnitude(raised), gr_magnitude(a), lessThan(gr_magnitude(a), gr_magnitude(b)));
    bvec4 quick = gr_and(gr_within(b, 1e-30, 1e30), gr_below(quotient, 4096.0));
    if (!all(quick)) {
        [[unroll]] for (uint lane = 0; lane < 4; lane++) {
            if (!quick[lane]) bits[lane] = gr_long_remainder(gr_magnitude(a)[lane], gr_magnitude(b)[lane]);
        }
    }
    return gr_copysign(uintBitsToFloat(bits), a);
}

// Where the truncated quotient is one more than its floor.
bvec4 gr_overshoots(vec4 rest, vec4 b) {
    return gr_and(not(gr_is_zero(rest)), notEqual(gr_signbit(rest), gr_signbit(b)));
}

vec4 gr_remainder(vec4 a, vec4 b) {
    vec4 rest = gr_fmod(a, b);
    precise vec4 raised = rest + b;
    return gr_copysign(mix(rest, raised, gr_overshoots(rest, b)), b);
}

vec4 gr_floor_div(vec4 a, vec4 b) {
    // Tiny operands are scaled up, lest their remainder be a denormal.
    precise vec4 scale = mix(vec4(1), vec4(4294967296.0), gr_and(gr_below(a, 1e-20), gr_below(b, 1e-20)));
    a *= scale;
    b *= scale;
    vec4 rest = gr_fmod(a, b);
    precise vec4 multiple = mix(a - rest, a, gr_is_zero(b));
    precise vec4 quotient = gr_div(multiple, b) - vec4(gr_overshoots(rest, b));
    precise vec4 whole = floor(quotient), above = quotient - whole;
    whole = mix(quotient, whole + vec4(greaterThan(above, vec4(0.5))), gr_is_finite(quotient));
    return gr_copysign(whole, uintBitsToFloat(floatBitsToUint(a) ^ floatBitsToUint(b)));
}

#endif
