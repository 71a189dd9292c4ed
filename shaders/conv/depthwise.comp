#version 450
// Convolution in which each output channel reads one input channel. An invocation makes four
// channels of one pixel, or with W2 of two neighbours, whose windows must then be a column apart
// and without gaps, so that each value is loaded once for both.
#include "lib/feature_map.glsl"

layout(push_constant) uniform Params {
    uvec3 input_size;
    uint pixels;
    uvec3 output_size;
    uint group_filters;
    FeatureMap y, x, bias;
#ifdef RESIDUAL
    FeatureMap residual;
#endif
} p;

#include "lib/convolution.glsl"
#include "lib/convolution_input.glsl"
#define ADDEND_SLOT 3
#include "lib/map_epilogue.glsl"
GR_INPUT(2, weights, ${precision})  // [tap, filter], with the filters padded to whole blocks.

#ifdef W2
const uint COLUMNS = 2;
#else
const uint COLUMNS = 1;
#endif

void main() {
    uint blocks = gr_ceil_div(p.y.channels, 4), number, block;
    if (!gr_find_work(blocks, number, block)) return;
    Pixel pixel = gr_output_pixel(number, COLUMNS);
    uvec4 channels = IN_BLOCKS ? uvec4(4 * block) : gr_block_channels(block, p.y.channels) / p.group_filters;

    vec4 sums = vec4(0), next_sums = vec4(0), next_values;
    for (uint first = 0; first < TAPS; first += WINDOW_W) {
        Pixel source = gr_under_tap(pixel, first);
        if (COLUMNS == 2) next_values = gr_input_channels(source, channels);
        for (uint tap = first; tap < first + WINDOW_W; tap++) {
            vec4 weights = weights_quad(4 * (tap * blocks + block));
            sums += (COLUMNS == 2 ? next_values : gr_input_channels(source, channels)) * weights;
            source.at.x += DILATION_W;
            if (COLUMNS == 2) {
                next_values = gr_input_channels(source, channels);
                next_sums += next_values * weights;
            }
        }
    }
    uint slice = gr_output_slice(pixel);
    gr_finish(pixel.at.x, pixel.at.y, slice, block, sums);
    if (COLUMNS == 2 && pixel.at.x + 1 < p.output_size.x) {
        gr_finish(pixel.at.x + 1, pixel.at.y, slice, block, next_sums);
    }
}
