#version 450
// Winograd's transforms: M @ tile @ M.T for each tile of a feature map, four channels at a time, or
// for a kernel that is a line, M @ line. Transformed tiles are the images of a float32 feature map.
// The base variant makes them from the input, or from the weights; OUTPUT turns products back.
//
// A team of invocations shares a tile: each transforms one column of it, and then one row.
#include "lib/grid.glsl"
#include "lib/feature_map.glsl"

layout(push_constant) uniform Params {
    FeatureMap y, x;
#ifdef OUTPUT
    FeatureMap bias;
#endif
    // These describe the map that is not transformed, as (x, y).
    uvec2 size, tiles, tile_step;
    ivec2 padding;
    uint first_tile, count;
} p;

#ifdef OUTPUT
GR_BUFFER_MAP_INPUT(1, x, FP32, p.x)
#define ADDEND_SLOT 2
#include "lib/map_epilogue.glsl"
#else
GR_BUFFER_MAP_OUTPUT(0, y, FP32, p.y)
GR_MAP_INPUT(1, x, ${precision}, p.x)
#endif

layout(constant_id = 2) const uint TAKES = 4;  // M has GIVES rows of TAKES entries.
layout(constant_id = 3) const uint GIVES = 4;
layout(constant_id = 4) const uint TEAM = 4;  // 1 for a line.
layout(constant_id = 5) const bool ACROSS = false;  // Whether the line is a row.
const uint TEAMS = THREADS / TEAM;

{% set longest = range(8) %}
{% for i in longest %}{% for j in longest %}
layout(constant_id = ${100 + 8 * i + j}) const float M_${i}_${j} = 0;
{% endfor %}{% endfor %}

vec4 line[8];

// The driver knows the entries, so those that are zero leave no code.
void transform() {
    vec4 given[8] = line;
{% for i in longest %}
    line[${i}] = vec4(0);
{% for j in longest %}
    if (M_${i}_${j} != 0) line[${i}] += M_${i}_${j} * given[${j}];
{% endfor %}{% endfor %}
}

uint tile, block, image;
ivec2 origin;

bool in_map(uvec2 at) { return all(lessThan(at, p.size)); }

vec4 load(uvec2 at) {
#ifdef OUTPUT
    return x_load(at.x, at.y, tile, block);
#else
    at += origin;
    return in_map(at) ? x_load(at.x, at.y, image, block) : vec4(0);
#endif
}

void store(uvec2 at, vec4 values) {
#ifdef OUTPUT
    at += origin;
    if (in_map(at)) gr_finish(at.x, at.y, image, block, values);
#else
    y_store(at.x, at.y, tile, block, values);
#endif
}

shared vec4 halfway[THREADS * TEAM];  // [row, column, team]

void main() {
    uint team = gl_LocalInvocationID.x % TEAMS, member = gl_LocalInvocationID.x / TEAMS;
    uint item = gr_workgroup() * TEAMS + team, blocks = gr_ceil_div(p.x.channels, 4);
    tile = item / blocks;
    block = item % blocks;
    uvec4 place = gr_position(p.first_tile + tile, p.tiles.x, p.tiles.y, 1);
    origin = ivec2(place.xy * p.tile_step) - p.padding;
    image = place.z;
    bool at_work = tile < p.count;  // The others must still reach the barrier.

    [[unroll]] for (uint i = 0; i < 8; i++) {
        uvec2 at = ACROSS ? uvec2(i, 0) : uvec2(member, i);
        line[i] = at_work && i < TAKES && member < TAKES ? load(at) : vec4(0);
    }
    transform();
    if (TEAM > 1) {
        [[unroll]] for (uint i = 0; i < GIVES; i++) halfway[i * THREADS + member * TEAMS + team] = line[i];
        barrier();
        if (member >= GIVES) return;
        [[unroll]] for (uint i = 0; i < TAKES; i++) line[i] = halfway[member * THREADS + i * TEAMS + team];
        transform();
    }
    if (!at_work) return;
    [[unroll]] for (uint i = 0; i < GIVES; i++) {
        store(TEAM > 1 || ACROSS ? uvec2(i, member) : uvec2(0, i), line[i]);
    }
}
