// The end of a kernel that makes a feature map: y = activation(sums + bias + residual). The addends
// are tensors with strides of their own, so either may broadcast. The includer declares the
// FeatureMaps `p.y`, `p.bias` and, with RESIDUAL, `p.residual`; and ADDEND_SLOT, the first free binding.
#include "activation.glsl"
#include "feature_map.glsl"

layout(constant_id = 30) const bool HAS_BIAS = false;
layout(constant_id = 29) const bool BIAS_BY_CHANNEL = false;  // Then a tile's pixels share one load.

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

// Both take four channels of a pixel, which must be inside y.
vec4 gr_addends(uint column, uint row, uint image, uint block) {
    vec4 sums = vec4(0);
    if (HAS_BIAS) sums = BIAS_BY_CHANNEL ? bias_load(0, 0, 0, block) : bias_load(column, row, image, block);
#ifdef RESIDUAL
    sums += residual_load(column, row, image, block);
#endif
    return sums;
}

void gr_finish(uint column, uint row, uint image, uint block, vec4 sums) {
    if (HAS_BIAS) sums += gr_addends(column, row, image, block);
    y_store(column, row, image, block, gr_activate(sums));
}
