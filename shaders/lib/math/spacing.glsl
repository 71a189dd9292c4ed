// Steps between neighbouring floats, or halves.
#ifndef GR_SPACING
#define GR_SPACING
#include "floats.glsl"
#include "lib/types.glsl"

vec4 gr_nextafter(vec4 x, vec4 toward) {
    x = mix(x, gr_copysign(x, toward), gr_is_zero(x));
    bvec4 outward = notEqual(gr_less(x, toward), gr_signbit(x));
    uvec4 step = mix(uvec4(-1), uvec4(1), outward);
    vec4 next = GR_FOR_HALVES ? FP16_from_bits(FP16_to_bits(x) + step & 0xffffu)
                              : uintBitsToFloat(floatBitsToUint(x) + step);
    return gr_keep_nan(mix(next, toward, gr_equal(x, toward)), x, toward);
}

#endif
