// For quotients that go on to be floored or compared, where the last bit decides.
#ifndef GR_QUOTIENT
#define GR_QUOTIENT
#include "floats.glsl"

// a / b as a CPU rounds it. The remainder of the device's quotient is exact, even without `fma`.
vec4 gr_rounded_div(vec4 a, vec4 b) {
    precise vec4 q = a / b, q_upper = gr_upper_half(q), b_upper = gr_upper_half(b);
    precise vec4 q_lower = q - q_upper, b_lower = b - b_upper;
    vec4 rest = gr_less_product(gr_less_product(a, q_upper, b_upper), q_upper, b_lower);
    rest = gr_less_product(gr_less_product(rest, q_lower, b_upper), q_lower, b_lower);
    precise vec4 refined = q + rest / b;
    return refined;
}

#endif
