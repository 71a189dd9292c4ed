#version 450
// Convolution with a window of one pixel. An invocation makes BLOCKS blocks of channels in COLUMNS
// neighbouring columns, so that each value and each weight that it loads serves several sums.
#include "lib/feature_map.glsl"

layout(push_constant) uniform Params {
    uvec3 input_size;
    uint pixels;
    uvec3 output_size;
    FeatureMap y, x, bias;
} p;

#include "lib/convolution.glsl"
#define ADDEND_SLOT 3
#include "lib/map_epilogue.glsl"
GR_MAP_INPUT(1, x, ${precision}, p.x)
GR_INPUT(2, weights, ${precision})  // [channel, filter], both padded to whole blocks.

#if defined(C8W4)
const uint COLUMNS = 4, BLOCKS = 2;
#elif defined(W4)
const uint COLUMNS = 4, BLOCKS = 1;
#else
const uint COLUMNS = 1, BLOCKS = 1;
#endif

void main() {
    uint blocks = gr_ceil_div(p.y.channels, 4), pitch = 4 * blocks, number, part;
    if (!gr_find_work(gr_ceil_div(blocks, BLOCKS), number, part)) return;
    Pixel pixel = gr_output_pixel(number, COLUMNS);
    uint slice = gr_output_slice(pixel), first_block = part * BLOCKS;

    // Reads past the last column or block are clamped, as their sums are never stored.
    vec4 sums[BLOCKS * COLUMNS];
    [[unroll]] for (uint i = 0; i < BLOCKS * COLUMNS; i++) sums[i] = vec4(0);
    for (uint channel = 0; channel < p.x.channels; channel += 4) {
        vec4 values[COLUMNS];
        [[unroll]] for (uint i = 0; i < COLUMNS; i++) {
            values[i] = x_load(min(pixel.at.x + i, p.input_size.x - 1), pixel.at.y, slice, channel / 4);
        }
        [[unroll]] for (uint b = 0; b < BLOCKS; b++) {
            [[unroll]] for (uint lane = 0; lane < 4; lane++) {
                vec4 weights = weights_quad((channel + lane) * pitch + 4 * min(first_block + b, blocks - 1));
                [[unroll]] for (uint i = 0; i < COLUMNS; i++) sums[b * COLUMNS + i] += values[i][lane] * weights;
            }
        }
    }
    [[unroll]] for (uint i = 0; i < BLOCKS * COLUMNS; i++) {
        uint column = pixel.at.x + i % COLUMNS, block = first_block + i / COLUMNS;
        if (column < p.output_size.x && block < blocks) gr_finish(column, pixel.at.y, slice, block, sums[i]);
    }
}
