// Element types, all kept in 32-bit words so that no optional feature is needed. T_VALUES is four
// elements of type T as shaders compute with them.
//   FP32, FP16   vec4: both compute in float32
//   INT          uvec4: bool and integers of up to 32 bits, extended by their sign
//   INT64        Longs: word pairs
// An integer's width in memory belongs to its buffer, so INT and INT64 also move any other element
// of that width untouched. The float types have, for their one width:
//   T_BITS                 that width
//   T_QUAD                 four adjacent elements as they lie in memory
//   T_decode, T_encode     between a QUAD and VALUES
//   T_from_bits, T_to_bits between VALUES and each element's bits in a word of its own
#ifndef GR_TYPES
#define GR_TYPES

layout(constant_id = 1) const bool PACKS_HALF_TO_NEAREST = false;

const uvec4 GR_LANES = uvec4(0, 1, 2, 3);

struct Longs {
    uvec4 low, high;
};

Longs gr_widen(uvec4 v, bool has_sign) { return Longs(v, has_sign ? uvec4(ivec4(v) >> 31) : uvec4(0)); }

// The low `bits` of each word, extended to the whole word.
uvec4 gr_extend(uvec4 v, uint bits, bool has_sign) {
    uint spare = 32u - bits;
    return has_sign ? uvec4(ivec4(v << spare) >> spare) : v << spare >> spare;
}

#define INT_VALUES uvec4
uvec4 INT_from_longs(Longs v) { return v.low; }
#define INT_to_longs gr_widen

#define INT64_VALUES Longs
Longs INT64_from_longs(Longs v) { return v; }
Longs INT64_to_longs(Longs v, bool has_sign) { return v; }

// Between four 16-bit elements in two words, and in a word each.
uvec4 gr_split_words(uvec2 quad) { return (quad.xxyy >> uvec4(0, 16, 0, 16)) & 0xffffu; }
uvec2 gr_join_words(uvec4 v) { return v.xz | v.yw << 16; }

#define FP32_BITS 32u
#define FP32_QUAD vec4
#define FP32_VALUES vec4
#define FP32_decode vec4
#define FP32_encode vec4
#define FP32_from_bits uintBitsToFloat
#define FP32_to_bits floatBitsToUint

// Rounds to the nearest half, ties to even, for devices whose packHalf2x16 may truncate.
uint gr_half_bits(float x) {
    uint bits = floatBitsToUint(x), magnitude = bits & 0x7fffffffu;
    uint rebiased = magnitude - ((127u - 15u) << 23);
    uint rounded = min((rebiased + 0xfffu + (rebiased >> 13 & 1u)) >> 13, 0x7c00u);
    // Below 2^-14, a half counts steps of 2^-24, as the floats from 0.5 up do.
    precise float raised = uintBitsToFloat(magnitude) + 0.5;
    rounded = mix(rounded, floatBitsToUint(raised) - floatBitsToUint(0.5), magnitude < 0x38800000u);
    rounded = mix(rounded, 0x7e00u, magnitude > 0x7f800000u);
    return (bits >> 16 & 0x8000u) | rounded;
}

uint gr_pack_halves(vec2 v) {
    return PACKS_HALF_TO_NEAREST ? packHalf2x16(v) : gr_half_bits(v.x) | gr_half_bits(v.y) << 16;
}

#define FP16_BITS 16u
#define FP16_QUAD uvec2
#define FP16_VALUES vec4
vec4 FP16_decode(uvec2 quad) {
    vec4 values = vec4(unpackHalf2x16(quad.x), unpackHalf2x16(quad.y));
#if defined(SIGNBIT) || defined(COPYSIGN)  // Only these can see that unpacking drops a NaN's sign.
    values = uintBitsToFloat(floatBitsToUint(values) & 0x7fffffffu | gr_split_words(quad) >> 15 << 31);
#endif
    return values;
}
uvec2 FP16_encode(vec4 v) { return uvec2(gr_pack_halves(v.xy), gr_pack_halves(v.zw)); }
vec4 FP16_from_bits(uvec4 bits) { return FP16_decode(gr_join_words(bits)); }
uvec4 FP16_to_bits(vec4 v) { return gr_split_words(FP16_encode(v)); }

#endif
