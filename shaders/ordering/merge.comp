#version 450
// Merges each two sorted runs of a row into one, and keeps its first `kept`. A workgroup makes one
// tile of the result, from the two parts of the runs that it finds by searching.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
GR_OUTPUT(0, y, ${type})
GR_INPUT(1, x, ${type})
#include "lib/merge.glsl"

layout(push_constant) uniform Params {
    uint rows;
    uint size;
    uint y_size;
    uint run;
    uint kept;
    uint tiles;  // In a row.
} p;

// Each round of a search waits for memory, so several invocations probe at once.
const uint PROBE_BITS = 4, PROBES = 1 << PROBE_BITS;
shared uint found[2];

// How many of the first `ends.x` and `ends.y` merged elements come from the run that starts at a.
uvec2 split(uint a, uint a_size, uint b_size, uvec2 ends) {
    uint id = gl_LocalInvocationID.x, side = id / PROBES % 2, end = ends[side];
    uvec2 taken = ends - min(ends, b_size);
    if (id < 2) found[id] = taken[id];
    for (uint gap = 1u << findMSB(p.run) / PROBE_BITS * PROBE_BITS; gap > 0; gap /= PROBES) {
        barrier();
        uint tried = taken[side] + (id % PROBES + 1) * gap;
        if (id < 2 * PROBES && tried <= min(end, a_size)) {
            X_VALUES keys = gr_sort_keys(x_gather(a + uvec2(tried - 1, a_size + end - tried).xyxy));
            if (!gr_before(gr_key(keys, 1), gr_key(keys, 0))) atomicMax(found[side], tried);
        }
        barrier();
        taken = uvec2(found[0], found[1]);
    }
    return taken;
}

void main() {
    uint row = gr_workgroup() / p.tiles, tile = gr_workgroup() % p.tiles;
    if (row >= p.rows) return;
    uint tiles_each = gr_ceil_div(p.kept, TILE), pair = tile / tiles_each;
    uint a = row * p.size + 2 * p.run * pair, remaining = p.size - 2 * p.run * pair;
    uint both = min(remaining, 2 * p.run), a_size = min(remaining, p.run);
    uint begin = tile % tiles_each * TILE, count = min(min(both, p.kept) - begin, TILE);
    uvec2 taken = split(a, a_size, both - a_size, uvec2(begin, begin + count));

    // The tile's slots hold the part of the first run, and then that of the second.
    uint from_a = taken.y - taken.x, a_shift = taken.x, b_shift = a_size + begin - taken.y;
    uint id = gl_LocalInvocationID.x;
    [[unroll]] for (uint i = 0; i < SHARE; i += 4) {
        uvec4 slots = id + (i + GR_LANES) * THREADS, used = min(slots, count - 1);
        uvec4 shifts = mix(uvec4(b_shift), uvec4(a_shift), lessThan(used, uvec4(from_a)));
        X_VALUES keys = gr_sort_keys(x_gather(a + used + shifts));
        [[unroll]] for (uint lane = 0; lane < 4; lane++) {
            tile_keys[gr_banked(slots[lane])] = gr_key(keys, lane);
        }
    }
    barrier();

    uint skipped = id * SHARE;
    if (skipped >= count) return;
    KEY keys[SHARE];
    uint positions[SHARE];
    gr_merge(0, from_a, count, skipped, keys, positions);
    [[unroll]] for (uint i = 0; i < SHARE; i++) {
        positions[i] += positions[i] < from_a ? a_shift : b_shift;
    }
    gr_move(row * p.y_size + pair * p.kept + begin + skipped, count - skipped, a, positions);
}
