// Walks the middle axis of a dense [outer, size, inner] array with teams of TEAM invocations.
// AXIS_INNER (inner is 1): a team takes one line, and a quad is four neighbours on it.
// AXIS_OUTER: a team takes four neighbouring lines, and a quad has one element of each.
// A long axis is cut into chunks, with a team for each. The includer declares the input `x`.
#include "math.glsl"

layout(constant_id = 2) const uint TEAM = 1;
layout(constant_id = 3) const bool ALIGNED = false;

layout(push_constant) uniform Params {
    uint x_offset;
    uint outer;
    uint size;
    uint inner;
    uint chunk_size;
    uint chunks;
    float divisor;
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
    uint start;        // The line's first element.
    uint first, end;   // This invocation's positions on the axis, in steps of GR_WALK_STEP.
    uint width;        // Lines from this one to the end of the inner axis.
    uint result;       // The team's place in [outer, chunks, inner].
    bool present;      // Teams past the end still join in the barriers.
};
const uint GR_WALK_STEP = TEAM * QUAD_LENGTH;

Walk gr_begin_walk() {
    uint team = gr_workgroup() * (THREADS / TEAM) + gr_team(), quads = gr_ceil_div(p.inner, 4);
    uint line = team % quads * 4, chunk = team / quads % p.chunks, outer = team / quads / p.chunks;
    uint first = chunk * p.chunk_size;
    bool present = outer < p.outer;
    return Walk(outer * p.size * p.inner + line, first + gr_member() * QUAD_LENGTH,
                present ? min(first + p.chunk_size, p.size) : 0,
                p.inner - line, team / quads * p.inner + line, present);
}

uint gr_quad_index(Walk walk, uint position) { return walk.start + position * p.inner; }
uint gr_quad_count(Walk walk, uint position) { return QUAD_LENGTH == 4 ? walk.end - position : walk.width; }

// The quad at a position, with `filler` for any elements past the end.
vec4 gr_load(Walk walk, uint position, float filler) {
    uint count = gr_quad_count(walk, position);
    vec4 values = x_run(p.x_offset + gr_quad_index(walk, position), 1, count, ALIGNED);
    return ALIGNED ? values : mix(vec4(filler), values, lessThan(GR_LANES, uvec4(count)));
}

shared vec4 team_values[THREADS];

// Declares a function that combines a team's quads, and gives each member the result for each line.
#define GR_TEAM_REDUCTION(name, combine)                                              \
    vec4 name(vec4 values) {                                                          \
        if (QUAD_LENGTH == 4) {                                                       \
            values = combine(values, values.zwxy);                                    \
            values = combine(values, values.yxwz).xxxx;                               \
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
        return team_values[own - gr_member() * TEAMMATE_STEP];                        \
    }
