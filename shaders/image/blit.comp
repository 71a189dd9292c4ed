#version 450
// Copies a box of one image into a box of another, with any steps and in any order of the axes.
// An invocation owns a texel of y, and keeps those of its lanes that lie outside the box.
#define GR_RESTRICT
#include "lib/grid.glsl"
#include "lib/feature_map.glsl"

const uint N = 0, C = 1, H = 2, W = 3;

// The axis of y's box that each axis of x follows.
layout(constant_id = 2) const uint N_FOLLOWS = N;
layout(constant_id = 3) const uint C_FOLLOWS = C;
layout(constant_id = 4) const uint H_FOLLOWS = H;
layout(constant_id = 5) const uint W_FOLLOWS = W;
// Whether a lane of y always comes from the same lane of one texel of x.
layout(constant_id = 6) const bool LANES_AGREE = true;

layout(push_constant) uniform Params {
    uvec4 size, y_start, y_step, x_start;
    ivec4 x_step;
    FeatureMap y, x;
} p;

GR_MAP_OUTPUT(0, y, ${type}, p.y)
GR_MAP_INPUT(1, x, ${type}, p.x)
GR_MAP_INPUT(2, old, ${type}, p.y)

uvec4 in_x(uvec4 index) {
    return p.x_start + p.x_step * uvec4(index[N_FOLLOWS], index[C_FOLLOWS], index[H_FOLLOWS], index[W_FOLLOWS]);
}

${type}_VALUES texel_of_x(uvec4 at) { return x_load(at[W], at[H], at[N], at[C] / 4); }

void main() {
    uint first_block = p.y_start[C] / 4, last_block = (p.y_start[C] + p.y_step[C] * (p.size[C] - 1)) / 4;
    uvec4 position = gr_position(gr_invocation(), p.size[W], p.size[H], last_block - first_block + 1);
    if (position.z >= p.size[N]) return;
    uint block = first_block + position.w;
    uvec4 index = uvec4(position.z, 0, position.y, position.x), at = p.y_start + p.y_step * index;

    // Lanes outside the box take a channel of its that is near, and are then dropped.
    uvec4 channels = 4 * block + GR_LANES;
    uvec4 nearest = min((max(channels, p.y_start[C]) - p.y_start[C]) / p.y_step[C], p.size[C] - 1);
    bvec4 inside = equal(p.y_start[C] + p.y_step[C] * nearest, channels);

    ${type}_VALUES values;
    if (LANES_AGREE) {
        values = texel_of_x(in_x(uvec4(index[N], nearest.x, index[H], index[W])));
    } else {
        [[unroll]] for (uint lane = 0; lane < 4; lane++) {
            uvec4 source = in_x(uvec4(index[N], nearest[lane], index[H], index[W]));
            values[lane] = texel_of_x(source)[source[C] % 4];
        }
    }
    if (!all(inside)) values = mix(old_load(at[W], at[H], at[N], block), values, inside);
    y_store(at[W], at[H], at[N], block, values);
}
