// A softmax that is summed in pieces, each relative to the largest score that it has seen.
#include "math.glsl"

// exp(score - peak), but zero for a masked score even if all so far are masked.
vec4 gr_weight(vec4 score, vec4 peak) {
    return mix(gr_rough_exp(score - peak), vec4(0), equal(floatBitsToUint(score), uvec4(0xff800000u)));
}

// What turns weights into shares of their total. A query that attends to nothing gives zeros.
vec4 gr_normalizer(vec4 total) { return mix(gr_div(vec4(1), total), vec4(0), gr_is_zero(total)); }

// A PARTIAL row is float32: its sums in whole quads, then a quad that starts with its peak and total.
uint gr_partial_pitch(uint columns) { return 4 * gr_ceil_div(columns, 4) + 4; }
