// A convolution's input: the FeatureMap `p.x` at binding 1, with zeros all round it.
// It comes after convolution.glsl.

#ifdef FP16
GR_MAP_INPUT(1, x, FP16, p.x)
#else
GR_MAP_INPUT(1, x, FP32, p.x)
#endif

// Whether the channels that an invocation needs come in whole blocks, and not lane by lane.
layout(constant_id = 16) const bool IN_BLOCKS = true;

vec4 gr_input_block(Pixel pixel, uint block) {
    return gr_in_input(pixel) ? x_load(pixel.at.x, pixel.at.y, gr_input_slice(pixel), block) : vec4(0);
}

// Any four channels. If they are IN_BLOCKS, the first stands for its block.
vec4 gr_input_channels(Pixel pixel, uvec4 channels) {
    uvec4 blocks = channels / 4, lanes = channels % 4;
    if (IN_BLOCKS) return gr_input_block(pixel, blocks.x);
#ifdef IMAGE
    return vec4(gr_input_block(pixel, blocks.x)[lanes.x], gr_input_block(pixel, blocks.y)[lanes.y],
                gr_input_block(pixel, blocks.z)[lanes.z], gr_input_block(pixel, blocks.w)[lanes.w]);
#else
    uint first = gr_first_element(p.x, pixel.at.x, pixel.at.y, gr_input_slice(pixel), 0);
    uvec4 indices = first + 4 * blocks * p.x.channel + lanes * (x_BLOCKED ? 1 : p.x.channel);
    return gr_in_input(pixel) ? x_gather(indices) : vec4(0);
#endif
}
