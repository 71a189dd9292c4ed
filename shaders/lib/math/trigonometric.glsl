// Trigonometric functions and their inverses. Vulkan's own are good to 11 bits, and only up to pi.
#ifndef GR_TRIGONOMETRIC
#define GR_TRIGONOMETRIC
#include "floats.glsl"

const float GR_QUARTER_TURN = 1.570796327;

// Payne and Hanek's reduction: of the bits of 2 / pi, a size multiplies only the 96 that neither
// make whole turns nor are too small to matter.
vec4 gr_reduce_large_angle(vec4 size, out uvec4 quarters) {
    const uint TWO_OVER_PI[] = {0u,          0xa2f9836eu, 0x4e441529u, 0xfc2757d1u,
                                0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu};
    uvec4 bits = floatBitsToUint(size), mantissa = bits & 0x7fffffu | 0x800000u;
    uvec4 first = (bits >> 23) - 120u, shift = first % 32u, words[4];
    [[unroll]] for (uint i = 0; i < 4; i++) {
        words[i] = uvec4(TWO_OVER_PI[i]);
        [[unroll]] for (uint word = 1; word < 5; word++) {
            words[i] = mix(words[i], uvec4(TWO_OVER_PI[word + i]), equal(first / 32u, uvec4(word)));
        }
    }
    [[unroll]] for (uint i = 0; i < 3; i++) words[i] = words[i] << shift | words[i + 1] >> 1 >> 31u - shift;

    uvec4 high, middle, low, dropped, carry;
    umulExtended(mantissa, words[2], low, dropped);
    umulExtended(mantissa, words[1], high, middle);
    low = uaddCarry(low, middle, carry);
    high += mantissa * words[0] + carry;

    quarters = (high + 0x20000000u) >> 30;
    const float STEP = 1.0 / 4294967296.0;
    precise vec4 fraction = fma(vec4(low << 2), vec4(STEP), vec4(ivec4(high << 2 | low >> 30)));
    return mix(vec4(GR_NAN), fraction * (STEP * GR_QUARTER_TURN), gr_is_finite(size));
}

// |x| less the nearest whole number of quarter turns.
vec4 gr_reduce_angle(vec4 x, out uvec4 quarters) {
    // These add up to pi / 2. All but the last have 12 bits, as `n` has, so their products are exact.
    const float PARTS[] = {1.57080078125, -4.453584551811218e-6, -8.706138032721356e-10, 6.22337197e-14};
    precise vec4 rest = gr_abs(x), shifted = fma(rest, vec4(1 / GR_QUARTER_TURN), vec4(GR_ROUNDER));
    precise vec4 n = shifted - GR_ROUNDER;
    // Not a loop: older optimizers drop `precise` as they unroll one.
    rest = gr_less_product(gr_less_product(rest, n, vec4(PARTS[0])), n, vec4(PARTS[1]));
    rest = gr_less_product(rest, n, vec4(PARTS[2]));
    rest = fma(n, vec4(-PARTS[3]), rest);
    quarters = floatBitsToUint(shifted);

    bvec4 small = gr_below(x, 6400.0);
    if (all(small)) return rest;
    uvec4 large_quarters;
    rest = mix(gr_reduce_large_angle(gr_abs(x), large_quarters), rest, small);
    quarters = mix(large_quarters, quarters, small);
    return rest;
}

// The sine of r, which is at most an eighth of a turn, plus whole quarter turns.
vec4 gr_turned_sin(vec4 r, uvec4 quarters) {
    vec4 sine = gr_odd_series(r, float[](-0.16666655, 0.008332188, -0.00019517995));
    vec4 cosine = gr_polynomial(r * r, float[](1, -0.5, 0.041666646, -0.0013887308, 2.4432093e-5));
    return gr_times_sign(mix(sine, cosine, bvec4(quarters & 1u)), uintBitsToFloat(quarters << 30));
}

vec4 gr_sin(vec4 x) {
    uvec4 quarters;
    vec4 r = gr_reduce_angle(x, quarters);
    return gr_times_sign(gr_turned_sin(r, quarters), x);
}

vec4 gr_cos(vec4 x) {
    uvec4 quarters;
    vec4 r = gr_reduce_angle(x, quarters);
    return gr_turned_sin(r, quarters + 1);
}

vec4 gr_tan(vec4 x) {
    uvec4 quarters;
    vec4 r = gr_reduce_angle(x, quarters);
    const float c[] = {0.3333315, 0.13338988, 0.05339566, 0.024486259, 0.003029142, 0.009439631};
    vec4 y = gr_odd_series(r, c);
    return gr_times_sign(mix(y, -1 / y, bvec4(quarters & 1u)), x);
}

// asin(|x|) up to 1/2, and from there acos(|x|) / 2.
vec4 gr_folded_asin(vec4 x) {
    vec4 size = gr_abs(x), root = gr_inner_sqrt(fma(size, vec4(-0.5), vec4(0.5)));
    vec4 folded = mix(root, size, gr_below(x, 0.5));
    return gr_odd_series(folded, float[](0.16666754, 0.07495252, 0.04547604, 0.024152093, 0.042211797));
}

vec4 gr_asin(vec4 x) {
    vec4 y = gr_folded_asin(x);
    return gr_times_sign(mix(GR_QUARTER_TURN - 2 * y, y, gr_below(x, 0.5)), x);
}

vec4 gr_acos(vec4 x) {
    vec4 y = gr_times_sign(gr_folded_asin(x), x);
    vec4 from_end = 2 * y + mix(vec4(0), vec4(2 * GR_QUARTER_TURN), gr_signbit(x));
    return mix(from_end, GR_QUARTER_TURN - y, gr_below(x, 0.5));
}

// The angle of a slope from 0 to 1, or where `steep`, of its reciprocal.
vec4 gr_angle(vec4 slope, bvec4 steep) {
    const float c[] = {-0.33333153,  0.19993769,  -0.14211024, 0.10665893,
                       -0.075519934, 0.043209426, -0.01636652, 0.0029203598};
    vec4 y = gr_odd_series(slope, c);
    return mix(y, GR_QUARTER_TURN - y, steep);
}

vec4 gr_atan(vec4 x) {
    bvec4 steep = not(gr_below(x, 1.0));
    vec4 slope = mix(gr_abs(x), 1 / min(gr_abs(x), 1e30), steep);
    return gr_keep_nan(gr_times_sign(gr_angle(slope, steep), x), x);
}

vec4 gr_atan2(vec4 y, vec4 x) {
    vec4 shorter = uintBitsToFloat(min(gr_magnitude(x), gr_magnitude(y)));
    vec4 longer = uintBitsToFloat(max(gr_magnitude(x), gr_magnitude(y)));
    vec4 slope = mix(vec4(gr_is_inf(shorter)), gr_div(shorter, longer), gr_is_normal(longer));
    vec4 angle = gr_angle(slope, greaterThan(gr_magnitude(y), gr_magnitude(x)));
    angle = mix(angle, 2 * GR_QUARTER_TURN - angle, gr_signbit(x));
    return gr_keep_nan(gr_times_sign(angle, y), longer);
}

#endif
