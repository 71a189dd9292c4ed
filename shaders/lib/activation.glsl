// The activation that a variant's macro, RELU or RELU6, fuses into its kernel.
#ifndef GR_ACTIVATION
#define GR_ACTIVATION
#include "math.glsl"

vec4 gr_activate(vec4 x) {
#if defined(RELU)
    return gr_relu(x);
#elif defined(RELU6)
    return gr_relu6(x);
#else
    return x;
#endif
}

#endif
