// Walks the middle axis of a dense [outer, size, inner] array with teams of TEAM invocations.
// AXIS_INNER (inner is 1): a team takes one line, and a quad is four neighbours on it.
// AXIS_OUTER: a team takes four neighbouring lines, and a quad has one element of each.
// A long axis is cut into chunks, with a team for each. The includer declares the input `x`, and
// defines VALUES as its values' type.
#include "values.glsl"

layout(constant_id = 2) const uint TEAM = 1;
layout(constant_id = 3) const bool ALIGNED = false;
// Lines are not whole quads, but are cut at the array's own quads. It takes a team of two or more.
layout(constant_id = 4) const bool SKEWED = false;
// Steps that are loaded together, to keep the memory system busy.
layout(constant_id = 5) const uint BURST = 1;

layout(push_constant) uniform Params {
    uint x_offset;
    uint outer;
    uint size;
    uint inner;
    uint chunk_size;
    uint chunks;
    float divisor;
    float epsilon;
} p;

// Neighbouring invocations read neighbouring addresses.
#ifdef AXIS_INNER
const uint TEAMMATE_STEP = 1, QUAD_LENGTH = 4;
uint gr_member() { return gl_LocalInvocationID.x % TEAM; }
uint gr_team() { return gl_LocalInvocationID.x / TEAM; }
#elif defined(AXIS_OUTER)
const uint TEAMMATE_STEP = THREADS / TEAM, QUAD_LENGTH = 1;
uint gr_member() { return gl_LocalInvocationID.x / (THREADS / TEAM); }
uint gr_team() { return gl_LocalInvocationID.x % (THREADS / TEAM); }
#endif

struct Walk {
    uint start;       // The line's first element.
    uint first, end;  // The chunk's positions on the axis.
    uint skew;        // How far into an aligned quad the line starts.
    uint quads;       // The chunk's. Teams past the end have none, but still join in the barriers.
    uint width;       // Lines from this one to the end of the inner axis.
    uint line;        // Its place in [outer, inner].
    uint result;      // The team's place in [outer, chunks, inner].
    bool present;
};

Walk gr_begin_walk() {
    uint team = gr_workgroup() * (THREADS / TEAM) + gr_team();
    uint inner = QUAD_LENGTH == 4 ? 1 : p.inner, across = gr_ceil_div(inner, 4);
    uint column = team % across * 4, chunk = team / across % p.chunks, outer = team / across / p.chunks;
    bool present = outer < p.outer;
    outer = min(outer, p.outer - 1);
    uint start = outer * p.size * inner + column, skew = SKEWED ? start % 4 : 0;
    uint first = chunk * p.chunk_size, end = min(first + p.chunk_size, p.size);
    return Walk(start, first, end, skew, present ? gr_ceil_div(skew + end - first, QUAD_LENGTH) : 0,
                inner - column, outer * inner + column, team / across * inner + column, present);
}

bool gr_has_step(Walk walk, uint number) { return number * TEAM + gr_member() < walk.quads; }

// The elements of one step: `count` of them, from `position` on the axis and `index` in the array.
// Past the end there are none, at a place that is safe to read.
struct Step {
    uint position, index, count;
    bool aligned;
};

// Step `i` of the burst that begins with step `first`.
Step gr_step(Walk walk, uint first, uint i) {
    uint quad = (first + i) * TEAM + gr_member();
    bool aligned = ALIGNED || (SKEWED && (i > 0 || first > 0));
    if (quad >= walk.quads) return Step(0, walk.start - walk.skew, 0, aligned);
    if (QUAD_LENGTH == 1) {
        uint position = walk.first + quad;
        return Step(position, walk.start + position * p.inner, min(walk.width, 4), aligned);
    }
    // The two ends go first, which leaves whole quads for every later step.
    if (aligned) {
        uint position = walk.first + 4 * quad - (SKEWED ? 4 + walk.skew : 0);
        return Step(position, walk.start + position, 4, true);
    }
    if (SKEWED && quad > 0) quad = quad == 1 ? walk.quads - 1 : quad - 1;
    uint position = walk.first + max(4 * quad, walk.skew) - walk.skew;
    uint end = min(walk.first + 4 * quad + 4 - walk.skew, walk.end);
    return Step(position, walk.start + position, end - position, false);
}

VALUES gr_load(Step step) { return x_run(p.x_offset + step.index, 1, max(step.count, 1), step.aligned); }

// `values`, with `filler` in the lanes that hold no element.
VALUES gr_filled(Step step, VALUES values, VALUES filler) {
    bvec4 held = step.aligned ? bvec4(step.count > 0) : lessThan(GR_LANES, uvec4(step.count));
    return gr_select(held, values, filler);
}

shared VALUES team_values[THREADS];

// Each round of a reduction waits at a barrier, so it combines many values.
const uint RADIX = 8, LAST_ROUND = TEAM < RADIX ? TEAM : RADIX;

// Declares a function that combines a team's quads, and gives each member the result for each line.
#define GR_TEAM_REDUCTION(name, combine)                                                  \
    VALUES name(VALUES values) {                                                          \
        if (QUAD_LENGTH == 4) {                                                           \
            values = combine(values, gr_lanes(values, GR_LANES ^ 2));                     \
            values = gr_lanes(combine(values, gr_lanes(values, GR_LANES ^ 1)), uvec4(0)); \
        }                                                                                 \
        if (TEAM == 1) return values;                                                     \
        uint own = gl_LocalInvocationID.x, leader = own - gr_member() * TEAMMATE_STEP;    \
        barrier(); /* An earlier reduction may still be reading. */                       \
        team_values[own] = values;                                                        \
        [[unroll]] for (uint left = TEAM; left > RADIX; left /= RADIX) {                  \
            uint gap = max(left / RADIX, RADIX);                                          \
            barrier();                                                                    \
            if (gr_member() < gap) {                                                      \
                [[unroll]] for (uint i = 1; i < RADIX; i++) {                             \
                    if (i * gap < left) values = combine(values, team_values[own + i * gap * TEAMMATE_STEP]); \
                }                                                                         \
                team_values[own] = values;                                                \
            }                                                                             \
        }                                                                                 \
        barrier();                                                                        \
        values = team_values[leader];                                                     \
        [[unroll]] for (uint i = 1; i < LAST_ROUND; i++) {                                \
            values = combine(values, team_values[leader + i * TEAMMATE_STEP]);            \
        }                                                                                 \
        return QUAD_LENGTH == 4 ? gr_lanes(values, uvec4(0)) : values;                    \
    }
