// The end of a kernel that makes a feature map: y = activation(sums + bias + residual). The addends
// are tensors with strides of their own, so either may broadcast. The includer declares the
// FeatureMaps `p.y`, `p.bias` and, with RESIDUAL, `p.residual`; and ADDEND_SLOT, the first free binding.
#include "activation.glsl"
#include "feature_map.glsl"

layout(constant_id = 30) const bool HAS_BIAS = false;

#ifdef FP16
GR_MAP_OUTPUT(0, y, FP16, p.y)
#define GR_ADDEND(slot, name) GR_BUFFER_MAP_INPUT(slot, name, FP16, p.name)
#else
GR_MAP_OUTPUT(0, y, FP32, p.y)
#define GR_ADDEND(slot, name) GR_BUFFER_MAP_INPUT(slot, name, FP32, p.name)
#endif
GR_ADDEND(ADDEND_SLOT, bias)
#ifdef RESIDUAL
GR_ADDEND(ADDEND_SLOT + 1, residual)
#endif

// Stores four channels of a pixel, which must be inside y.
void gr_finish(uint column, uint row, uint image, uint block, vec4 sums) {
    if (HAS_BIAS) sums += bias_load(column, row, image, block);
#ifdef RESIDUAL
    sums += residual_load(column, row, image, block);
#endif
    y_store(column, row, image, block, gr_activate(sums));
}
