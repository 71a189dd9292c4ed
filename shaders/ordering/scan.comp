#version 450
// Running sums or products of each chunk of a line, which go on from the chunks before it.
// With TOTALS, it gives only each whole chunk's total; a scan of those makes the carries.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/values.glsl"
{% set stored = "INT64" if type == "SCALED" else type %}
{% set scaled = op == "PROD" and type not in ("INT", "INT64") %}
{% set running = "INT64" if scaled else "FP32" if type == "FP16" else type %}
GR_OUTPUT(0, y, ${running if stage == "TOTALS" else stored})
GR_INPUT(1, x, ${stored})
#define X_VALUES ${stored}_VALUES
#define RUNNING ${running}_VALUES
#include "lib/lines.glsl"

// A view can put any byte in a bool. Counting it as more than 1 would send `compact` astray.
layout(constant_id = 5) const bool X_IS_BOOL = false;

{% if scaled %}
// The product of part of a line can overflow where no product from its start does, as in that of
// 0, 1, ..., 99. So products run SCALED: as a float's bits, and a power of two beside them.
Longs enter(Longs scaled) { return scaled; }
Longs enter(vec4 v) {
    uvec4 bits = floatBitsToUint(v);
    uvec4 twos = mix(uvec4(0), (bits >> 23 & 0xffu) - 127u, gr_is_normal(v));
    return Longs(bits - (twos << 23), twos);
}

Longs combine(Longs a, Longs b) {
    const int FAR = 1 << 29;
    Longs product = enter(uintBitsToFloat(a.low) * uintBitsToFloat(b.low));
    return Longs(product.low, uvec4(clamp(ivec4(product.high + a.high + b.high), -FAR, FAR)));
}

vec4 as_floats(Longs scaled) {
    return gr_times_two_to(uintBitsToFloat(scaled.low), clamp(ivec4(scaled.high), -250, 250));
}
#define IDENTITY enter(FP32_ONE)
{% else %}
RUNNING enter(RUNNING v) { return X_IS_BOOL ? gr_select(gr_nonzero(v), ${running}_ONE, v) : v; }
#define combine ${"gr_add" if op == "SUM" else "gr_mul"}
#define IDENTITY ${running}_${"ZERO" if op == "SUM" else "ONE"}
{% endif %}
#define leave(values) ${"as_floats" if scaled and type != "SCALED" else ""}(values)

RUNNING scan_quad(RUNNING v) {
    if (!ALONG) return v;
    v = gr_select(bvec4(0, 1, 0, 1), combine(gr_lanes(v, uvec4(0, 0, 2, 2)), v), v);
    return gr_select(bvec4(0, 0, 1, 1), combine(gr_lanes(v, uvec4(1)), v), v);
}

// What each lane's line has come to by the end of a scanned quad.
RUNNING end_of(RUNNING v) {
    if (!ALONG) return v;
    return gr_lanes(v, uvec4(3));
}

shared RUNNING members[THREADS];

// Gives the total of the earlier members' values, and turns `own` into that of the whole team.
RUNNING scan_team(Walk walk, inout RUNNING own) {
    if (p.team == 1) return IDENTITY;
    uint id = gl_LocalInvocationID.x;
    for (uint gap = 1;; gap *= 2) {
        barrier();
        members[id] = own;
        barrier();
        if (gap == p.team) break;
        if (walk.member >= gap) own = combine(members[id - gap * walk.member_gap], own);
    }
    own = members[id + (p.team - 1 - walk.member) * walk.member_gap];
    if (walk.member == 0) return IDENTITY;
    return members[id - walk.member_gap];
}

#ifdef TOTALS
void main() {
    Walk walk = gr_begin_walk();
    uint first = walk.chunk * p.chunk_size + walk.member * QUAD_LENGTH, gap = p.team * QUAD_LENGTH;
    RUNNING total = IDENTITY;
    for (uint done = 0; done < p.chunk_size; done += STEPS * gap) {
        X_VALUES quads[STEPS];
        gr_load(walk, first + done, gap, quads);
        [[unroll]] for (uint i = 0; i < STEPS; i++) total = combine(total, enter(quads[i]));
    }
    total = end_of(scan_quad(total));
    scan_team(walk, total);
    if (walk.member == 0) y_scatter(gr_in_dense(walk, p.chunks, uvec4(walk.chunk)), walk.width, total);
}
#else
// How many elements, 0 or 1, come before a line's first result. They are the identity.
layout(constant_id = 4) const uint INITIAL = 0;
GR_INPUT(2, carries, ${running})

void store(Walk walk, uint first, RUNNING values) {
    if (walk.width == 0 || first >= p.size) return;
    uvec4 at = gr_in_dense(walk, INITIAL + p.size, INITIAL + gr_positions(first));
    if (gr_is_quad(at)) y_quad(at.x, leave(values));
    else y_scatter(at, ALONG ? p.size - first : walk.width, leave(values));
}

void main() {
    Walk walk = gr_begin_walk();
    RUNNING carry = IDENTITY;
    if (walk.width > 0 && walk.chunk > 0) {
        carry = carries_gather(gr_in_dense(walk, p.chunks - 1, uvec4(walk.chunk - 1)));
    } else if (INITIAL > 0 && walk.member == 0) {
        y_scatter(gr_in_dense(walk, INITIAL + p.size, uvec4(0)), walk.width, leave(carry));
    }

    const uint SHARE = STEPS * QUAD_LENGTH;
    for (uint done = 0; done < p.chunk_size; done += p.team * SHARE) {
        uint first = walk.chunk * p.chunk_size + done + walk.member * SHARE;
        X_VALUES quads[STEPS];
        gr_load(walk, first, QUAD_LENGTH, quads);
        RUNNING scanned[STEPS], total = IDENTITY;
        [[unroll]] for (uint i = 0; i < STEPS; i++) {
            scanned[i] = combine(total, scan_quad(enter(quads[i])));
            total = end_of(scanned[i]);
        }
        RUNNING before = combine(carry, scan_team(walk, total));
        [[unroll]] for (uint i = 0; i < STEPS; i++) {
            store(walk, first + i * QUAD_LENGTH, combine(before, scanned[i]));
        }
        carry = combine(carry, total);
    }
}
#endif
