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
    precise vec4 s_lower = inverse * fma(-s_upper, f - f_upper, fma(-s_upper, f_upper, f - 2 * s_upper));
    precise vec4 s = s_upper + s_lower, square = s * s;
    precise vec4 head = SLOPE_UPPER * s_upper, linear = fma(s, vec4(SLOPE_LOWER), SLOPE_UPPER * s_lower);
    precise vec4 tail = fma(s * square, gr_polynomial(square, c), linear);
    precise vec4 high = gr_upper_half(head + tail + vec4(twos)), rest = vec4(twos) - high + head + tail;
    low = rest;
    return high;
}

// For a positive normal base. Past 2^40, every power gives 0, 1 or infinity.
vec4 gr_pow_of_size(vec4 size, vec4 power) {
    vec4 low, high = gr_long_log2(size, low), bounded = clamp(power, -1e12, 1e12);
    precise vec4 upper = gr_upper_half(bounded), small = fma(bounded - upper, high, bounded * low);
    return gr_exp2_of_sum(upper * high, clamp(small, -1.0, 1.0));
}

vec4 gr_general_pow(vec4 base, vec4 power) {
    vec4 size = gr_abs(base), one = vec4(1), y = gr_pow_of_size(size, power);
    if (all(gr_and(gr_is_positive_normal(base), gr_is_finite(power)))) return y;

    vec4 limit = mix(vec4(0), vec4(GR_INF), notEqual(gr_is_inf(base), gr_signbit(power)));
    y = mix(limit, y, gr_is_normal(base));
    bvec4 odd = gr_and(gr_is_finite(power), equal(fract(abs(power) * 0.5), vec4(0.5)));
    bvec4 whole = equal(gr_magnitude(gr_trunc(power)), gr_magnitude(power));
    y = mix(y, gr_times_sign(y, base), odd);
    y = mix(gr_nan_if_negative(y, base), y, gr_or(whole, gr_is_inf(base)));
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

// Square roots and small whole powers are common. They go faster, and are exact where they can be.
vec4 gr_pow(vec4 base, vec4 power) {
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
    bvec4 done = gr_or(whole, rooted);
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
