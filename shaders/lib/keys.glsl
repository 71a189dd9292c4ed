// Turns the bits of any dtype into integers that `gr_less` orders as NumPy sorts the elements:
// -0 equals 0, and all NaNs are equal and come last. For floats, the host sets SIGNED.
#ifndef GR_KEYS
#define GR_KEYS
#include "values.glsl"

layout(constant_id = 16) const uint FLOAT_BITS = 0;  // 0 for integers.
const uint MAGNITUDE = FLOAT_BITS == 16 ? 0x7fffu : 0x7fffffffu;

bvec4 gr_nan_bits(uvec4 bits) {
    if (FLOAT_BITS == 0) return bvec4(false);
    uint infinity = FLOAT_BITS == 16 ? 0x7c00u : 0x7f800000u;
    return greaterThan(bits & MAGNITUDE, uvec4(infinity));
}
bvec4 gr_nan_bits(Longs bits) { return bvec4(false); }

uvec4 gr_keys(uvec4 bits) {
    if (FLOAT_BITS == 0) return bits;
    uvec4 magnitude = bits & MAGNITUDE;
    return mix(mix(-magnitude, magnitude, equal(bits, magnitude)), INT_HIGHEST, gr_nan_bits(bits));
}
Longs gr_keys(Longs bits) { return bits; }

uvec4 gr_reversed(uvec4 keys) { return ~keys; }
Longs gr_reversed(Longs keys) { return Longs(~keys.low, ~keys.high); }

#endif
