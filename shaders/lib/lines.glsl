// Walks the lines along the middle axis of an [outer, size, inner] view with any strides. A long
// line is cut into chunks, and a team of invocations takes each, STEPS quads a member at a time.
//   ALONG       a team takes one line, and a quad is four neighbours on it
//   otherwise   a team takes four lines, and a quad has one element of each
// The includer declares the input `x`, and defines X_VALUES as the type of its quads.

layout(constant_id = 2) const bool ALONG = true;
layout(constant_id = 3) const uint STEPS = 1;
const uint QUAD_LENGTH = ALONG ? 4 : 1;

layout(push_constant) uniform Params {
    uint x_offset;
    int x_strides[3];
    uint lines;  // outer * inner
    uint size;
    uint inner;
    uint team;  // A power of two.
    uint chunk_size;
    uint chunks;
} p;

struct Walk {
    uvec4 outer, inner;  // Of each lane's line.
    uvec4 starts;        // In x.
    uint width;          // How many of those lines exist. Teams with none still join in barriers.
    uint chunk;
    uint member;
    uint member_gap;     // From one member to the next, in the workgroup.
};

Walk gr_begin_walk() {
    // Neighbouring invocations read neighbouring addresses.
    uint id = gl_LocalInvocationID.x, teams = THREADS >> findLSB(p.team);
    uint member = ALONG ? id & (p.team - 1) : id >> findLSB(teams);
    uint team = gr_workgroup() * teams + (ALONG ? id >> findLSB(p.team) : id & (teams - 1));

    uint lines_each = 4 / QUAD_LENGTH, per_chunk = gr_ceil_div(p.lines, lines_each);
    uint chunk = team / per_chunk, line = team % per_chunk * lines_each;
    uint width = chunk < p.chunks ? min(p.lines - line, lines_each) : 0;
    uvec4 lines = ALONG ? uvec4(line) : min(line + GR_LANES, p.lines - 1);
    uvec4 outer = lines / p.inner, inner = lines - outer * p.inner;
    uvec4 starts = p.x_offset + outer * uint(p.x_strides[0]) + inner * uint(p.x_strides[2]);
    return Walk(outer, inner, starts, width, chunk, member, ALONG ? 1 : teams);
}

// Where a quad's elements are on their lines. Past the end, the last one repeats.
uvec4 gr_positions(uint first) { return min(ALONG ? first + GR_LANES : uvec4(first), p.size - 1); }

uvec4 gr_in_x(Walk walk, uvec4 positions) { return walk.starts + positions * uint(p.x_strides[1]); }

// Indices in a row-major [outer, size, inner].
uvec4 gr_in_dense(Walk walk, uint size, uvec4 positions) {
    return (walk.outer * size + positions) * p.inner + walk.inner;
}

bool gr_is_quad(uvec4 indices) { return indices == (indices.x & ~3u) + GR_LANES; }

// The quads at positions `first`, `first + gap` and so on. One branch covers them all, so that
// every load is issued before the first is waited for.
void gr_load(Walk walk, uint first, uint gap, out X_VALUES quads[STEPS]) {
    uvec4 at = gr_in_x(walk, gr_positions(first));
    uint jump = gap * uint(p.x_strides[1]);
    if (gr_is_quad(at) && jump % 4 == 0 && first + (STEPS - 1) * gap + QUAD_LENGTH <= p.size) {
        [[unroll]] for (uint i = 0; i < STEPS; i++) quads[i] = x_quad(at.x + i * jump);
    } else {
        [[unroll]] for (uint i = 0; i < STEPS; i++) {
            quads[i] = x_gather(gr_in_x(walk, gr_positions(first + i * gap)));
        }
    }
}
