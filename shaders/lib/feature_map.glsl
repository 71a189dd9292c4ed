// Feature maps, (N, C, H, W), read and written four channels of one pixel at a time. T is FP32,
// FP16 or INT, written out. `view` is a FeatureMap among the push constants, declared beforehand.
//
// GR_MAP_INPUT(binding, x, T, view) gives    x_load(column, row, image, block)
// GR_MAP_OUTPUT(binding, y, T, view) gives   y_store(column, row, image, block, values)
//
// Block b is channels 4b to 4b + 3. All four coordinates must be in range. Channels past the end
// load as zeros; a store skips them in a tensor, and zeroes them in an image.
//
// With IMAGE defined, these are storage images. Without, they are buffers, which hold a tensor of
// any strides or an image's texels. GR_BUFFER_MAP_* and GR_IMAGE_MAP_* choose for themselves.
#ifndef GR_FEATURE_MAP
#define GR_FEATURE_MAP
#include "buffers.glsl"
#include "images.glsl"

struct FeatureMap {
    uint channels, offset;
    // Strides in a buffer's elements, where a block is four times `channel` from the next.
    // In a storage image, the next block is `channel` texels across, and the next image `image` down.
    int image, channel, row, column;
};

#ifdef IMAGE
#define GR_MAP_INPUT(slot, name, T, view) GR_LOADS_TEXELS(slot, name, T##_, view)
#define GR_MAP_OUTPUT(slot, name, T, view) GR_STORES_TEXELS(slot, name, T##_, view)
#else
#define GR_MAP_INPUT(slot, name, T, view) GR_LOADS_ELEMENTS(slot, name, T##_, view)
#define GR_MAP_OUTPUT(slot, name, T, view) GR_STORES_ELEMENTS(slot, name, T##_, view)
#endif
#define GR_IMAGE_MAP_INPUT(slot, name, T, view) GR_LOADS_TEXELS(slot, name, T##_, view)
#define GR_IMAGE_MAP_OUTPUT(slot, name, T, view) GR_STORES_TEXELS(slot, name, T##_, view)
#define GR_BUFFER_MAP_INPUT(slot, name, T, view) GR_LOADS_ELEMENTS(slot, name, T##_, view)
#define GR_BUFFER_MAP_OUTPUT(slot, name, T, view) GR_STORES_ELEMENTS(slot, name, T##_, view)

// The column, row, image and block of the index-th texel of an image of that width, height and
// number of blocks. Neighbouring indices are neighbours in a row.
uvec4 gr_position(uint index, uint width, uint height, uint blocks) {
    uint row = index / width / blocks;
    return uvec4(index % width, row % height, row / height, index / width % blocks);
}

ivec2 gr_texel(FeatureMap map, uint column, uint row, uint image, uint block) {
    return ivec2(block * map.channel + column, image * map.image + row);
}

uint gr_first_element(FeatureMap map, uint column, uint row, uint image, uint block) {
    return map.offset + image * map.image + 4 * block * map.channel + row * map.row + column * map.column;
}

// Channels past the end repeat the last one.
uvec4 gr_elements(FeatureMap map, uint first, uint block) {
    return first + min(GR_LANES, map.channels - 1 - 4 * block) * map.channel;
}

// Whether each block is an aligned quad in memory, with room for the channels past the end.
#define GR_DECLARE_BLOCKED(slot, name) layout(constant_id = 64 + (slot)) const bool name##_BLOCKED = true;

#define GR_LOADS_TEXELS(slot, name, T_, view)                                                     \
    GR_DECLARE_BLOCKED(slot, name)                                                                \
    GR_IMAGE_INPUT(slot, name, T_)                                                                \
    T_##VALUES name##_load(uint column, uint row, uint image, uint block) {                       \
        return name##_texel(gr_texel(view, column, row, image, block));                           \
    }

#define GR_STORES_TEXELS(slot, name, T_, view)                                                    \
    GR_DECLARE_BLOCKED(slot, name)                                                                \
    GR_IMAGE_OUTPUT(slot, name, T_)                                                               \
    void name##_store(uint column, uint row, uint image, uint block, T_##VALUES values) {         \
        values = gr_zero_spare(values, block, view.channels);                                     \
        name##_texel(gr_texel(view, column, row, image, block), values);                          \
    }

#define GR_LOADS_ELEMENTS(slot, name, T_, view)                                                   \
    GR_DECLARE_BLOCKED(slot, name)                                                                \
    T_##INPUT(slot, name, T_)                                                                     \
    T_##VALUES name##_load(uint column, uint row, uint image, uint block) {                       \
        uint first = gr_first_element(view, column, row, image, block);                           \
        if (name##_BLOCKED) return name##_quad(first);                                            \
        return gr_zero_spare(name##_gather(gr_elements(view, first, block)), block, view.channels); \
    }

#define GR_STORES_ELEMENTS(slot, name, T_, view)                                                  \
    GR_DECLARE_BLOCKED(slot, name)                                                                \
    T_##OUTPUT(slot, name, T_)                                                                    \
    void name##_store(uint column, uint row, uint image, uint block, T_##VALUES values) {         \
        uint first = gr_first_element(view, column, row, image, block);                           \
        if (name##_BLOCKED) name##_quad(first, gr_zero_spare(values, block, view.channels));      \
        else name##_scatter(gr_elements(view, first, block), view.channels - 4 * block, values);  \
    }

#endif
