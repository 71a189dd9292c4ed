// What the convolution kernels on feature maps share: the geometry, as (x, y, z), and who makes what.
// A volume is a feature map whose images are its slices. The includer declares the push constants
// `p.input_size`, `p.output_size` and `p.pixels`.
#include "grid.glsl"
#include "types.glsl"
#include "window.glsl"

layout(constant_id = 10) const uint WINDOW_D = 1;
layout(constant_id = 11) const int STRIDE_D = 1;
layout(constant_id = 12) const int PAD_D = 0;
layout(constant_id = 13) const int DILATION_D = 1;
layout(constant_id = 14) const bool VOLUME = false;
// How many neighbouring invocations take neighbouring pixels: one, where channels are last in memory.
layout(constant_id = 15) const uint RUN = 1;

const uint TAPS = WINDOW_W * WINDOW_H * WINDOW_D;

uint gr_input_depth() { return VOLUME ? p.input_size.z : 1; }
uint gr_output_depth() { return VOLUME ? p.output_size.z : 1; }

struct Pixel {
    uvec3 at;
    uint image;
};

// Gives this invocation one of `p.pixels` pixels and one of its parts, or returns false.
bool gr_find_work(uint parts, out uint pixel, out uint part) {
    uint run = gr_invocation() / RUN;
    pixel = run / parts * RUN + gr_invocation() % RUN;
    part = run % parts;
    return pixel < p.pixels;
}

// An output pixel by its number, counting only the first of each tile of some columns and rows.
Pixel gr_output_pixel(uint number, uvec2 tile) {
    uvec3 at = gr_pixel(number, (p.output_size.xy + tile - 1) / tile);
    return Pixel(uvec3(at.xy * tile, at.z % gr_output_depth()), at.z / gr_output_depth());
}

Pixel gr_output_pixel(uint number, uint columns) { return gr_output_pixel(number, uvec2(columns, 1)); }

// Where a tap of an output pixel's window lies in the input. Taps are numbered in row-major order.
Pixel gr_under_tap(Pixel pixel, uint tap) {
    const uint EACH_SLICE = WINDOW_W * WINDOW_H;
    ivec2 at = gr_window_origin(pixel.at.xy) + gr_tap_offset(WINDOW_D > 1 ? tap % EACH_SLICE : tap);
    int z = int(pixel.at.z) * STRIDE_D - PAD_D + (WINDOW_D > 1 ? int(tap / EACH_SLICE) * DILATION_D : 0);
    return Pixel(uvec3(at, z), pixel.image);
}

bool gr_in_input(Pixel pixel) {
    return gr_inside(ivec2(pixel.at.xy), p.input_size.xy) && pixel.at.z < gr_input_depth();
}

uint gr_input_slice(Pixel pixel) { return pixel.image * gr_input_depth() + pixel.at.z; }
uint gr_output_slice(Pixel pixel) { return pixel.image * gr_output_depth() + pixel.at.z; }

// The channels of a block. Those past the end repeat the last one.
uvec4 gr_block_channels(uint block, uint channels) { return min(4 * block + GR_LANES, channels - 1); }
