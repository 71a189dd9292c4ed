// Walks the middle axis of a dense [outer, size, inner] array with teams of TEAM invocations.
// AXIS_INNER (inner is 1): a team takes one line, and a quad is four neighbours on it.
// AXIS_OUTER: a team takes four neighbouring lines, and a quad has one element of each.
// A long axis is cut into chunks, with a team for each. The includer declares the input `x`, and
// defines VALUES as its values' type.
#include "values.glsl"

layout(constant_id = 2) const uint TEAM = 1;
layout(constant_id = 3) const bool ALIGNED = false;
// A line starts with a short quad, so that its other quads are aligned where they are stored.
layout(constant_id = 4) const bool SKEWED = false;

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
    uint first, end;  // This invocation's positions on the axis, which a skew moves up.
    uint skew;
    uint width;       // Lines from this one to the end of the inner axis.
    uint line;        // Its place in [outer, inner].
    uint result;      // The team's place in [outer, chunks, inner].
    bool present;     // Teams past the end still join in the barriers.
};

Walk gr_begin_walk() {
    uint team = gr_workgroup() * (THREADS / TEAM) + gr_team();
    uint inner = QUAD_LENGTH == 4 ? 1 : p.inner, quads = gr_ceil_div(inner, 4);
    uint column = team % quads * 4, chunk = team / quads % p.chunks, outer = team / quads / p.chunks;
    bool present = outer < p.outer;
    outer = min(outer, p.outer - 1);
    uint start = outer * p.size * inner + column, first = chunk * p.chunk_size;
    uint skew = SKEWED ? start % 4 : 0;
    return Walk(start, first + gr_member() * QUAD_LENGTH,
                present ? min(first + p.chunk_size, p.size) + skew : 0, skew, inner - column,
                outer * inner + column, team / quads * inner + column, present);
}

uint gr_step_count(Walk walk) {
    return gr_ceil_div(walk.end - min(walk.first, walk.end), TEAM * QUAD_LENGTH);
}

// The elements of one step: `count` of them, from `position` on the axis and `index` in the array.
// Past the end there are none, at a place that is safe to read.
struct Step {
    uint position, index, count;
};

Step gr_step(Walk walk, uint number) {
    uint at = walk.first + number * TEAM * QUAD_LENGTH;
    if (at >= walk.end) return Step(0, walk.start, 0);
    uint from = max(at, walk.skew), position = from - walk.skew;
    if (QUAD_LENGTH == 1) return Step(at, walk.start + at * p.inner, ALIGNED ? 4 : min(walk.width, 4));
    return Step(position, walk.start + position, ALIGNED ? 4 : min(at + 4, walk.end) - from);
}

VALUES gr_load(Step step) { return x_run(p.x_offset + step.index, 1, max(step.count, 1), ALIGNED); }

// `values`, with `filler` in the lanes that hold no element.
VALUES gr_filled(Step step, VALUES values, VALUES filler) {
    return gr_select(ALIGNED ? bvec4(step.count > 0) : lessThan(GR_LANES, uvec4(step.count)), values, filler);
}

shared VALUES team_values[THREADS];

// Declares a function that combines a team's quads, and gives each member the result for each line.
#define GR_TEAM_REDUCTION(name, combine)                                              \
    VALUES name(VALUES values) {                                                      \
        if (QUAD_LENGTH == 4) {                                                       \
            values = combine(values, gr_lanes(values, GR_LANES ^ 2));                 \
            values = gr_lanes(combine(values, gr_lanes(values, GR_LANES ^ 1)), uvec4(0)); \
        }                                                                             \
        if (TEAM == 1) return values;                                                 \
        uint own = gl_LocalInvocationID.x;                                            \
        barrier(); /* An earlier reduction may still be reading. */                   \
        team_values[own] = values;                                                    \
        [[unroll]] for (uint gap = TEAM / 2; gap > 0; gap /= 2) {                     \
            barrier();                                                                \
            if (gr_member() < gap) {                                                  \
                values = combine(values, team_values[own + gap * TEAMMATE_STEP]);     \
                team_values[own] = values;                                            \
            }                                                                         \
        }                                                                             \
        barrier();                                                                    \
        values = team_values[own - gr_member() * TEAMMATE_STEP];                      \
        return QUAD_LENGTH == 4 ? gr_lanes(values, uvec4(0)) : values;                \
    }
