// The activations of PyTorch, and erf. Where one tends to zero, it is zero at infinity too.
#ifndef GR_ACTIVATIONS
#define GR_ACTIVATIONS
#include "exponential.glsl"

// erfc(size / sqrt(2)), the chance that a normal deviate is larger in size. Under 2e-9 it is zero.
vec4 gr_normal_tails(vec4 size) {
    const float c[] = {-0.79788476,  -0.31830755,   -0.036344077, 0.004794768,   3.14037e-5,  -0.0002193393,
                       6.499397e-5,  -1.0981632e-5, 1.1565099e-6, -7.0606006e-8, 1.9114053e-9};
    return mix(vec4(0), gr_scaled_exp(size * gr_polynomial(size, c), 0), gr_below(size, 6.0));
}

vec4 gr_erf(vec4 x) {
    const float c[] = {0.12837915, -0.37612504, 0.11281908, -0.026769552, 0.0049969982, -0.00060082314};
    precise vec4 small = fma(gr_polynomial(x * x, c), x, x);
    vec4 large = gr_times_sign(1 - gr_normal_tails(sqrt(2.0) * gr_abs(x)), x);
    return gr_keep_nan(mix(large, small, gr_below(x, 0.9)), x);
}

// NaN is not kept.
vec4 gr_logistic(vec4 x) {
    vec4 decay = gr_decay(x);
    return mix(vec4(1), decay, gr_signbit(x)) / (1 + decay);
}

// x times a gate from 0 to 1, which closes toward minus infinity.
vec4 gr_gated(vec4 x, vec4 gate) { return gr_keep_nan(max(x, -GR_HUGE) * gate, x); }

vec4 gr_sigmoid(vec4 x) { return gr_keep_nan(gr_logistic(x), x); }
vec4 gr_silu(vec4 x) { return gr_gated(x, gr_logistic(x)); }
// A finite gate is never quite shut, so it lets infinity through even where its sigmoid underflows.
vec4 gr_glu(vec4 x, vec4 gate) {
    return mix(x * gr_sigmoid(gate), x, gr_and(gr_is_inf(x), gr_is_finite(gate)));
}

// (1 + tanh(u)) / 2 is the sigmoid of 2u, which does not cancel.
vec4 gr_gelu(vec4 x) {
    const float SLOPE = 1.595769122;  // 2 sqrt(2 / pi)
    return gr_gated(x, gr_logistic(x * fma(x * x, vec4(SLOPE * 0.044715), vec4(SLOPE))));
}

vec4 gr_gelu_erf(vec4 x) {
    if (GR_FOR_HALVES) {  // Half the work, for products' epilogues. The tail is 2 to a polynomial.
        const float c[] = {-1.0,        -1.1511793,    -0.45871335, -0.05361987,
                           0.008284907, -0.0008557487, 4.923975e-5, -1.0375568e-6};
        vec4 size = min(abs(x), 6.0);
        precise vec4 y = gr_relu(x) - size * exp2(gr_polynomial(size, c));
        return y;
    }
    vec4 tail = 0.5 * gr_normal_tails(gr_abs(x));
    return gr_gated(x, mix(1 - tail, tail, gr_signbit(x)));
}

// tanh(ln(1 + e)) is n / (n + 2), where n is e (e + 2).
vec4 gr_mish(vec4 x) {
    precise vec4 e = gr_scaled_exp(clamp(x, -110.0, 20.0), 0), n = e * (e + 2);
    return gr_gated(x, mix(n / (n + 2), vec4(1), greaterThan(x, vec4(10))));
}

vec4 gr_ramp(vec4 x) {
    precise vec4 y = clamp(x + 3, 0.0, 6.0) * (1.0 / 6);
    return y;
}
vec4 gr_hardsigmoid(vec4 x) { return gr_keep_nan(gr_ramp(x), x); }
vec4 gr_hardswish(vec4 x) { return gr_gated(x, gr_ramp(x)); }

vec4 gr_softsign(vec4 x) {
    vec4 size = min(abs(x), 1e30);
    return gr_keep_nan(gr_copysign(gr_div(size, 1 + size), x), x);
}

vec4 gr_log1p_exp(vec4 x) { return gr_relu(x) + gr_finite_log1p(gr_decay(x)); }
vec4 gr_logsigmoid(vec4 x) { return gr_neg(gr_log1p_exp(gr_neg(x))); }
vec4 gr_softplus(vec4 x, float beta, float inverse, float threshold) {
    return mix(gr_log1p_exp(beta * x) * inverse, x, gr_less(vec4(threshold), beta * x));
}

vec4 gr_prelu(vec4 x, vec4 slope) { return mix(x, x * slope, gr_is_negative(x)); }
vec4 gr_leaky_relu(vec4 x, float slope) { return gr_prelu(x, vec4(slope)); }

// Also SELU and CELU.
vec4 gr_elu(vec4 x, float above, float below, float rate) {
    return mix(above * x, below * gr_expm1(rate * x), gr_signbit(x));
}

#endif
