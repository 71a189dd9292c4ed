#version 450
// The VMAX or MEAN of a window. An invocation makes four channels of one pixel of a channels-last
// output. ADAPTIVE windows divide the input evenly among the outputs. A large window comes in
// parts, each with an invocation and a result of its own: y is then [part, pixel, channel].
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/math.glsl"
#include "lib/window.glsl"

layout(constant_id = 10) const bool Y_ALIGNED = false;
layout(constant_id = 11) const bool X_ALIGNED = false;
layout(constant_id = 12) const bool IN_PARTS = false;
GR_OUTPUT(0, y, ${precision})
GR_INPUT(1, x, ${precision})

layout(push_constant) uniform Params {
    ivec4 x_strides;  // Across, down, image, channel.
    uvec2 input_size;
    uvec2 output_size;
    ivec2 part_size;
    uvec2 parts;
    uint x_offset;
    uint pixels;
    uint channels;
    uint counts_padding;
    float divisor;  // Zero to divide by the number of taps.
} p;

void main() {
    uint quads = gr_ceil_div(p.channels, 4);
    uint number = gr_invocation() / quads, channel = gr_invocation() % quads * 4;
    uint part = IN_PARTS ? number / p.pixels : 0;
    if (number >= p.pixels * p.parts.x * p.parts.y) return;
    uvec3 pixel = gr_pixel(number - part * p.pixels, p.output_size);
    uvec4 strides = uvec4(p.x_strides);
    uint image = p.x_offset + pixel.z * strides.z + channel * strides.w;
#ifdef ADAPTIVE
    ivec2 origin = ivec2(pixel.xy * p.input_size / p.output_size);
    ivec2 window = ivec2(((pixel.xy + 1) * p.input_size - 1) / p.output_size + 1) - origin;
#else
    ivec2 origin = gr_window_origin(pixel.xy), window = ivec2(WINDOW_W, WINDOW_H);
#endif
    ivec2 start = IN_PARTS ? ivec2(part % p.parts.x, part / p.parts.x) * p.part_size : ivec2(0);
    ivec2 end = IN_PARTS ? min(start + p.part_size, window) : window;

#ifdef VMAX
#define COMBINE gr_vmax
    const vec4 nothing = vec4(-GR_INF);
#else
#define COMBINE gr_add
    const vec4 nothing = vec4(0);
#endif
    vec4 result = nothing;
    for (int down = start.y; down < end.y; down++) {
        vec4 row = nothing;  // Short sums keep rounding errors small.
        for (int across = start.x; across < end.x; across++) {
            ivec2 at = origin + ivec2(across * DILATION_W, down * DILATION_H);
            uint first = image + uint(at.x) * strides.x + uint(at.y) * strides.y;
            vec4 values = nothing;
            if (gr_inside(at, p.input_size)) values = x_run(first, strides.w, p.channels - channel, X_ALIGNED);
            row = COMBINE(row, values);
        }
        result = COMBINE(result, row);
    }
#ifdef MEAN
    ivec2 margin = p.counts_padding != 0 ? ivec2(PAD_W, PAD_H) : ivec2(0);
    ivec2 taps = min(origin + window, ivec2(p.input_size) + margin) - max(origin, -margin);
    result = gr_div(result, vec4(p.divisor != 0 ? p.divisor : float(taps.x) * float(taps.y)));
#endif
    y_run(number * p.channels + channel, p.channels - channel, Y_ALIGNED, result);
}
