// Element types, all kept in 32-bit words so that no optional feature is needed. A type T has:
//   T_BITS                 its width in memory
//   T_QUAD                 four adjacent elements as they lie in memory
//   T_VALUES               four elements as shaders compute with them
//   T_decode, T_encode     between a QUAD and VALUES
//   T_from_bits, T_to_bits between VALUES and each element's bits in a word of its own
// FP32 and FP16 both compute in float32. BITS8, BITS16 and BITS32 move data untouched.
#ifndef GR_TYPES
#define GR_TYPES

layout(constant_id = 1) const bool PACKS_HALF_TO_NEAREST = false;

#define BITS32_BITS 32u
#define BITS32_QUAD uvec4
#define BITS32_VALUES uvec4
#define BITS32_decode uvec4
#define BITS32_encode uvec4
#define BITS32_from_bits uvec4
#define BITS32_to_bits uvec4

#define BITS16_BITS 16u
#define BITS16_QUAD uvec2
#define BITS16_VALUES uvec4
uvec4 BITS16_decode(uvec2 quad) { return (quad.xxyy >> uvec4(0, 16, 0, 16)) & 0xffffu; }
uvec2 BITS16_encode(uvec4 v) { return v.xz | v.yw << 16; }
#define BITS16_from_bits uvec4
#define BITS16_to_bits uvec4

#define BITS8_BITS 8u
#define BITS8_QUAD uint
#define BITS8_VALUES uvec4
uvec4 BITS8_decode(uint quad) { return (uvec4(quad) >> uvec4(0, 8, 16, 24)) & 0xffu; }
uint BITS8_encode(uvec4 v) { return v.x | v.y << 8 | v.z << 16 | v.w << 24; }
#define BITS8_from_bits uvec4
#define BITS8_to_bits uvec4

#define FP32_BITS 32u
#define FP32_QUAD vec4
#define FP32_VALUES vec4
#define FP32_decode vec4
#define FP32_encode vec4
#define FP32_from_bits uintBitsToFloat
#define FP32_to_bits floatBitsToUint

// Rounds to the nearest half, ties to even, for devices whose packHalf2x16 may truncate.
uint gr_half_bits(float x) {
    uint bits = floatBitsToUint(x), magnitude = bits & 0x7fffffffu, rounded;
    if (magnitude > 0x7f800000u) {
        rounded = 0x7e00u;
    } else if (magnitude < 0x38800000u) {  // Below 2^-14, a half counts steps of 2^-24.
        rounded = uint(roundEven(uintBitsToFloat(magnitude) * 16777216.0));
    } else {
        uint rebiased = magnitude - ((127u - 15u) << 23);
        rounded = min((rebiased + 0xfffu + (rebiased >> 13 & 1u)) >> 13, 0x7c00u);
    }
    return (bits >> 16 & 0x8000u) | rounded;
}

uint gr_pack_halves(vec2 v) {
    return PACKS_HALF_TO_NEAREST ? packHalf2x16(v) : gr_half_bits(v.x) | gr_half_bits(v.y) << 16;
}

#define FP16_BITS 16u
#define FP16_QUAD uvec2
#define FP16_VALUES vec4
vec4 FP16_decode(uvec2 quad) { return vec4(unpackHalf2x16(quad.x), unpackHalf2x16(quad.y)); }
uvec2 FP16_encode(vec4 v) { return uvec2(gr_pack_halves(v.xy), gr_pack_halves(v.zw)); }
vec4 FP16_from_bits(uvec4 bits) { return FP16_decode(BITS16_encode(bits)); }
uvec4 FP16_to_bits(vec4 v) { return BITS16_decode(FP16_encode(v)); }

#endif
