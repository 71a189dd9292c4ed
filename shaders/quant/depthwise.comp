#version 450
// Quantized convolution in which each output channel reads one input channel. An invocation makes
// four channels of ROWS pixels, one above the other, and its neighbours make the next channels and
// columns. Without dilation, the values that one row's window has used move on to the row above.
#include "lib/grid.glsl"
#include "lib/window.glsl"

layout(push_constant) uniform Params {
    ivec3 y_view;
    uint rows;  // Of y as a matrix: the pixels of all images.
    ivec3 limits;
    uint columns;
    ivec3 x_strides;  // Of a column, a row and an image.
    int x_channel_stride;
    uvec2 input_size, output_size;
    uint x_offset;
    int zero_point;
    uint tap_quads;  // The weights' rows are padded to this length.
    uint batch_quads;
} p;

#define TABLE_SLOT 3
#include "lib/quantized_epilogue.glsl"
GR_INPUT(1, x, INT)
layout(binding = 2) restrict readonly buffer Weights { int weights[]; };  // [tap, channel]

layout(constant_id = 11) const int ROWS = 1;
layout(constant_id = 12) const uint MULTIPLIER = 1;  // Output channels for each of the input's.
layout(constant_id = 13) const bool X_ALIGNED = false;
layout(constant_id = 14) const uint WEIGHT_BITS = 8;
layout(constant_id = 15) const bool WIDE = false;  // Whether sums may need more than 32 bits.
// Taps that are this many rows apart, if the window has any, meet the same inputs in turn.
layout(constant_id = 16) const int PERIOD = 1;

ivec4 weights_quad(uint quad) {
    const uint EACH = 8 / WEIGHT_BITS;
    uvec4 ends = (quad % EACH * 4 + GR_LANES + 1) * WEIGHT_BITS;
    return ivec4(weights[quad / EACH]) << 32 - ends >> 32 - WEIGHT_BITS;
}

// Padding is read at the edge and then dropped, so that no load waits for a branch.
ivec4 centred(uvec4 origins, ivec2 at) {
    uvec2 near = min(uvec2(at), p.input_size - 1);
    uvec4 indices = origins + near.x * p.x_strides.x + near.y * p.x_strides.y;
    ivec4 values = ivec4(X_ALIGNED ? x_quad(indices.x) : x_gather(indices)) - p.zero_point;
    return mix(ivec4(0), values, bvec4(gr_inside(at, p.input_size)));
}

Longs accumulated(Longs sums, ivec4 terms) {
    return WIDE ? gr_add(sums, gr_widen(uvec4(terms), true)) : gr_widen(sums.low + terms, true);
}

void main() {
    uint quads = gr_ceil_div(p.columns, 4), quad = gr_invocation() % quads;
    uvec2 tiles = uvec2(p.output_size.x, gr_ceil_div(p.output_size.y, ROWS));
    uvec3 top = gr_pixel(gr_invocation() / quads, tiles) * uvec3(1, ROWS, 1);
    uint pixel = (top.z * p.output_size.y + top.y) * p.output_size.x + top.x;
    if (pixel >= p.rows) return;
    // Where all four read one channel, saying so lets the driver load it once.
    uvec4 channels = MULTIPLIER % 4 == 0 ? uvec4(4 * quad) : min(4 * quad + GR_LANES, p.columns - 1);
    uvec4 origins = p.x_offset + top.z * p.x_strides.z + channels / MULTIPLIER * p.x_channel_stride;

    Longs sums[ROWS];
    [[unroll]] for (int row = 0; row < ROWS; row++) sums[row] = Longs(uvec4(0), uvec4(0));
    for (int across = 0; across < int(WINDOW_W); across++) {
        for (int phase = 0; phase < PERIOD; phase++) {
            ivec2 at = gr_window_origin(top.xy) + ivec2(across * DILATION_W, phase * DILATION_H);
            ivec4 values[ROWS];
            [[unroll]] for (int row = 1; row < ROWS; row++, at.y += STRIDE_H) {
                values[row] = centred(origins, at);
            }
            for (int down = phase; down < int(WINDOW_H); down += PERIOD, at.y += STRIDE_H) {
                ivec4 w = weights_quad((down * WINDOW_W + across) * p.tap_quads + quad);
                [[unroll]] for (int row = 1; row < ROWS; row++) values[row - 1] = values[row];
                values[ROWS - 1] = centred(origins, at);
                [[unroll]] for (int row = 0; row < ROWS; row++) {
                    sums[row] = accumulated(sums[row], values[row] * w);
                }
            }
        }
    }
    [[unroll]] for (int row = 0; row < ROWS; row++) {
        uvec3 place = uvec3(0, pixel + row * p.output_size.x, 4 * quad);
        if (top.y + row < p.output_size.y) gr_finish(place, sums[row]);
    }
}
