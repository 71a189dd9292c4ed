#version 450
// Packs matrices into tiles, padded with zeros.
#include "lib/grid.glsl"
#include "lib/tiles.glsl"

layout(push_constant) uniform Params {
    FeatureMap x;
    Tiles tiles;
} p;

GR_OUTPUT(0, y, ${precision})
GR_MAP_INPUT(1, x, ${precision}, p.x)

void main() {
    Patch mine;
    if (!gr_find_patch(p.tiles, p.x.channels, mine)) return;
    mat4 values;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        uvec4 at = mine.at + i * GR_PLACE_STEP;
        values[i] = gr_in_map(p.tiles, at) ? x_load(at.x, at.y, at.z, at.w) : vec4(0);
    }
    values = gr_turned(values);
    [[unroll]] for (uint i = 0; i < 4; i++) {
        if (i < mine.lines) y_quad(4 * (mine.first_quad + i * p.tiles.line), values[i]);
    }
}
