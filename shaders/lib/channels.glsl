// The end of a quantized layer: from its sums to its stored values, by a table that has a bias, a
// multiplier and a shift for each channel. The includer defines TABLE_SLOT.
#include "requantize.glsl"

const uint DOUBLE32 = 0, REDUCED64 = 1, BIASED = 2, BARE = 3;  // The last two leave sums unscaled.
layout(constant_id = 20) const uint RULE = DOUBLE32;

struct Channels {  // Four of them.
    Longs bias;
    ivec4 multiplier, shift;
};

layout(binding = TABLE_SLOT) restrict readonly buffer Table { Channels table[]; };

// `limits` is the output's zero point, and its clamp less that zero point.
Longs gr_requantize(Longs sums, uint quad, ivec3 limits) {
    if (RULE == BARE) return sums;
    Longs a = gr_add(sums, table[quad].bias);
    if (RULE == BIASED) return a;
    ivec4 multiplier = table[quad].multiplier, shift = table[quad].shift;
    ivec4 scaled = RULE == DOUBLE32 ? gr_double32(ivec4(a.low), multiplier, shift)
                                    : gr_reduced64(a, multiplier, shift);
    return gr_widen(uvec4(clamp(scaled, limits.y, limits.z) + limits.x), true);
}
