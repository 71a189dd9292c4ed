// Scales integers by multiplier * 2^(shift - 31), rounding as microcontrollers do. Products are
// exact, and a result saturates to int32. docs/quantization.md states the two rules.
#ifndef GR_REQUANTIZE
#define GR_REQUANTIZE
#include "integer.glsl"

// (x + 2^(n - 1)) >> n, for n from 1 to 31.
ivec4 gr_round_half_up(Longs x, ivec4 n) {
    x = gr_add(x, Longs(uvec4(1) << n - 1, uvec4(0)));
    ivec4 low = ivec4(x.low >> n | x.high << 32 - n), high = ivec4(x.high) >> n;
    return mix(high >> 31 ^ 0x7fffffff, low, equal(high, low >> 31));
}

// x / 2^n, to nearest with ties away from zero, for n from 0 to 31.
ivec4 gr_round_half_away(ivec4 x, ivec4 n) {
    ivec4 mask = ivec4((uvec4(1) << n) - 1u), threshold = (mask >> 1) - (x >> 31);
    return (x >> n) + ivec4(greaterThan(x & mask, threshold));
}

// The shift is from -31 to 30.
ivec4 gr_double32(ivec4 a, ivec4 multiplier, ivec4 shift) {
    ivec4 high, low;
    imulExtended(a, multiplier, high, low);
    ivec4 rounded = gr_round_half_up(Longs(uvec4(low), uvec4(high)), 31 - max(shift, 0));
    return gr_round_half_away(rounded, max(-shift, 0));
}

// The shift is from -31 to 14.
ivec4 gr_reduced64(Longs a, ivec4 multiplier, ivec4 shift) {
    uvec4 reduced = min(uvec4(multiplier) + 0x8000u >> 16, 0x7fffu);
    Longs x = gr_mul(a, Longs(reduced, uvec4(0)));
    // Bits far below the one that rounds have no say, so a long shift drops 16 of them first.
    bvec4 is_long = lessThan(shift, ivec4(-16));
    x = gr_select(is_long, Longs(x.low >> 16 | x.high << 16, uvec4(ivec4(x.high) >> 16)), x);
    return gr_round_half_up(x, 15 - shift - 16 * ivec4(is_long));
}

#endif
