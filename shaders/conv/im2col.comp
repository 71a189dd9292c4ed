#version 450
// Copies the windows of a run of output pixels into `patches`, a feature map whose axes stand for
// (group, channel, tap, pixel). An invocation copies four channels. Those past a group's own are zero.
#include "lib/feature_map.glsl"

layout(push_constant) uniform Params {
    uvec3 input_size;
    uint pixels;
    uvec3 output_size;
    uint first_pixel;
    FeatureMap patches, x;
    uint groups, group_channels;
} p;

#include "lib/convolution.glsl"
#include "lib/convolution_input.glsl"
GR_BUFFER_MAP_OUTPUT(0, patches, ${precision}, p.patches)

void main() {
    uint blocks = gr_ceil_div(p.patches.channels, 4), number, part;
    if (!gr_find_work(p.groups * TAPS * blocks, number, part)) return;
    uint block = part % blocks, tap = part / blocks % TAPS, group = part / blocks / TAPS;

    Pixel source = gr_under_tap(gr_output_pixel(p.first_pixel + number, 1), tap);
    uvec4 channels = group * p.group_channels + gr_block_channels(block, p.group_channels);
    vec4 values = gr_zero_spare(gr_input_channels(source, channels), block, p.group_channels);
    patches_store(number, tap, group, block, values);
}
