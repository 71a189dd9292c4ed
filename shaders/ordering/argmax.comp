#version 450
// The position of the largest element in each chunk of a line, or with ARGMIN, of the smallest.
// The first of equals wins, and NaN beats every number.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/keys.glsl"
GR_OUTPUT(0, y, INT)
GR_INPUT(1, x, ${type})
GR_INPUT(2, winners, INT)
#define X_VALUES ${type}_VALUES
#include "lib/lines.glsl"

// Whether the walk is over the `winners` of an earlier pass's chunks, which are positions in x.
layout(constant_id = 4) const bool PLAYOFF = false;

struct Best {
    X_VALUES keys;
    uvec4 positions;
};

X_VALUES keys_of(X_VALUES bits) {
#ifdef ARGMIN
    return gr_select(gr_nan_bits(bits), ${type}_HIGHEST, gr_reversed(gr_keys(bits)));
#else
    return gr_keys(bits);
#endif
}

Best pick(bvec4 second, Best a, Best b) {
    return Best(gr_select(second, b.keys, a.keys), mix(a.positions, b.positions, second));
}

Best better(Best a, Best b) {
    bvec4 earlier = lessThan(b.positions, a.positions);
    return pick(mix(gr_less(a.keys, b.keys), earlier, gr_equal(a.keys, b.keys)), a, b);
}

Best better_lane(Best a, uvec4 lanes) {
    return better(a, Best(gr_lanes(a.keys, lanes), gr_lanes(a.positions, lanes)));
}

uvec4 candidates(Walk walk, uint first) {
    uvec4 positions = gr_positions(first);
    return PLAYOFF ? winners_gather(gr_in_dense(walk, p.size, positions)) : positions;
}

shared Best members[THREADS];

void main() {
    Walk walk = gr_begin_walk();
    uint first = walk.chunk * p.chunk_size + walk.member * QUAD_LENGTH, gap = p.team * QUAD_LENGTH;
    Best best = Best(${type}_LOWEST, candidates(walk, first));
    for (uint done = 0; done < p.chunk_size; done += STEPS * gap) {
        X_VALUES quads[STEPS];
        if (!PLAYOFF) gr_load(walk, first + done, gap, quads);
        [[unroll]] for (uint i = 0; i < STEPS; i++) {
            uvec4 positions = candidates(walk, first + done + i * gap);
            if (PLAYOFF) quads[i] = x_gather(gr_in_x(walk, positions));
            Best next = Best(keys_of(quads[i]), positions);
            best = pick(gr_less(best.keys, next.keys), best, next);
        }
    }
    if (ALONG) best = better_lane(better_lane(best, uvec4(2, 3, 0, 1)), uvec4(1, 0, 3, 2));

    uint id = gl_LocalInvocationID.x;
    for (uint staying = p.team / 2; staying > 0; staying /= 2) {
        // Each member writes once, as it drops out, so one barrier a round is enough.
        if (walk.member >= staying && walk.member < 2 * staying) members[id] = best;
        barrier();
        if (walk.member < staying) best = better(best, members[id + staying * walk.member_gap]);
    }
    if (walk.member == 0) {
        y_scatter(gr_in_dense(walk, p.chunks, uvec4(walk.chunk)), walk.width, best.positions);
    }
}
