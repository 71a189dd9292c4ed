// Between a feature map and matrices in tiles: blocks of 4 x 4, each four quads, one for a row.
//
// An invocation moves a patch, which is the same four channels at four places of the map. Those are
// in four images, or with STACKED, in four columns. Each place is a line of the patch, or with
// TRANSPOSE, each channel is. The host says where lines lie among the tiles.
#ifndef GR_TILES
#define GR_TILES
#include "feature_map.glsl"

// Whether each channel of each image is a matrix. Otherwise an image is a row or a column of one.
layout(constant_id = 2) const bool STACKED = false;
const uvec4 GR_PLACE_STEP = uvec4(STACKED ? 1 : 0, 0, STACKED ? 0 : 1, 0);

struct Tiles {
    uint width, height, images;  // Of the map.
    // Strides in quads, for a patch's column, row / 4, row % 4, image and block, and for its lines.
    uint column, row_group, row, image, block, line;
};

struct Patch {
    uvec4 at;  // The column, row, image and block of its first place.
    uint first_quad, lines;
};

// Stacked matrices have their rows padded to whole tiles. Neighbours get neighbouring texels.
bool gr_find_patch(Tiles t, uint channels, out Patch found) {
    uint blocks = gr_ceil_div(channels, 4);
    uvec4 at = STACKED
        ? gr_position(gr_invocation(), gr_ceil_div(t.width, 4), 4 * gr_ceil_div(t.height, 4), blocks)
        : gr_position(gr_invocation(), blocks, t.height, t.width).wyzx;
    found.at = at * (1 + 3 * GR_PLACE_STEP);
    found.first_quad = at.x * t.column + at.y / 4 * t.row_group + at.y % 4 * t.row +
                       at.z * t.image + at.w * t.block;
    found.lines = STACKED ? min(channels - 4 * at.w, 4) : 4;
    return found.at.z < t.images;
}

bool gr_in_map(Tiles t, uvec4 at) { return all(lessThan(at.xyz, uvec3(t.width, t.height, t.images))); }

// From places to lines, and back.
mat4 gr_turned(mat4 values) {
#ifdef TRANSPOSE
    return transpose(values);
#else
    return values;
#endif
}

#endif
