// The activation that a kernel ends with: a variant's RELU or RELU6, or ACTIVATION, the body of any
// other function of x, which is defined at run time.
#ifndef GR_ACTIVATION
#define GR_ACTIVATION
#include "math.glsl"
#ifdef ACTIVATION
#include "formula.glsl"
#endif

vec4 gr_activate(vec4 x) {
#if defined(ACTIVATION)
    ACTIVATION
#elif defined(RELU)
    return gr_relu(x);
#elif defined(RELU6)
    return gr_relu6(x);
#else
    return x;
#endif
}

#endif
