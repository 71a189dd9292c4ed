// A transposed convolution scatters each input pixel over a window of the output. Here each output
// pixel gathers what lands on it, in a fixed order. It comes after convolution.glsl.

// The includer's: what a tap of an input pixel adds to a block of channels.
vec4 term(Pixel source, uint tap, uint block);

// Along one axis: the first tap that may land on `at`, the step to the next, and the end. `at` counts
// from the start of the padding.
uvec3 gr_taps_onto(uint at, uint length, uint window, uint stride, uint dilation) {
    uint past_input = at - min(at, (length - 1) * stride), end = min(at / dilation + 1, window);
    if (dilation == 1) return uvec3(max(at % stride, past_input), stride, end);
    return uvec3(gr_ceil_div(past_input, dilation), 1, end);
}

vec4 gr_gathered(Pixel pixel, uint block) {
    uvec3 stride = uvec3(STRIDE_W, STRIDE_H, STRIDE_D), dilation = uvec3(DILATION_W, DILATION_H, DILATION_D);
    uvec3 at = pixel.at + uvec3(PAD_W, PAD_H, PAD_D);
    uvec3 across = gr_taps_onto(at.x, p.input_size.x, WINDOW_W, stride.x, dilation.x);
    uvec3 down = gr_taps_onto(at.y, p.input_size.y, WINDOW_H, stride.y, dilation.y);
    uvec3 deep = gr_taps_onto(at.z, gr_input_depth(), WINDOW_D, stride.z, dilation.z);

    vec4 sums = vec4(0);
    if (any(lessThan(ivec3(at), ivec3(0)))) return sums;  // Negative padding adds a margin.
    for (uint z = deep.x; z < deep.z; z += deep.y) {
        for (uint y = down.x; y < down.z; y += down.y) {
            for (uint x = across.x; x < across.z; x += across.y) {
                uvec3 from = at - uvec3(x, y, z) * dilation;
                if (from % stride != uvec3(0)) continue;
                sums += term(Pixel(from / stride, pixel.image), (z * WINDOW_H + y) * WINDOW_W + x, block);
            }
        }
    }
    return sums;
}
