// The geometry of a window that slides over an image, as (x, y).
#ifndef GR_WINDOW
#define GR_WINDOW

layout(constant_id = 2) const uint WINDOW_W = 1;
layout(constant_id = 3) const uint WINDOW_H = 1;
layout(constant_id = 4) const int STRIDE_W = 1;
layout(constant_id = 5) const int STRIDE_H = 1;
layout(constant_id = 6) const int PAD_W = 0;
layout(constant_id = 7) const int PAD_H = 0;
layout(constant_id = 8) const int DILATION_W = 1;
layout(constant_id = 9) const int DILATION_H = 1;

// Splits the number of an output pixel into x, y and image.
uvec3 gr_pixel(uint number, uvec2 size) {
    uint row = number / size.x;
    return uvec3(number % size.x, row % size.y, row / size.y);
}

// Where an output pixel's window starts in the input. Padding makes it negative.
ivec2 gr_window_origin(uvec2 pixel) {
    return ivec2(pixel) * ivec2(STRIDE_W, STRIDE_H) - ivec2(PAD_W, PAD_H);
}

// From there to one of its taps, which are numbered row by row.
ivec2 gr_tap_offset(uint tap) {
    return ivec2(tap % WINDOW_W, tap / WINDOW_W) * ivec2(DILATION_W, DILATION_H);
}

bool gr_inside(ivec2 at, uvec2 size) { return uint(at.x) < size.x && uint(at.y) < size.y; }

#endif
