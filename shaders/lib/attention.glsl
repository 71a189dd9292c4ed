// A softmax that is summed in pieces, each relative to the largest score that it has seen.
#include "math.glsl"

// exp(score - peak), but zero for a masked score even if all so far are masked.
vec4 gr_weight(vec4 score, vec4 peak) {
    return mix(gr_rough_exp(score - peak), vec4(0), equal(floatBitsToUint(score), uvec4(0xff800000u)));
}

// What a query gives whose softmax is undefined. BLIND is zeros if it attends to nothing, else NaN.
const uint BLIND = 0, NAN = 1, ZERO = 2;
layout(constant_id = 10) const uint UNDEFINED = BLIND;

// What turns a query's sums into its result, by way of `gr_normalized`.
float gr_share(float total) {
#ifdef FP16
    float share = 1 / total;  // A half has bits to spare.
#else
    float share = gr_reciprocal(vec4(total)).x;
#endif
    if (UNDEFINED == ZERO && gr_is_nan(vec4(total)).x) return 0;
    return mix(share, UNDEFINED == NAN ? GR_NAN : 0, gr_is_zero(vec4(total)).x);
}

vec4 gr_normalized(vec4 sums, float share) {
    return UNDEFINED == ZERO && gr_is_zero(vec4(share)).x ? vec4(0) : sums * share;
}

// Takes the next digit off a number whose digits have different bases.
uint gr_take(inout uint number, uint base) {
    uint digit = number % base;
    number /= base;
    return digit;
}

// A PARTIAL row is float32: its sums in whole quads, then a quad that starts with its peak and total.
uint gr_partial_pitch(uint columns) { return 4 * gr_ceil_div(columns, 4) + 4; }
