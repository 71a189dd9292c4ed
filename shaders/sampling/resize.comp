#version 450
// Samples up to three axes at origin + index * step. NEAREST takes the element at or before that,
// NEAREST_ROUND the closest, and LINEAR and CUBIC blend. Positions are in fixed point, since
// float32 misplaces ties and has no bits left for the fraction on a long axis.
#define GR_PARAMS uint origins[3][2]; uint steps[3][3]; float sharpness[3];
#include "lib/sites.glsl"

GR_SITE_OUTPUT(${type})
GR_SITE_INPUT(${type})

Longs position(uint k) {
    Longs origin = Longs(uvec4(p.origins[k][0]), uvec4(p.origins[k][1]));
    return gr_add(origin, gr_scaled(gr_site(k), p.steps[k]));
}

#if defined(NEAREST) || defined(NEAREST_ROUND)
ivec4 nearest(uint k) {
    Longs at = position(k);
#ifdef NEAREST_ROUND
    at.high += at.low >> 31;
#endif
    return gr_fold(EDGE, ivec4(at.high), gr_x_size(k));
}

${type}_VALUES sampled() { return x_read(nearest(0), nearest(1), nearest(2)); }
#else
#include "lib/filters.glsl"
layout(constant_id = 14) const bool EXCLUDES_OUTSIDE = false;
layout(constant_id = 15) const bool NORMALIZES = false;

Filter centred(uint k) {
    Longs at = position(k);
    return Filter(ivec4(at.high), vec4(at.low >> 8) * (1.0 / (1 << 24)), p.sharpness[k]);
}

vec4 sampled() {
    vec4 total;
    vec4 sum = gr_filtered(centred(0), centred(1), centred(2), Border(EDGE, EXCLUDES_OUTSIDE), total);
    return NORMALIZES ? gr_div(sum, total) : sum;
}
#endif

void main() {
    if (gr_locate(1)) y_write(sampled());
}
