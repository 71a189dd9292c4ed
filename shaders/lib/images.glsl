// Storage images of FP32, FP16 or INT texels. Element (n, c, h, w) is lane c % 4 of texel
// (c / 4 * W + w, n * H + h). Lanes past the last channel are spare, and always hold zero.
//
// GR_TEXEL_INPUT(binding, x, T) and GR_TEXEL_OUTPUT(binding, y, T) count an image's lanes row by
// row, and give the _quad, _gather and _scatter of buffers.glsl. Only whole texels can be stored.
#ifndef GR_IMAGES
#define GR_IMAGES
#include "buffers.glsl"

#define FP32_FORMAT rgba32f
#define FP16_FORMAT rgba16f
#define INT_FORMAT rgba32i
#define FP32_IMAGE image2D
#define FP16_IMAGE image2D
#define INT_IMAGE iimage2D

#define FP32_to_texel vec4
#define INT_to_texel ivec4
// imageStore may truncate, so it is handed values that a half holds exactly.
vec4 FP16_to_texel(vec4 v) {
    return FP16_from_bits(uvec4(gr_half_bits(v.x), gr_half_bits(v.y), gr_half_bits(v.z), gr_half_bits(v.w)));
}

bvec4 gr_is_spare(uint block, uint channels) { return greaterThanEqual(4 * block + GR_LANES, uvec4(channels)); }
vec4 gr_zero_spare(vec4 v, uint block, uint channels) { return mix(v, vec4(0), gr_is_spare(block, channels)); }
uvec4 gr_zero_spare(uvec4 v, uint block, uint channels) { return mix(v, uvec4(0), gr_is_spare(block, channels)); }

// The block of channels that an image's lane belongs to, counting lanes row by row.
uint gr_block_of(uint lane, uint width, uint channels) { return lane / 4 / width % ((channels + 3) / 4); }

ivec2 gr_texel_of(uint lane, ivec2 extent) { return ivec2(lane / 4 % uint(extent.x), lane / 4 / uint(extent.x)); }

#define GR_IMAGE_INPUT(slot, name, T_)                                                            \
    layout(binding = slot, T_##FORMAT) GR_RESTRICT readonly uniform T_##IMAGE name##_image;       \
    T_##VALUES name##_texel(ivec2 at) { return T_##VALUES(imageLoad(name##_image, at)); }

#define GR_IMAGE_OUTPUT(slot, name, T_)                                                           \
    layout(binding = slot, T_##FORMAT) writeonly uniform T_##IMAGE name##_image;                  \
    void name##_texel(ivec2 at, T_##VALUES values) { imageStore(name##_image, at, T_##to_texel(values)); }

#define GR_TEXEL_INPUT(slot, name, T)                                                             \
    GR_IMAGE_INPUT(slot, name, T##_)                                                              \
    T##_VALUES name##_quad(uint first) {                                                          \
        return name##_texel(gr_texel_of(first, imageSize(name##_image)));                         \
    }                                                                                             \
    T##_VALUES name##_gather(uvec4 at) {                                                          \
        return T##_VALUES(name##_quad(at.x)[at.x % 4], name##_quad(at.y)[at.y % 4],               \
                          name##_quad(at.z)[at.z % 4], name##_quad(at.w)[at.w % 4]);              \
    }

#define GR_TEXEL_OUTPUT(slot, name, T)                                                            \
    GR_IMAGE_OUTPUT(slot, name, T##_)                                                             \
    void name##_quad(uint first, T##_VALUES values) {                                             \
        name##_texel(gr_texel_of(first, imageSize(name##_image)), values);                        \
    }                                                                                             \
    void name##_scatter(uvec4 at, uint count, T##_VALUES values) { name##_quad(at.x, values); }

#endif
