#version 450
// Convolution in which each output channel reads one input channel. An invocation makes four
// channels of a tile of ROWS x COLUMNS pixels, and loads each value once for all the windows that
// hold it. So along an axis on which the tile is longer than a pixel, windows must have no gaps.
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

layout(constant_id = 17) const uint ROWS = 1;
layout(constant_id = 18) const uint COLUMNS = ${2 if tile == "W2" else 1};
layout(constant_id = 19) const bool UNROLLED = true;  // Then the loads of a few rows go out at once.

// A wide window's rows are taken in pieces, whose values fit in registers.
const uint PIECE = WINDOW_W <= 7 ? WINDOW_W : 4, PIECES = (WINDOW_W + PIECE - 1) / PIECE;
const uint INPUT_ROWS = (ROWS - 1) * STRIDE_H + WINDOW_H, INPUT_COLUMNS = (COLUMNS - 1) * STRIDE_W + PIECE;

uint block, blocks;
uvec4 channels;
vec4 sums[ROWS * COLUMNS];

// Padding is read at the edge and then dropped, so that no load waits for a branch.
vec4 value_at(Pixel pixel) {
    Pixel nearest = Pixel(min(pixel.at, uvec3(p.input_size.xy, gr_input_depth()) - 1), pixel.image);
    return mix(vec4(0), gr_channels_inside(nearest, channels), bvec4(gr_in_input(pixel)));
}

// Adds a piece of a row of the input to the windows that hold it. `corner` is under `first_tap`.
void add_row(Pixel corner, uint first_tap, uint row) {
    vec4 values[INPUT_COLUMNS];
    [[unroll]] for (uint j = 0; j < INPUT_COLUMNS; j++) {
        values[j] = value_at(Pixel(corner.at + uvec3(j * DILATION_W, row * DILATION_H, 0), corner.image));
    }
    [[unroll]] for (uint i = 0; i < ROWS; i++) {
        uint tap_row = row - i * STRIDE_H;
        if (ROWS > 1 && tap_row >= WINDOW_H) continue;
        [[unroll]] for (uint tap = 0; tap < PIECE; tap++) {
            if (WINDOW_W % PIECE != 0 && first_tap % WINDOW_W + tap >= WINDOW_W) continue;
            vec4 weights = weights_quad(4 * ((first_tap + tap_row * WINDOW_W + tap) * blocks + block));
            [[unroll]] for (uint j = 0; j < COLUMNS; j++) sums[i * COLUMNS + j] += values[j * STRIDE_W + tap] * weights;
        }
    }
}

void main() {
    uint number;
    blocks = gr_ceil_div(p.y.channels, 4);
    if (!gr_find_work(blocks, number, block)) return;
    Pixel pixel = gr_output_pixel(number, uvec2(COLUMNS, ROWS));
    uint slice = gr_output_slice(pixel);
    channels = IN_BLOCKS ? uvec4(4 * block) : gr_block_channels(block, p.y.channels) / p.group_filters;
    // The addends come first, so that their loads are under way with the others.
    [[unroll]] for (uint i = 0; i < ROWS * COLUMNS; i++) {
        uvec2 at = min(pixel.at.xy + uvec2(i % COLUMNS, i / COLUMNS), p.output_size.xy - 1);
        sums[i] = gr_addends(at.x, at.y, slice, block);
    }
    // In this form, a driver drops a loop of one turn.
    uint turn = 0;
    do {
        uint first_tap = turn / PIECES * WINDOW_W * WINDOW_H + turn % PIECES * PIECE;
        Pixel corner = gr_under_tap(pixel, first_tap);
        if (UNROLLED && INPUT_ROWS <= 12) {
            [[unroll]] for (uint row = 0; row < INPUT_ROWS; row++) add_row(corner, first_tap, row);
        } else {
            [[dont_unroll]] for (uint row = 0; row < INPUT_ROWS; row++) add_row(corner, first_tap, row);
        }
    } while (PIECES * WINDOW_D > 1 && ++turn < PIECES * WINDOW_D);
    [[unroll]] for (uint i = 0; i < ROWS * COLUMNS; i++) {
        uvec2 at = pixel.at.xy + uvec2(i % COLUMNS, i / COLUMNS);
        if (i == 0 || all(lessThan(at, p.output_size.xy))) {
            y_store(at.x, at.y, slice, block, gr_activate(sums[0]));
        }
        // A driver may decline to unroll this, and sums that it indexed would then live in memory.
        [[unroll]] for (uint kept = 1; kept < ROWS * COLUMNS; kept++) sums[kept - 1] = sums[kept];
    }
}
