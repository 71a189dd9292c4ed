// Functions that read the same for every type.
#ifndef GR_GENERIC
#define GR_GENERIC
#include "lib/values.glsl"

#define GR_GENERIC_FUNCTIONS(Values)                                                              \
    bvec4 gr_not_equal(Values a, Values b) { return not(gr_equal(a, b)); }                        \
    bvec4 gr_less_equal(Values a, Values b) { return gr_or(gr_less(a, b), gr_equal(a, b)); }      \
    Values gr_square(Values x) { return gr_mul(x, x); }                                           \
    Values gr_squdiff(Values a, Values b) { return gr_square(gr_sub(a, b)); }                     \
    Values gr_clip(Values x, Values low, Values high) { return gr_vmin(gr_vmax(x, low), high); }  \
    Values gr_where(Values chosen, Values a, Values b) { return gr_select(gr_nonzero(chosen), a, b); }

GR_GENERIC_FUNCTIONS(vec4)
GR_GENERIC_FUNCTIONS(uvec4)
GR_GENERIC_FUNCTIONS(Longs)

#endif
