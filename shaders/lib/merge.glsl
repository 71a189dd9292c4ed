// What the passes of a merge sort share. A pass moves the elements of x to y untouched, and with
// INDICES, their first positions to y_indices. It orders a tile of keys in shared memory, of which
// each invocation produces SHARE neighbours. Equal keys never change places.
// The includer declares x and y.
#include "keys.glsl"

const uint SHARE = 8, TILE = THREADS * SHARE;

#ifdef INDICES
GR_OUTPUT(2, y_indices, INT)
GR_INPUT(3, x_indices, INT)
// Whether x is the caller's, whose indices are just its positions. x_indices is then not read.
layout(constant_id = 2) const bool FIRST_PASS = false;
#endif

#ifdef INT64
#define X_VALUES Longs
#define KEY uvec2
#define LAST_KEY gr_key(INT64_HIGHEST, 0)
KEY gr_key(Longs keys, uint lane) { return uvec2(keys.low[lane], keys.high[lane]); }
bool gr_before(KEY a, KEY b) { return gr_less(Longs(a.xxxx, a.yyyy), Longs(b.xxxx, b.yyyy)).x; }
#else
#define X_VALUES uvec4
#define KEY uint
#define LAST_KEY gr_key(INT_HIGHEST, 0)
KEY gr_key(uvec4 keys, uint lane) { return keys[lane]; }
bool gr_before(KEY a, KEY b) { return gr_less(uvec4(a), uvec4(b)).x; }
#endif

X_VALUES gr_sort_keys(X_VALUES bits) {
#ifdef SORT_DESC
    return gr_reversed(gr_keys(bits));
#else
    return gr_keys(bits);
#endif
}

shared KEY tile_keys[TILE];

// Where a tile keeps a slot. The shuffle puts slots that are SHARE apart in different banks.
uint gr_banked(uint slot) { return (slot ^ (slot / 32 % SHARE)) % TILE; }

// Merges the sorted slots [a, b) and [b, end), and gives the SHARE keys after the first `skipped`,
// with their slots. Past the end, both are arbitrary.
void gr_merge(uint a, uint b, uint end, uint skipped, out KEY keys[SHARE], out uint slots[SHARE]) {
    uint fewest = skipped - min(skipped, end - b), most = min(skipped, b - a);  // Skipped from a.
    while (fewest < most) {
        uint middle = (fewest + most) / 2;
        KEY rival = tile_keys[gr_banked(b + skipped - 1 - middle)];
        if (gr_before(rival, tile_keys[gr_banked(a + middle)])) most = middle;
        else fewest = middle + 1;
    }
    uint left = a + fewest, right = b + skipped - fewest;
    KEY left_key = tile_keys[gr_banked(left)], right_key = tile_keys[gr_banked(right)];
    [[unroll]] for (uint i = 0; i < SHARE; i++) {
        bool from_right = right < end && (left >= b || gr_before(right_key, left_key));
        keys[i] = from_right ? right_key : left_key;
        slots[i] = from_right ? right++ : left++;
        KEY next = tile_keys[gr_banked(slots[i] + 1)];
        left_key = from_right ? left_key : next;
        right_key = from_right ? next : right_key;
    }
}

// Moves the elements at the first `count` of the positions, in the row of x that starts at `row`,
// to y from `first` on. They were read a moment ago, so they come from the cache.
void gr_move(uint first, uint count, uint row, uint positions[SHARE]) {
    [[unroll]] for (uint i = 0; i < SHARE; i += 4) {
        if (i < count) {
            uvec4 at = uvec4(positions[i], positions[i + 1], positions[i + 2], positions[i + 3]);
            at = mix(at.xxxx, at, lessThan(i + GR_LANES, uvec4(count)));
            bool aligned = first % 4 == 0 && i + 4 <= count;
            y_run(first + i, count - i, aligned, x_gather(row + at));
#ifdef INDICES
            y_indices_run(first + i, count - i, aligned, FIRST_PASS ? at : x_indices_gather(row + at));
#endif
        }
    }
}
