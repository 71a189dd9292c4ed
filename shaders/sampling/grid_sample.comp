#version 450
// Samples x where a grid says: at the NEAREST element, ties to even, or through a LINEAR or CUBIC
// filter. Outside lies the border, repeated, unless a PAD_MODE says otherwise. The grid's strides
// are along X, Y, Z, the batch, and the coordinates of one point.
#define GR_PARAMS uint grid_offset; int grid_strides[5];
#include "lib/sites.glsl"

layout(constant_id = 14) const uint AXIS_BATCH = ABSENT;
layout(constant_id = 15) const bool ALIGNS_CORNERS = false;
layout(constant_id = 16) const bool IN_PIXELS = false;  // If not, the input spans -1 to 1.
GR_SITE_OUTPUT(${type})
GR_SITE_INPUT(${type})
GR_INPUT(2, grid, FP32)

#ifdef PAD_MODE_ZEROS
const bool ZEROS = true;
#else
const bool ZEROS = false;
#endif

// Whatever the grid holds, this is near the input. A NaN counts as minus infinity.
vec4 position(uint k) {
    if (gr_axis(k) == ABSENT) return vec4(0);
    uvec4 point = p.grid_offset + gr_coordinates[AXIS_BATCH] * p.grid_strides[3];
    [[unroll]] for (uint along = 0; along < 3; along++) point += gr_site(along) * p.grid_strides[along];
    vec4 given = grid_gather(point + k * p.grid_strides[4]);
    const float FAR = 1e18;
    given = clamp(gr_select(gr_is_nan(given), vec4(-FAR), given), -FAR, FAR);

    float size = gr_x_size(k), span = ALIGNS_CORNERS ? size - 1 : size;
    precise vec4 at = IN_PIXELS ? given : (given + 1) * (span * 0.5);
#ifdef PAD_MODE_REFLECTION
    float period = max(2 * span, 1);
    at = abs(at - roundEven(at / period) * period);
    at = min(at, period - at);  // In case the quotient was rounded the wrong way.
#endif
    if (!ALIGNS_CORNERS) at -= 0.5;
#ifndef CUBIC
    if (!ZEROS) return clamp(at, 0, size - 1);
#endif
    return clamp(at, -3, size + 2);
}

#ifdef NEAREST
vec4 sampled() {
    ivec4 at[3], outside = ivec4(0);
    [[unroll]] for (uint k = 0; k < 3; k++) {
        ivec4 nearest = ivec4(roundEven(position(k)));
        at[k] = gr_fold(EDGE, nearest, gr_x_size(k));
        outside |= at[k] ^ nearest;
    }
    vec4 values = x_read(at[0], at[1], at[2]);
    return ZEROS ? gr_select(equal(outside, ivec4(0)), values, vec4(0)) : values;
}
#else
#include "lib/filters.glsl"

Filter centred(uint k) {
    vec4 at = position(k);
    return Filter(ivec4(floor(at)), at - floor(at), 1);
}

vec4 sampled() {
#if defined(CUBIC) && defined(PAD_MODE_REFLECTION)
    Border border = Border(ALIGNS_CORNERS ? REFLECT : SYMMETRIC, false);
#else
    Border border = Border(EDGE, ZEROS);
#endif
    vec4 total;
    return gr_filtered(centred(0), centred(1), centred(2), border, total);
}
#endif

void main() {
    if (gr_locate(1)) y_write(sampled());
}
