// Hyperbolic functions and their inverses. None overflows before its result does.
#ifndef GR_HYPERBOLIC
#define GR_HYPERBOLIC
#include "exponential.glsl"

// (e^|x| + weight * e^-|x|) / 2
vec4 gr_exp_mean(vec4 x, float weight) {
    vec4 halved = gr_scaled_exp(min(abs(x), 90.0), -1);
    return gr_keep_nan(halved + 0.25 * weight / min(halved, 1e30), x);
}

vec4 gr_cosh(vec4 x) { return gr_exp_mean(x, 1); }

vec4 gr_sinh(vec4 x) {
    vec4 small = gr_odd_series(x, float[](0.16666718, 0.008330223, 0.00020376634));
    return gr_copysign(mix(gr_exp_mean(x, -1), small, gr_below(x, 1.0)), x);
}

vec4 gr_tanh(vec4 x) {
    vec4 small = gr_odd_series(x, float[](-0.333333, 0.1333194, -0.053785075, 0.020799961, -0.0058995434));
    vec4 large = 1 - 2 / (gr_scaled_exp(2 * min(abs(x), 10.0), 0) + 1);
    return gr_keep_nan(gr_copysign(mix(large, small, gr_below(x, 0.6)), x), x);
}

// Past this, asinh and acosh are both ln(2x).
const float GR_FAR_FROM_ONE = 1e9;

// ln(1 + excess) where the size is moderate.
vec4 gr_hyperbolic_angle(vec4 size, vec4 excess) {
    bvec4 moderate = gr_below(size, GR_FAR_FROM_ONE);
    vec4 y = gr_finite_log1p(mix(size, excess, moderate));
    return mix(mix(size, y + GR_LN2, gr_is_finite(size)), y, moderate);
}

vec4 gr_asinh(vec4 x) {
    precise vec4 size = gr_abs(x), square = x * x, excess = size + square / (1 + sqrt(1 + square));
    return gr_times_sign(gr_hyperbolic_angle(size, excess), x);
}

vec4 gr_acosh(vec4 x) {
    precise vec4 above = x - 1, excess = above + gr_inner_sqrt(above * (x + 1));
    return gr_nan_if_negative(gr_hyperbolic_angle(x, excess), above);
}

vec4 gr_atanh(vec4 x) {
    precise vec4 size = gr_abs(x), excess = 2 * size / (1 - size);
    vec4 outside = mix(vec4(GR_NAN), vec4(GR_INF), equal(gr_magnitude(x), uvec4(floatBitsToUint(1.0))));
    return gr_times_sign(mix(outside, 0.5 * gr_finite_log1p(excess), gr_below(x, 1.0)), x);
}

#endif
