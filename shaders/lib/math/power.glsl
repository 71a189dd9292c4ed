// Powers, with the special cases of C and NumPy.
#ifndef GR_POWER
#define GR_POWER
#include "exponential.glsl"

// log2 of a positive normal x to about 30 bits, as the result, which has 12, plus `low`.
// The mantissa's is 2 / ln(2) * atanh(s), where s is (m - 1) / (m + 1).
vec4 gr_long_log2(vec4 x, out vec4 low) {
    const float SLOPE_UPPER = 2.8857421875, SLOPE_LOWER = -3.52105708e-4;
    const float c[] = {0.96179825, 0.5767564, 0.4309059};
    ivec4 twos = gr_nearest_twos(x);
    precise vec4 f = gr_less_twos(x, twos) - 1, inverse = 1 / (f + 2);
    precise vec4 f_upper = gr_upper_half(f), s_upper = gr_upper_half(f * inverse);
    precise vec4 coarse = gr_less_product(f - 2 * s_upper, s_upper, f_upper);
    precise vec4 s_lower = inverse * fma(-s_upper, f - f_upper, coarse);
    precise vec4 s = s_upper + s_lower, square = s * s;
    precise vec4 head = SLOPE_UPPER * s_upper, linear = fma(s, vec4(SLOPE_LOWER), SLOPE_UPPER * s_lower);
    precise vec4 tail = fma(s * square, gr_polynomial(square, c), linear);
    precise vec4 high = gr_upper_half(head + tail + vec4(twos)), rest = vec4(twos) - high + head + tail;
    low = rest;
    return high;
}

// For a positive normal base. Past 2^40, every power gives 0, 1 or infinity.
vec4 gr_pow_of_size(vec4 size, vec4 power) {
    vec4 bounded = clamp(power, -1e12, 1e12);
    if (GR_FOR_HALVES) {  // A half's exponent is so short that a plain logarithm has bits to spare.
        ivec4 twos = gr_nearest_twos(size);
        vec4 logarithm = fma(gr_small_log1p(gr_less_twos(size, twos) - 1), vec4(GR_LOG2E), vec4(twos));
        return exp2(clamp(bounded * logarithm, -100.0, 100.0));
    }
    vec4 low, high = gr_long_log2(size, low);
    precise vec4 upper = gr_upper_half(bounded), small = fma(bounded - upper, high, bounded * low);
    return gr_exp2_of_sum(upper * high, clamp(small, -1.0, 1.0));
}

// `y` is the power of the base's size. Only whole powers take a negative base.
vec4 gr_signed_pow(vec4 y, vec4 base, vec4 power) {
    bvec4 odd = equal(fract(abs(power) * 0.5), vec4(0.5));
    vec4 of_negative = mix(vec4(GR_NAN), mix(y, gr_neg(y), odd), equal(trunc(power), power));
    return mix(y, of_negative, gr_signbit(base));
}

vec4 gr_general_pow(vec4 base, vec4 power) {
    vec4 one = vec4(1), y = gr_pow_of_size(gr_abs(base), power);
    if (all(gr_and(gr_is_normal(base), gr_is_finite(power)))) return gr_signed_pow(y, base, power);

    vec4 limit = mix(vec4(0), vec4(GR_INF), notEqual(gr_is_inf(base), gr_signbit(power)));
    y = mix(limit, y, gr_is_normal(base));
    // An infinite power counts as even, and so does a fraction if the base is zero or infinite.
    vec4 finite = mix(vec4(0), power, gr_is_finite(power));
    bvec4 counts = gr_or(equal(trunc(finite), finite), not(gr_or(gr_is_zero(base), gr_is_inf(base))));
    y = gr_signed_pow(y, base, mix(vec4(0), finite, counts));
    return mix(gr_keep_nan(y, base, power), one, gr_or(gr_is_zero(power), gr_equal(base, one)));
}

// For counts under 16.
vec4 gr_multiplied_out(vec4 base, uvec4 count) {
    precise vec4 product = vec4(1), square = base;
    [[unroll]] for (uint bit = 1; bit < 16; bit *= 2) {
        product = mix(product, product * square, notEqual(count & bit, uvec4(0)));
        square *= square;
    }
    return product;
}

// Square roots and small whole powers go faster, and are exact where they can be. `done` tells which.
vec4 gr_simple_pow(vec4 base, vec4 power, out bvec4 done) {
    bvec4 rooted = equal(floatBitsToUint(power), uvec4(floatBitsToUint(0.5)));
    bvec4 whole = gr_and(gr_below(power, 16.0), equal(trunc(power), power));
    bvec4 inverted = gr_and(whole, gr_signbit(power));
    vec4 y = base;
    if (any(whole)) y = gr_multiplied_out(base, uvec4(abs(power)));
    if (any(inverted)) {
        whole = mix(whole, gr_within(y, GR_TINY, 1 / GR_TINY), inverted);
        y = mix(y, gr_reciprocal(y), inverted);
    }
    if (any(rooted)) y = mix(y, gr_sqrt(mix(gr_abs(base), base, gr_is_normal(base))), rooted);
    done = gr_or(whole, rooted);
    return y;
}

vec4 gr_pow(vec4 base, vec4 power) {
    vec4 y = base;
    bvec4 done = bvec4(false);
    if (any(equal(trunc(2 * power), 2 * power))) {
        if (floatBitsToUint(power) == uvec4(floatBitsToUint(2.0))) return base * base;
        if (floatBitsToUint(power) == uvec4(floatBitsToUint(3.0))) return base * (base * base);
        y = gr_simple_pow(base, power, done);
    }
    return all(done) ? y : mix(gr_general_pow(base, power), y, done);
}

// Both are scaled so that the larger is near 1, and its square neither overflows nor vanishes.
vec4 gr_hypot(vec4 a, vec4 b) {
    uvec4 larger = clamp(max(gr_magnitude(a), gr_magnitude(b)) & 0x7f800000u, 0x800000u, 0x7e800000u);
    vec4 scale = uintBitsToFloat(0x7f000000u - larger);
    precise vec4 x = a * scale, y = b * scale, size = gr_sqrt(fma(x, x, y * y)) * uintBitsToFloat(larger);
    return mix(size, vec4(GR_INF), gr_or(gr_is_inf(a), gr_is_inf(b)));
}

#endif
