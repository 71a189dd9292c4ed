// A convolution's input: the FeatureMap `p.x` at binding 1, with zeros all round it.
// It comes after convolution.glsl.

#ifdef FP16
GR_MAP_INPUT(1, x, FP16, p.x)
#else
GR_MAP_INPUT(1, x, FP32, p.x)
#endif

// Whether the channels that an invocation needs come in whole blocks, and not lane by lane.
layout(constant_id = 16) const bool IN_BLOCKS = true;

// Any four channels of a pixel inside the input. If they are IN_BLOCKS, the first stands for its block.
vec4 gr_channels_inside(Pixel pixel, uvec4 channels) {
    uvec4 blocks = channels / 4, lanes = channels % 4;
    uvec3 at = uvec3(pixel.at.xy, gr_input_slice(pixel));
    if (IN_BLOCKS) return x_load(at.x, at.y, at.z, blocks.x);
#ifdef IMAGE
    return vec4(x_load(at.x, at.y, at.z, blocks.x)[lanes.x], x_load(at.x, at.y, at.z, blocks.y)[lanes.y],
                x_load(at.x, at.y, at.z, blocks.z)[lanes.z], x_load(at.x, at.y, at.z, blocks.w)[lanes.w]);
#else
    uint first = gr_first_element(p.x, at.x, at.y, at.z, 0);
    return x_gather(first + 4 * blocks * p.x.channel + lanes * (x_BLOCKED ? 1 : p.x.channel));
#endif
}

vec4 gr_input_channels(Pixel pixel, uvec4 channels) {
    return gr_in_input(pixel) ? gr_channels_inside(pixel, channels) : vec4(0);
}
