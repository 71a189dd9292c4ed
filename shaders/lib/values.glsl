// For templates that take any type: the arithmetic, overloaded, and each type's
//   T_ZERO, T_ONE, T_LOWEST, T_HIGHEST
//   T_from(values)   a conversion from another type; floats are truncated, and then wrap around
#ifndef GR_VALUES
#define GR_VALUES
#include "integer.glsl"
#include "math.glsl"

#define FP32_ZERO vec4(0)
#define FP32_ONE vec4(1)
#define FP32_LOWEST vec4(-GR_INF)
#define FP32_HIGHEST vec4(GR_INF)
#define FP16_ZERO FP32_ZERO
#define FP16_ONE FP32_ONE
#define FP16_LOWEST FP32_LOWEST
#define FP16_HIGHEST FP32_HIGHEST
#define INT_ZERO uvec4(0)
#define INT_ONE uvec4(1)
#define INT_LOWEST uvec4(SIGNED ? 0x80000000u : 0u)
#define INT_HIGHEST (~INT_LOWEST)
#define INT64_ZERO Longs(INT_ZERO, INT_ZERO)
#define INT64_ONE Longs(INT_ONE, INT_ZERO)
#define INT64_LOWEST Longs(INT_ZERO, INT_LOWEST)
#define INT64_HIGHEST Longs(~INT_ZERO, INT_HIGHEST)

vec4 gr_select(bvec4 chosen, vec4 a, vec4 b) { return mix(b, a, chosen); }

// The values of the named lanes.
vec4 gr_lanes(vec4 v, uvec4 at) { return vec4(v[at.x], v[at.y], v[at.z], v[at.w]); }
uvec4 gr_lanes(uvec4 v, uvec4 at) { return uvec4(v[at.x], v[at.y], v[at.z], v[at.w]); }
Longs gr_lanes(Longs v, uvec4 at) { return Longs(gr_lanes(v.low, at), gr_lanes(v.high, at)); }

#define FP16_from FP32_from
vec4 FP32_from(vec4 v) { return v; }
vec4 FP32_from(uvec4 v) { return SIGNED ? vec4(ivec4(v)) : vec4(v); }

// Rounds once: the top 32 bits are converted, and the lowest of them tells of any bits below.
vec4 FP32_from(Longs v) {
    bvec4 negative = gr_less(v, INT64_ZERO);
    Longs size = gr_select(negative, gr_neg(v), v);
    uvec4 top = uvec4(findMSB(size.high | 1u)), room = 31u - top;
    uvec4 leading = size.high << room | size.low >> top >> 1 | min(size.low << room, 1u);
    vec4 y = mix(ldexp(vec4(leading), ivec4(top + 1)), vec4(size.low), equal(size.high, uvec4(0)));
    return mix(y, -y, negative);
}

Longs INT64_from(Longs v) { return v; }

// NaN, and whatever is past 64 bits, becomes 0.
Longs INT64_from(vec4 v) {
    const float WORD = 4294967296.0;
    bvec4 fits = lessThan(gr_magnitude(v), uvec4(floatBitsToUint(WORD * WORD)));
    precise vec4 size = mix(vec4(0), abs(v), fits), high = floor(size * (1 / WORD));
    precise vec4 low = size - high * WORD;
    Longs whole = Longs(uvec4(low), uvec4(high));
    return gr_select(gr_is_negative(v), gr_neg(whole), whole);
}

uvec4 INT_from(uvec4 v) { return v; }
uvec4 INT_from(bvec4 v) { return uvec4(v); }
uvec4 INT_from(vec4 v) { return INT64_from(v).low; }

bvec4 gr_nonzero(vec4 v) { return not(gr_is_zero(v)); }
bvec4 gr_nonzero(uvec4 v) { return notEqual(v, uvec4(0)); }
bvec4 gr_nonzero(Longs v) { return gr_nonzero(v.low | v.high); }

#endif
