// Classes, order, signs, rounding, quotients and roots of floats.
// Compilers may assume that no value is NaN or infinite, so those are recognised by their bits.
#ifndef GR_FLOATS
#define GR_FLOATS
#extension GL_EXT_control_flow_attributes : require

#define GR_INF uintBitsToFloat(0x7f800000u)
#define GR_NAN uintBitsToFloat(0x7fc00000u)
const float GR_TINY = 1.17549435e-38, GR_HUGE = 3.40282347e38;  // The ends of the normal range.
const uint GR_SIGN_BIT = 0x80000000u;

// Whether results are for halves, which need fewer right bits. An includer may make it a variable.
#ifndef GR_FOR_HALVES
#ifdef FP16
#define GR_FOR_HALVES true
#else
#define GR_FOR_HALVES false
#endif
#endif

bvec4 gr_and(bvec4 a, bvec4 b) { return mix(bvec4(false), b, a); }
bvec4 gr_or(bvec4 a, bvec4 b) { return mix(b, bvec4(true), a); }

uvec4 gr_magnitude(vec4 x) { return floatBitsToUint(x) & ~GR_SIGN_BIT; }
// Whether |x| < limit, and whether low <= |x| < high. Neither holds for NaN.
bvec4 gr_below(vec4 x, float limit) { return lessThan(gr_magnitude(x), uvec4(floatBitsToUint(limit))); }
bvec4 gr_within(vec4 x, float low, float high) {
    uint first = floatBitsToUint(low);
    return lessThan(gr_magnitude(x) - first, uvec4(floatBitsToUint(high) - first));
}
bvec4 gr_is_nan(vec4 x) { return greaterThan(gr_magnitude(x), uvec4(0x7f800000u)); }
bvec4 gr_is_inf(vec4 x) { return equal(gr_magnitude(x), uvec4(0x7f800000u)); }
bvec4 gr_is_finite(vec4 x) { return lessThan(gr_magnitude(x), uvec4(0x7f800000u)); }
// Neither zero, denormal, infinite nor NaN.
bvec4 gr_is_normal(vec4 x) { return lessThan(gr_magnitude(x) - 0x800000u, uvec4(0x7f000000u)); }
bvec4 gr_is_positive_normal(vec4 x) { return lessThan(floatBitsToUint(x) - 0x800000u, uvec4(0x7f000000u)); }
bvec4 gr_is_zero(vec4 x) { return equal(gr_magnitude(x), uvec4(0)); }
// Below zero, which neither -0 nor a NaN is.
bvec4 gr_is_negative(vec4 x) { return lessThan(floatBitsToUint(x) - 0x80000001u, uvec4(0x7f800000u)); }
bvec4 gr_signbit(vec4 x) { return lessThan(floatBitsToInt(x), ivec4(0)); }

// Integers in the order of the floats, NaN aside, so that denormals compare rightly too.
ivec4 gr_ordinal(vec4 x) { return mix(ivec4(gr_magnitude(x)), -ivec4(gr_magnitude(x)), gr_signbit(x)); }
bvec4 gr_neither_nan(vec4 a, vec4 b) {
    return lessThanEqual(max(gr_magnitude(a), gr_magnitude(b)), uvec4(0x7f800000u));
}
bvec4 gr_equal(vec4 a, vec4 b) {
    return gr_and(gr_neither_nan(a, b), equal(gr_ordinal(a), gr_ordinal(b)));
}
bvec4 gr_less(vec4 a, vec4 b) {
    return gr_and(gr_neither_nan(a, b), lessThan(gr_ordinal(a), gr_ordinal(b)));
}

vec4 gr_keep_nan(vec4 result, vec4 x) { return mix(result, x, gr_is_nan(x)); }
vec4 gr_keep_nan(vec4 result, vec4 a, vec4 b) { return gr_keep_nan(gr_keep_nan(result, b), a); }
vec4 gr_vmax(vec4 a, vec4 b) { return gr_keep_nan(max(a, b), a, b); }
vec4 gr_vmin(vec4 a, vec4 b) { return gr_keep_nan(min(a, b), a, b); }
vec4 gr_relu(vec4 x) { return mix(x, vec4(0), gr_is_negative(x)); }
vec4 gr_relu6(vec4 x) { return gr_keep_nan(clamp(x, 0.0, 6.0), x); }

vec4 gr_nan_to_num(vec4 x, float nan, float above, float below) {
    vec4 stand_in = mix(mix(vec4(above), vec4(below), gr_signbit(x)), vec4(nan), gr_is_nan(x));
    return mix(stand_in, x, gr_is_finite(x));
}

vec4 gr_neg(vec4 x) { return uintBitsToFloat(floatBitsToUint(x) ^ GR_SIGN_BIT); }
vec4 gr_abs(vec4 x) { return uintBitsToFloat(gr_magnitude(x)); }
// Negates y where x has its sign bit set.
vec4 gr_times_sign(vec4 y, vec4 x) {
    return uintBitsToFloat(floatBitsToUint(y) ^ (floatBitsToUint(x) & GR_SIGN_BIT));
}
vec4 gr_copysign(vec4 y, vec4 x) { return gr_times_sign(gr_abs(y), x); }
vec4 gr_sign(vec4 x) { return gr_keep_nan(mix(gr_times_sign(vec4(1), x), vec4(0), gr_is_zero(x)), x); }

// From 2^23 up, every float is whole already.
vec4 gr_whole(vec4 rounded, vec4 x) { return mix(x, gr_copysign(rounded, x), gr_below(x, 8388608.0)); }
vec4 gr_ceil(vec4 x) { return gr_whole(ceil(x), x); }
vec4 gr_floor(vec4 x) { return gr_whole(floor(x), x); }
vec4 gr_round(vec4 x) { return gr_whole(roundEven(x), x); }
vec4 gr_trunc(vec4 x) { return gr_whole(trunc(x), x); }

// Adding this rounds a small number to a whole one, which then lies in the sum's lowest bits.
const float GR_ROUNDER = 12582912.0;

// Likewise, with a rounder whose step is that of the halves around x. Scaled up, 2^16 overflows.
vec4 gr_nearest_half(vec4 x) {
    const float TO_LIMIT = 5.192296858534828e33;  // 2^112
    uvec4 bits = floatBitsToUint(x), power = clamp(bits & 0x7f800000u, 113u << 23, 142u << 23);
    vec4 rounder = uintBitsToFloat(power + (13u << 23 | 1u << 22));
    precise vec4 y = (x + rounder - rounder) * TO_LIMIT * (1 / TO_LIMIT);
    return uintBitsToFloat(floatBitsToUint(y) | bits & GR_SIGN_BIT);
}

// The leading 12 bits. A product of such halves is exact, whether or not `fma` is fused.
vec4 gr_upper_half(vec4 x) { return uintBitsToFloat(floatBitsToUint(x) & 0xfffff000u); }

// x - a * b, for a product that is exact. `precise` has no hold on an `fma`, so a driver may regroup
// a chain of those, and add up the very parts that were kept apart.
vec4 gr_less_product(vec4 x, vec4 a, vec4 b) {
    precise vec4 rest = x - a * b;
    return rest;
}

vec4 gr_add(vec4 a, vec4 b) { return a + b; }
vec4 gr_sub(vec4 a, vec4 b) { return a - b; }
vec4 gr_mul(vec4 a, vec4 b) { return a * b; }
vec4 gr_scale(vec4 x, vec4 scale) { return x * scale; }
vec4 gr_scale_shift(vec4 x, vec4 scale, vec4 shift) { return fma(x, scale, shift); }

// y * 2^twos, in two steps so that neither factor overflows.
vec4 gr_times_two_to(vec4 y, ivec4 twos) {
    ivec4 first = twos >> 1;
    precise vec4 halfway = y * intBitsToFloat((first + 127) << 23);
    precise vec4 scaled = halfway * intBitsToFloat((twos - first + 127) << 23);
    return scaled;
}

// A device's quotient may be 2.5 ULP off. One Newton step makes 6 / 3 come out as 2.
vec4 gr_div(vec4 a, vec4 b) {
    // Past 2^126 it is undefined, as the reciprocal of the divisor may flush to zero.
    precise vec4 scale = mix(vec4(1), vec4(0.25), greaterThan(gr_magnitude(b), uvec4(0x7e800000u)));
    a *= scale;
    b *= scale;
    precise vec4 quotient = a / b;
    precise vec4 correction = fma(-quotient, b, a) / b;
    precise vec4 refined = quotient + correction;
    return mix(quotient, refined, gr_is_normal(correction));
}
vec4 gr_reciprocal(vec4 x) { return gr_div(vec4(1), x); }

vec4 gr_nan_if_negative(vec4 y, vec4 x) { return mix(y, vec4(GR_NAN), gr_is_negative(x)); }

// Likewise, one Newton step makes the root of a square exact.
vec4 gr_sqrt(vec4 x) {
    precise vec4 inverse = inversesqrt(x), root = x * inverse;
    precise vec4 refined = fma(fma(-root, root, x), 0.5 * inverse, root);
    refined = mix(root, refined, gr_is_finite(refined));
    return gr_nan_if_negative(mix(x, refined, gr_is_normal(x)), x);
}

// A root on the way to another result. A half has bits to spare, so there it goes unrefined.
vec4 gr_inner_sqrt(vec4 x) {
    if (GR_FOR_HALVES) return gr_nan_if_negative(mix(x, x * inversesqrt(x), gr_is_normal(x)), x);
    return gr_sqrt(x);
}

vec4 gr_rsqrt(vec4 x) {
    vec4 y = mix(inversesqrt(x), gr_times_sign(vec4(GR_INF), x), gr_below(x, GR_TINY));
    return gr_nan_if_negative(gr_keep_nan(mix(y, vec4(0), gr_is_inf(x)), x), x);
}

// c[0] + c[1] * x + ... The library's coefficients minimize the largest error of the final result.
#define GR_POLYNOMIAL(N)                                                                          \
    vec4 gr_polynomial(vec4 x, float c[N]) {                                                      \
        precise vec4 y = vec4(c[N - 1]);                                                          \
        [[unroll]] for (int i = N - 2; i >= 0; i--) y = fma(y, x, vec4(c[i]));                    \
        return y;                                                                                 \
    }                                                                                             \
    /* x + c[0] * x^3 + c[1] * x^5 + ... */                                                       \
    vec4 gr_odd_series(vec4 x, float c[N]) {                                                      \
        precise vec4 square = x * x, y = fma(square * gr_polynomial(square, c), x, x);            \
        return y;                                                                                 \
    }
GR_POLYNOMIAL(3) GR_POLYNOMIAL(5) GR_POLYNOMIAL(6) GR_POLYNOMIAL(8) GR_POLYNOMIAL(11)

#endif
