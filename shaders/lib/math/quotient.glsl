// For quotients that go on to be floored or compared, where the last bit decides.
#ifndef GR_QUOTIENT
#define GR_QUOTIENT
#include "floats.glsl"

// a / b as a CPU rounds it. The remainder of the device's quotient is exact, even without `fma`.
vec4 gr_rounded_div(vec4 a, vec4 b) {
    precise vec4 q = a / b, q_upper = gr_upper_half(q), b_upper = gr_upper_half(b);
    precise vec4 q_lower = q - q_upper, b_lower = b - b_upper;
    vec4 rest = gr_less_product(gr_less_product(a, q_upper, b_upper), q_upper, b_lower);
    rest = gr_less_product(gr_less_product(rest, q_lower, b_upper), q_lower, b_lower);
    precise vec4 refined = q + rest / b;
    return refined;
}

// |x| is significand * 2^(exponent - 150), and the significand has 24 bits unless x is zero.
uvec4 gr_significand(vec4 x, out ivec4 exponent) {
    uvec4 field = max(gr_magnitude(x) >> 23, 1u), bits = gr_magnitude(x) - ((field - 1u) << 23);
    ivec4 spare = 23 - findMSB(bits);
    exponent = ivec4(field) - spare;
    return bits << spare;
}

// Slower than `gr_rounded_div`, but IEEE's quotient of any two floats, however near a tie it lies,
// since integers settle it. Only what would be denormal differs: it is zero.
vec4 gr_exact_div(vec4 a, vec4 b) {
    ivec4 a_exponent, b_exponent;
    uvec4 n = gr_significand(a, a_exponent), d = gr_significand(b, b_exponent);
    ivec4 doubled = ivec4(lessThan(n, d)), field = a_exponent - b_exponent - doubled + 127;
    n <<= doubled;
    // The estimate is less than 16 short, so the remainder fits a word, though its terms wrap.
    uvec4 q = uvec4(vec4(n) / vec4(max(d, 1u)) * 8388608.0) - 8u, rest = (n << 23) - q * d;
    [[unroll]] for (uint bit = 8; bit > 0; bit /= 2) {
        uvec4 more = bit * uvec4(greaterThanEqual(rest, bit * d));
        q += more;
        rest -= more * d;
    }
    q += uvec4(greaterThan(2u * rest, d));  // A quotient is never a tie.
    vec4 y = uintBitsToFloat((uvec4(field - 1) << 23) + q);
    bvec4 is_zero = gr_or(gr_is_zero(a), gr_is_inf(b)), is_inf = gr_or(gr_is_inf(a), gr_is_zero(b));
    y = mix(y, vec4(0), lessThan(field, ivec4(1)));
    y = mix(y, vec4(GR_INF), greaterThan(field, ivec4(254)));
    y = mix(mix(y, vec4(0), is_zero), mix(vec4(GR_INF), vec4(GR_NAN), is_zero), is_inf);
    return gr_keep_nan(gr_times_sign(gr_times_sign(y, a), b), a, b);
}

#endif
