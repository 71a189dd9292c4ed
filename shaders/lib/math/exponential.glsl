// Exponentials and logarithms.
#ifndef GR_EXPONENTIAL
#define GR_EXPONENTIAL
#include "floats.glsl"

const float GR_LN2 = 0.693147181, GR_LOG2E = 1.442695041;
const float GR_LN2_UPPER = 0.693115234375, GR_LN2_LOWER = 3.19461833e-5;

// e^r - 1, for |r| up to ln(2) / 2.
vec4 gr_small_expm1(vec4 r) {
    const float c[] = {0.49999997, 0.16666546, 0.041667435, 0.008366259, 0.0013870646};
    precise vec4 y = fma(r * r, gr_polynomial(r, c), r);
    return y;
}

// Splits e^x into (1 + the result) * 2^twos.
vec4 gr_split_exp(vec4 x, out ivec4 twos) {
    precise vec4 shifted = fma(x, vec4(GR_LOG2E), vec4(GR_ROUNDER)), n = shifted - GR_ROUNDER;
    precise vec4 r = fma(n, vec4(-GR_LN2_LOWER), gr_less_product(x, n, vec4(GR_LN2_UPPER)));
    twos = floatBitsToInt(shifted) - floatBitsToInt(GR_ROUNDER);
    return gr_small_expm1(r);
}

// e^x * 2^more, for |x| under 150. The built-in's error grows with x, but is far below a half's.
vec4 gr_scaled_exp(vec4 x, int more) {
    if (GR_FOR_HALVES) return exp2(fma(x, vec4(GR_LOG2E), vec4(more)));
    ivec4 twos;
    precise vec4 mantissa = 1 + gr_split_exp(x, twos);
    return gr_times_two_to(mantissa, twos + more);
}

vec4 gr_exp(vec4 x) { return gr_keep_nan(gr_scaled_exp(clamp(x, -110.0, 90.0), 0), x); }

// e^x for x up to 0, as a softmax needs it. Its error, 3 + 3|x|, is like what rounding x has cost.
vec4 gr_rough_exp(vec4 x) { return gr_keep_nan(exp2(max(x * GR_LOG2E, -160.0)), x); }

// e^-|x|, which cannot overflow. NaN is not kept.
vec4 gr_decay(vec4 x) { return gr_scaled_exp(max(-abs(x), -110.0), 0); }

// 2^(x + small). The sum is never rounded.
vec4 gr_exp2_of_sum(vec4 x, vec4 small) {
    precise vec4 bounded = clamp(x, -200.0, 200.0), shifted = bounded + small + GR_ROUNDER;
    precise vec4 mantissa = 1 + gr_small_expm1((bounded - (shifted - GR_ROUNDER) + small) * GR_LN2);
    return gr_times_two_to(mantissa, floatBitsToInt(shifted) - floatBitsToInt(GR_ROUNDER));
}

vec4 gr_exp2(vec4 x) { return gr_keep_nan(gr_exp2_of_sum(x, vec4(0)), x); }

vec4 gr_expm1(vec4 x) {
    ivec4 twos;
    vec4 small = gr_split_exp(clamp(x, -20.0, 89.0), twos);
    vec4 halved = intBitsToFloat((twos + 126) << 23);  // 2^128 itself would overflow.
    precise vec4 y = 2 * fma(halved, small, halved - 0.5);
    return gr_keep_nan(gr_copysign(mix(y, small, equal(twos, ivec4(0))), x), x);
}

// The power of two that is nearest to a positive normal x, in ratio.
ivec4 gr_nearest_twos(vec4 x) { return (floatBitsToInt(x) - floatBitsToInt(sqrt(0.5))) >> 23; }
vec4 gr_less_twos(vec4 x, ivec4 twos) { return intBitsToFloat(floatBitsToInt(x) - (twos << 23)); }

// ln(1 + f), for 1 + f between sqrt(1/2) and sqrt(2).
vec4 gr_small_log1p(vec4 f) {
    const float c[] = {-0.4999999,  0.3333395,  -0.25001794, 0.19962054,
                       -0.16569693, 0.14917445, -0.14312837, 0.087425716};
    precise vec4 y = fma(f * f, gr_polynomial(f, c), f);
    return y;
}

// A logarithm y of x, put right where x is not positive and normal.
vec4 gr_log_limits(vec4 y, vec4 x) {
    if (all(gr_is_positive_normal(x))) return y;
    return gr_nan_if_negative(mix(mix(x, y, gr_is_finite(x)), vec4(-GR_INF), gr_below(x, GR_TINY)), x);
}

// In the base whose logarithm of e is `of_e`, and of 2 is the sum of `of_two`.
vec4 gr_logarithm(vec4 x, float of_e, vec2 of_two) {
    ivec4 twos = gr_nearest_twos(x);
    precise vec4 near_one = of_e * gr_small_log1p(gr_less_twos(x, twos) - 1);
    precise vec4 y = vec4(twos) * of_two.x + fma(vec4(twos), of_two.yyyy, near_one);
    return gr_log_limits(y, x);
}

vec4 gr_log(vec4 x) { return gr_logarithm(x, 1, vec2(GR_LN2_UPPER, GR_LN2_LOWER)); }
vec4 gr_log2(vec4 x) { return gr_logarithm(x, GR_LOG2E, vec2(1, 0)); }
vec4 gr_log10(vec4 x) { return gr_logarithm(x, 0.434294482, vec2(0.301025390625, 4.60503907e-6)); }

// For finite x above -1. The rounded 1 + x only chooses the power of two.
vec4 gr_finite_log1p(vec4 x) {
    ivec4 twos = gr_nearest_twos(1 + x);
    precise vec4 f = gr_less_twos(x, twos) + (gr_less_twos(vec4(1), min(twos, 126)) - 1);
    return fma(vec4(twos), vec4(GR_LN2), gr_small_log1p(f));
}

vec4 gr_log1p(vec4 x) { return gr_log_limits(gr_copysign(gr_finite_log1p(x), x), 1 + x); }

vec4 gr_logaddexp(vec4 a, vec4 b) {
    vec4 larger = gr_vmax(a, b);
    return mix(larger, larger + gr_finite_log1p(gr_decay(a - b)), gr_is_finite(larger));
}

#endif
