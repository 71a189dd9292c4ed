#version 450
// Unpacks float32 sums from tiles, dropping their padding, and applies the epilogue.
#include "lib/grid.glsl"
#include "lib/tiles.glsl"

layout(push_constant) uniform Params {
    FeatureMap y, bias;
#ifdef RESIDUAL
    FeatureMap residual;
#endif
    Tiles tiles;
    uint splits, split_quads;  // Long sums come in parts, so far apart.
} p;

GR_INPUT(1, sums, FP32)
#define ADDEND_SLOT 2
#include "lib/map_epilogue.glsl"

void main() {
    Patch mine;
    if (!gr_find_patch(p.tiles, p.y.channels, mine)) return;
    mat4 values = mat4(0);
    for (uint split = 0; split < p.splits; split++) {
        uint first = split * p.split_quads + mine.first_quad;
        [[unroll]] for (uint i = 0; i < 4; i++) {
            if (i < mine.lines) values[i] += sums_quad(4 * (first + i * p.tiles.line));
        }
    }
    values = gr_turned(values);
    [[unroll]] for (uint i = 0; i < 4; i++) {
        uvec4 at = mine.at + i * GR_PLACE_STEP;
        if (gr_in_map(p.tiles, at)) gr_finish(at.x, at.y, at.z, at.w, values[i]);
    }
}
