#version 450
// Adds up the overlapping windows in `patches`, float32 of [input pixel, group, tap, filter], for a
// run of output pixels. With a window of one pixel, it turns a matrix into a feature map.
// An invocation makes four channels of one pixel.
#include "lib/feature_map.glsl"

layout(push_constant) uniform Params {
    ivec3 patch_strides;  // Filters are adjacent.
    uint patch_offset;
    uvec3 input_size;
    uint pixels;
    uvec3 output_size;
    uint first_pixel;
    FeatureMap y, bias;
    uint first_patch;  // The input pixel that `patches` starts with.
    uint group_filters;
} p;

#include "lib/convolution.glsl"
#include "lib/transposed.glsl"
#define ADDEND_SLOT 2
#include "lib/map_epilogue.glsl"
GR_INPUT(1, patches, FP32)

layout(constant_id = 16) const bool PATCHES_ALIGNED = false;

vec4 term(Pixel source, uint tap, uint block) {
    uint pixel = (gr_input_slice(source) * p.input_size.y + source.at.y) * p.input_size.x + source.at.x;
    uvec3 strides = uvec3(p.patch_strides);
    uvec4 channels = gr_block_channels(block, p.y.channels);
    uvec4 indices = p.patch_offset + (pixel - p.first_patch) * strides.x + tap * strides.z +
                    channels / p.group_filters * strides.y + channels % p.group_filters;
    return PATCHES_ALIGNED ? patches_quad(indices.x) : patches_gather(indices);
}

void main() {
    uint number, block;
    if (!gr_find_work(gr_ceil_div(p.y.channels, 4), number, block)) return;
    Pixel pixel = gr_output_pixel(p.first_pixel + number, 1);
    gr_finish(pixel.at.x, pixel.at.y, gr_output_slice(pixel), block, gr_gathered(pixel, block));
}
