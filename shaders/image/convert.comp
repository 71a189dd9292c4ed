#version 450
// Copies a feature map between a buffer, in any layout, and an image: one texel an invocation.
// A source whose strides are all zero fills. The base variant serves images that lie in buffers.
#include "lib/grid.glsl"
#include "lib/feature_map.glsl"

layout(push_constant) uniform Params {
    FeatureMap y, x;
    uint count, width, height;
} p;

GR_${"IMAGE" if direction == "TO_IMAGE" else "BUFFER"}_MAP_OUTPUT(0, y, ${type}, p.y)
GR_${"IMAGE" if direction == "FROM_IMAGE" else "BUFFER"}_MAP_INPUT(1, x, ${type}, p.x)

void main() {
    if (gr_invocation() >= p.count) return;
    uvec4 at = gr_position(gr_invocation(), p.width, p.height, gr_ceil_div(p.y.channels, 4));
    y_store(at.x, at.y, at.z, at.w, x_load(at.x, at.y, at.z, at.w));
}
