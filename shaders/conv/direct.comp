#version 450
// Any convolution, straight from its definition. An invocation makes four channels of one pixel.
#include "lib/feature_map.glsl"

layout(push_constant) uniform Params {
    uvec3 input_size;
    uint pixels;
    uvec3 output_size;
    uint group_filters;
    FeatureMap y, x, bias;
    uint group_channels;  // Padded to whole blocks, if they come IN_BLOCKS.
} p;

#include "lib/convolution.glsl"
#include "lib/convolution_input.glsl"
#define ADDEND_SLOT 3
#include "lib/map_epilogue.glsl"
GR_INPUT(2, weights, ${precision})  // [tap, channel, filter], with the filters padded to whole blocks.

void main() {
    uint blocks = gr_ceil_div(p.y.channels, 4), pitch = 4 * blocks, number, block;
    if (!gr_find_work(blocks, number, block)) return;
    Pixel pixel = gr_output_pixel(number, 1);
    uvec4 first_channels = gr_block_channels(block, p.y.channels) / p.group_filters * p.group_channels;

    vec4 sums = vec4(0);
    for (uint tap = 0; tap < TAPS; tap++) {
        Pixel source = gr_under_tap(pixel, tap);
        for (uint channel = 0; channel < p.group_channels; channel += IN_BLOCKS ? 4 : 1) {
            vec4 values = gr_input_channels(source, first_channels + channel);
            uint at = (tap * p.group_channels + channel) * pitch + 4 * block;
            if (IN_BLOCKS) {
                sums += values.x * weights_quad(at) + values.y * weights_quad(at + pitch) +
                        values.z * weights_quad(at + 2 * pitch) + values.w * weights_quad(at + 3 * pitch);
            } else {
                sums += values * weights_quad(at);
            }
        }
    }
    gr_finish(pixel.at.x, pixel.at.y, gr_output_slice(pixel), block, sums);
}
