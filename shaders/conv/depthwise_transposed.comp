#version 450
// Transposed convolution in which each output channel reads one input channel. An invocation makes
// four channels of one pixel.
#include "lib/feature_map.glsl"

layout(push_constant) uniform Params {
    uvec3 input_size;
    uint pixels;
    uvec3 output_size;
    uint group_filters;
    FeatureMap y, x, bias;
} p;

#include "lib/convolution.glsl"
#include "lib/convolution_input.glsl"
#include "lib/transposed.glsl"
#define ADDEND_SLOT 3
#include "lib/map_epilogue.glsl"
GR_INPUT(2, weights, ${precision})  // [tap, filter], with the filters padded to whole blocks.

vec4 term(Pixel source, uint tap, uint block) {
    uvec4 channels = IN_BLOCKS ? uvec4(4 * block) : gr_block_channels(block, p.y.channels) / p.group_filters;
    return gr_input_channels(source, channels) * weights_quad(4 * (tap * gr_ceil_div(p.y.channels, 4) + block));
}

void main() {
    uint number, block;
    if (!gr_find_work(gr_ceil_div(p.y.channels, 4), number, block)) return;
    Pixel pixel = gr_output_pixel(number, 1);
    gr_finish(pixel.at.x, pixel.at.y, gr_output_slice(pixel), block, gr_gathered(pixel, block));
}
