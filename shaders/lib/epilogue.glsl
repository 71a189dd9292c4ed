// The end of a matrix product or a convolution: y = activation(sums + bias + residual), where y is
// [batch, row, column]. The two addends have strides of their own, so either may broadcast.
// PARTIAL stores bare float32 sums. The includer declares the push constants `p.columns`,
// `p.y_view`, `p.bias_view` and `p.residual_view`, and ADDEND_SLOT, the first free binding.
#include "activation.glsl"
#include "buffers.glsl"

// Whether the columns of y and of both addends come in whole, aligned quads.
layout(constant_id = 10) const bool Y_ALIGNED = false;

#if defined(FP32) || defined(PARTIAL)
GR_OUTPUT(0, y, FP32)
#else
GR_OUTPUT(0, y, FP16)
#endif

#ifdef FP16
#define GR_OPERAND(slot, name) GR_INPUT(slot, name, FP16)
#else
#define GR_OPERAND(slot, name) GR_INPUT(slot, name, FP32)
#endif
#if defined(BIAS) || defined(BIAS_RESIDUAL)
GR_OPERAND(ADDEND_SLOT, bias)
#endif
#ifdef BIAS_RESIDUAL
GR_OPERAND(ADDEND_SLOT + 1, residual)
#endif

// The addends of four columns from `at`, which must be inside y.
vec4 gr_addends(uvec3 at) {
    uint count = p.columns - at.z;
#if defined(BIAS_RESIDUAL)
    return bias_run(gr_view_index(p.bias_view, at), 1, count, Y_ALIGNED) +
           residual_run(gr_view_index(p.residual_view, at), 1, count, Y_ALIGNED);
#elif defined(BIAS)
    return bias_run(gr_view_index(p.bias_view, at), 1, count, Y_ALIGNED);
#else
    return vec4(0);
#endif
}

// Stores four columns from `at`. `sums` includes the addends.
void gr_activate_and_store(uvec3 at, vec4 sums) {
    y_run(gr_view_index(p.y_view, at), p.columns - at.z, Y_ALIGNED, gr_activate(sums));
}

void gr_finish(uvec3 at, vec4 sums) { gr_activate_and_store(at, sums + gr_addends(at)); }
