#version 450
// Cuts rows into segments, sorts each in shared memory, and keeps the first `kept` of each.
// A tile holds as many segments as fit.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
GR_OUTPUT(0, y, ${type})
GR_INPUT(1, x, ${type})
#include "lib/merge.glsl"

layout(push_constant) uniform Params {
    uint x_offset;
    int x_row_stride;
    uint rows;
    uint size;
    uint y_size;
    uint width;  // Of a segment: a power of two, from SHARE to TILE.
    uint kept;
} p;

shared uint tile_positions[TILE];

struct Share {
    uint row, segment;
    uint offset;  // In the segment.
    uint size;    // Of the segment, which is 0 if there is none.
};

// Where this invocation's share lies, when each of the tile's segments takes up so many slots.
Share locate(uint slots) {
    uint slot = gl_LocalInvocationID.x * SHARE, local = slot / slots, in_tile = TILE / p.width;
    uint number = gr_workgroup() * in_tile + local, in_row = gr_ceil_div(p.size, p.width);
    uint row = number / in_row, segment = number % in_row;
    uint size = row < p.rows && local < in_tile ? min(p.size - segment * p.width, p.width) : 0;
    return Share(row, segment, slot % slots, size);
}

uint row_start(Share share) { return p.x_offset + share.row * uint(p.x_row_stride); }

// Spare slots get the last key. As the sort is stable, they stay behind any element that has it.
void load(out KEY keys[SHARE], out uint positions[SHARE]) {
    Share share = locate(p.width);
    uint first = share.segment * p.width + share.offset;
    uint count = share.size - min(share.offset, share.size);
    [[unroll]] for (uint i = 0; i < SHARE; i += 4) {
        X_VALUES quad = ${type}_ZERO;
        uint at = row_start(share) + first + i;
        if (i < count) quad = gr_sort_keys(x_run(at, 1, count - i, at % 4 == 0 && i + 4 <= count));
        [[unroll]] for (uint lane = 0; lane < 4; lane++) {
            keys[i + lane] = i + lane < count ? gr_key(quad, lane) : LAST_KEY;
            positions[i + lane] = first + i + lane;
        }
    }
}

// Odd-even transposition, which is stable because it swaps only neighbours.
void sort_share(inout KEY keys[SHARE], inout uint positions[SHARE]) {
    [[unroll]] for (uint sweep = 0; sweep < SHARE; sweep++) {
        [[unroll]] for (uint i = 0; i + 1 < SHARE; i++) {
            if (i % 2 == sweep % 2 && gr_before(keys[i + 1], keys[i])) {
                KEY key = keys[i];
                uint position = positions[i];
                keys[i] = keys[i + 1], positions[i] = positions[i + 1];
                keys[i + 1] = key, positions[i + 1] = position;
            }
        }
    }
}

void main() {
    KEY keys[SHARE];
    uint positions[SHARE];
    load(keys, positions);
    sort_share(keys, positions);

    // Runs stop growing once they hold all that is kept. The slots in use then halve with each
    // merge, and stay at the front, so that whole subgroups fall idle.
    uint slot = gl_LocalInvocationID.x * SHARE, run = SHARE, in_use = TILE;
    for (uint span = SHARE; span < p.width; span *= 2) {
        barrier();
        if (slot < in_use) {
            [[unroll]] for (uint i = 0; i < SHARE; i++) {
                tile_keys[gr_banked(slot + i)] = keys[i];
                tile_positions[gr_banked(slot + i)] = positions[i];
            }
        }
        barrier();
        bool grows = run < p.kept;
        uint merged = grows ? 2 * run : run, skipped = slot & (merged - 1);
        uint a = (slot - skipped) * (grows ? 1 : 2);
        if (!grows) in_use /= 2;
        if (slot < in_use) {
            uint slots[SHARE];
            gr_merge(a, a + run, a + 2 * run, skipped, keys, slots);
            [[unroll]] for (uint i = 0; i < SHARE; i++) {
                positions[i] = tile_positions[gr_banked(slots[i])];
            }
        }
        run = merged;
    }

    Share share = locate(run);
    uint kept = min(share.size, p.kept), first = share.row * p.y_size + share.segment * p.kept;
    gr_move(first + share.offset, kept - min(share.offset, kept), row_start(share), positions);
}
