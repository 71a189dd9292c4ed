#version 450
// Convolution in which each output channel reads one input channel. An invocation makes four
// channels of one pixel of a channels-last output.
#include "lib/grid.glsl"
#include "lib/window.glsl"

layout(push_constant) uniform Params {
    ivec4 x_strides;  // Across, down, image, channel.
    ivec3 bias_view;
    uint rows;  // Output pixels.
    ivec3 residual_view;
    uint columns;  // Output channels.
    uvec2 y_strides;
    uvec2 input_size;
    uvec2 output_size;
    uint x_offset;
    uint multiplier;  // Output channels for each input channel.
} p;

#define ADDEND_SLOT 3
#include "lib/epilogue.glsl"
GR_OPERAND(1, x)
GR_OPERAND(2, weights)  // [tap, channel], with the channels padded to whole quads.

layout(constant_id = 11) const bool X_ALIGNED = false;

void main() {
    uint quads = gr_ceil_div(p.columns, 4);
    uint row = gr_invocation() / quads, column = gr_invocation() % quads * 4;
    if (row >= p.rows) return;
    uvec3 pixel = gr_pixel(row, p.output_size);
    uvec4 strides = uvec4(p.x_strides);
    uvec4 channels = min(column + GR_LANES, p.columns - 1) / p.multiplier;
    uvec4 image = p.x_offset + pixel.z * strides.z + channels * strides.w;

    vec4 sums = vec4(0);
    for (uint tap = 0; tap < WINDOW_W * WINDOW_H; tap++) {
        ivec2 at = gr_window_origin(pixel.xy) + gr_tap_offset(tap);
        uvec4 indices = image + uint(at.x) * strides.x + uint(at.y) * strides.y;
        vec4 values = vec4(0);
        if (gr_inside(at, p.input_size)) values = X_ALIGNED ? x_quad(indices.x) : x_gather(indices);
        sums += values * weights_quad(4 * tap * quads + column);
    }
    gr_finish(uvec3(0, row, column), sums);
}
