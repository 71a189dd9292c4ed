// Arithmetic that follows NumPy where GLSL leaves the result undefined.
// Compilers may assume that no value is NaN or infinite, so those are recognised by their bits.
#ifndef GR_MATH
#define GR_MATH
#extension GL_EXT_control_flow_attributes : require

#define GR_INF uintBitsToFloat(0x7f800000u)
#define GR_NAN uintBitsToFloat(0x7fc00000u)

uvec4 gr_magnitude(vec4 x) { return floatBitsToUint(x) & 0x7fffffffu; }
bvec4 gr_is_nan(vec4 x) { return greaterThan(gr_magnitude(x), uvec4(0x7f800000u)); }
bvec4 gr_is_finite(vec4 x) { return lessThan(gr_magnitude(x), uvec4(0x7f800000u)); }
// Neither zero, denormal, infinite nor NaN.
bvec4 gr_is_normal(vec4 x) { return lessThan(gr_magnitude(x) - 0x800000u, uvec4(0x7f000000u)); }
bvec4 gr_is_zero(vec4 x) { return equal(gr_magnitude(x), uvec4(0)); }
// Below zero, which neither -0 nor a NaN is.
bvec4 gr_is_negative(vec4 x) { return lessThan(floatBitsToUint(x) - 0x80000001u, uvec4(0x7f800000u)); }
bvec4 gr_signbit(vec4 x) { return lessThan(floatBitsToInt(x), ivec4(0)); }
// Whether |x| < limit, and whether low <= |x| < high. Neither holds for NaN.
bvec4 gr_below(vec4 x, float limit) { return lessThan(gr_magnitude(x), uvec4(floatBitsToUint(limit))); }
bvec4 gr_within(vec4 x, float low, float high) {
    return lessThan(gr_magnitude(x) - floatBitsToUint(low), uvec4(floatBitsToUint(high) - floatBitsToUint(low)));
}

bvec4 gr_and(bvec4 a, bvec4 b) { return mix(bvec4(false), b, a); }
bvec4 gr_or(bvec4 a, bvec4 b) { return mix(b, bvec4(true), a); }

// Integers in the order of the floats, NaN aside, so that denormals compare rightly too.
ivec4 gr_ordinal(vec4 x) {
    ivec4 size = ivec4(gr_magnitude(x));
    return mix(size, -size, gr_signbit(x));
}
bvec4 gr_neither_nan(vec4 a, vec4 b) {
    return lessThanEqual(max(gr_magnitude(a), gr_magnitude(b)), uvec4(0x7f800000u));
}
bvec4 gr_equal(vec4 a, vec4 b) { return gr_and(gr_neither_nan(a, b), equal(gr_ordinal(a), gr_ordinal(b))); }
bvec4 gr_less(vec4 a, vec4 b) { return gr_and(gr_neither_nan(a, b), lessThan(gr_ordinal(a), gr_ordinal(b))); }

vec4 gr_add(vec4 a, vec4 b) { return a + b; }
vec4 gr_sub(vec4 a, vec4 b) { return a - b; }
vec4 gr_mul(vec4 a, vec4 b) { return a * b; }
vec4 gr_neg(vec4 x) { return uintBitsToFloat(floatBitsToUint(x) ^ 0x80000000u); }
vec4 gr_abs(vec4 x) { return uintBitsToFloat(gr_magnitude(x)); }
vec4 gr_copysign(vec4 x, vec4 sign) { return uintBitsToFloat(gr_magnitude(x) | (floatBitsToUint(sign) & 0x80000000u)); }
vec4 gr_sign(vec4 x) { return mix(mix(gr_copysign(vec4(1), x), vec4(0), gr_is_zero(x)), x, gr_is_nan(x)); }
// The leading 12 bits. A product of such halves is exact, whether or not `fma` is fused.
vec4 gr_upper_half(vec4 x) { return uintBitsToFloat(floatBitsToUint(x) & 0xfffff000u); }
vec4 gr_relu(vec4 x) { return mix(x, vec4(0), gr_is_negative(x)); }
vec4 gr_relu6(vec4 x) { return mix(clamp(x, 0.0, 6.0), x, gr_is_nan(x)); }
vec4 gr_scale(vec4 x, vec4 scale) { return x * scale; }
vec4 gr_scale_shift(vec4 x, vec4 scale, vec4 shift) { return fma(x, scale, shift); }

vec4 gr_keep_nan(vec4 result, vec4 a, vec4 b) {
    return mix(mix(result, b, gr_is_nan(b)), a, gr_is_nan(a));
}
vec4 gr_vmax(vec4 a, vec4 b) { return gr_keep_nan(max(a, b), a, b); }
vec4 gr_vmin(vec4 a, vec4 b) { return gr_keep_nan(min(a, b), a, b); }

// A device's quotient may be 2.5 ULP off. One Newton step makes 6 / 3 come out as 2.
vec4 gr_div(vec4 a, vec4 b) {
    // Past 2^126 it is undefined, as the reciprocal of the divisor may flush to zero.
    precise vec4 scale = mix(vec4(1), vec4(0.25), greaterThan(gr_magnitude(b), uvec4(0x7e800000u)));
    a *= scale;
    b *= scale;
    precise vec4 quotient = a / b;
    precise vec4 correction = fma(-quotient, b, a) / b;
    precise vec4 refined = mix(quotient + correction, quotient, gr_is_zero(correction));
    return mix(quotient, refined, gr_is_finite(correction));
}

vec4 gr_sqrt(vec4 x) { return mix(sqrt(x), vec4(GR_NAN), gr_is_negative(x)); }

vec4 gr_exp(vec4 x) {
    vec4 y = mix(exp(x), vec4(GR_INF), greaterThan(x, vec4(88.72283)));
    return mix(mix(y, vec4(0), lessThan(x, vec4(-104))), x, gr_is_nan(x));
}

// The built-in bounds only its absolute error near 1, so there this sums 2 atanh((x-1) / (x+1)).
vec4 gr_log(vec4 x) {
    vec4 s = (x - 1) / (x + 1), t = s * s;
    vec4 series = 2 * s * (1 + t * (1. / 3 + t * (1. / 5 + t * (1. / 7 + t * (1. / 9 + t / 11)))));
    vec4 y = mix(log(x), series, lessThan(abs(x - 1.125), vec4(0.5)));
    y = mix(mix(x, y, gr_is_finite(x)), vec4(-GR_INF), gr_is_zero(x));
    return mix(y, vec4(GR_NAN), gr_is_negative(x));
}

// y * 2^twos, in two steps so that neither factor overflows.
vec4 gr_times_two_to(vec4 y, ivec4 twos) {
    ivec4 first = twos >> 1;
    precise vec4 halfway = y * intBitsToFloat((first + 127) << 23);
    precise vec4 scaled = halfway * intBitsToFloat((twos - first + 127) << 23);
    return scaled;
}

// The size is split into a mantissa near 1 and a power of two, which is raised without rounding.
vec4 gr_pow_of_size(vec4 size, vec4 power, bvec4 whole) {
    ivec4 exponent = (floatBitsToInt(size) - floatBitsToInt(sqrt(0.5))) >> 23;
    vec4 mantissa = intBitsToFloat(floatBitsToInt(size) - (exponent << 23)), one = vec4(1);
    vec4 high = uintBitsToFloat(floatBitsToUint(power) & 0xfffff000u);
    precise vec4 coarse = high * vec4(exponent);
    precise vec4 fine = (power - high) * vec4(exponent) + power * gr_log(mantissa) * 1.442695041;
    vec4 twos = roundEven(coarse + fine);
    precise vec4 rest = (coarse - twos) + fine;

    // Small whole powers multiply out, and so are exact where the result can be.
    uvec4 count = uvec4(mix(vec4(0), min(gr_abs(power), 16), whole)) % 16;
    vec4 product = one, square = mantissa;
    [[unroll]] for (uint bit = 1; bit < 16; bit *= 2) {
        product = mix(product, product * square, notEqual(count & bit, uvec4(0)));
        square *= square;
    }
    bvec4 multiplied = notEqual(count, uvec4(0));
    vec4 y = mix(exp2(rest), mix(product, gr_div(one, product), gr_is_negative(power)), multiplied);
    y = gr_times_two_to(y, ivec4(mix(twos, coarse, multiplied)));

    vec4 limit = mix(vec4(0), vec4(GR_INF), notEqual(greaterThan(size, one), gr_is_negative(power)));
    y = mix(limit, y, lessThan(gr_magnitude(twos), uvec4(floatBitsToUint(200.0))));
    return mix(limit, y, gr_is_normal(size));
}

vec4 gr_pow(vec4 base, vec4 power) {
    vec4 size = gr_abs(base), one = vec4(1);
    bvec4 whole = equal(floatBitsToUint(floor(power)), floatBitsToUint(power));
    bvec4 odd = equal(mix(vec4(0), fract(power / 2), gr_is_finite(power)), vec4(0.5));
    vec4 y = gr_pow_of_size(size, power, whole);
    y = mix(gr_keep_nan(mix(y, one, equal(size, one)), base, power), one, equal(base, one));
    y = mix(y, uintBitsToFloat(floatBitsToUint(y) | (floatBitsToUint(base) & 0x80000000u)), odd);
    vec4 fractional = mix(y, vec4(GR_NAN), gr_is_negative(mix(one, base, gr_is_finite(base))));
    return mix(mix(fractional, y, whole), one, gr_is_zero(power));
}

#endif
