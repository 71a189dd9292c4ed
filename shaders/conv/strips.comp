#version 450
// For layers of few channels, such as a network's first. Lays one row of each window out as a strip
// of (tap, channel), padded with zeros, so that a GEMM reads full vectors. An invocation makes a quad.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/window.glsl"
GR_OUTPUT(0, y, ${precision})  // [image, row, window, strip]
GR_INPUT(1, x, ${precision})

layout(constant_id = 10) const uint CHANNELS = 3;
layout(constant_id = 11) const uint STRIP_QUADS = 6;

layout(push_constant) uniform Params {
    ivec4 x_strides;  // Of images, channels, rows and columns.
    uint x_offset, width, height, windows, quads;
} p;

void main() {
    uint quad = gr_invocation();
    if (quad >= p.quads) return;
    uvec3 at = gr_pixel(quad / STRIP_QUADS, uvec2(p.windows, p.height));
    uvec4 place = quad % STRIP_QUADS * 4 + GR_LANES, tap = place / CHANNELS;
    uvec4 column = gr_window_origin(at.xy).x + tap * DILATION_W;
    uvec4 indices = p.x_offset + at.z * p.x_strides.x + at.y * p.x_strides.z +
                    place % CHANNELS * p.x_strides.y + min(column, p.width - 1) * p.x_strides.w;
    uvec4 inside = uvec4(lessThan(tap, uvec4(WINDOW_W))) & uvec4(lessThan(column, uvec4(p.width)));
    y_quad(4 * quad, mix(vec4(0), x_gather(indices), bvec4(inside)));
}
