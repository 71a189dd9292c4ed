// Work along the rows of cooperative matrices, for SUBGROUPS subgroups. Which invocation holds which
// element is unspecified, so it is learned by loading a fragment whose elements are their own numbers.
#include "matrices.glsl"

const uint LANES = THREADS / SUBGROUPS, ROW_QUADS = FRAGMENT_N / 4, QUADS = FRAGMENT_M * ROW_QUADS;
// The fewest columns that are both whole Sums and whole Lefts.
const uint SPAN = FRAGMENT_N > FRAGMENT_K ? FRAGMENT_N : FRAGMENT_K;
const uint SPILL_PITCH = ROW_QUADS + 1, SPAN_PITCH = SPAN + 8;
shared vec4 numbering[QUADS];
shared uvec2 half_numbering[QUADS];
shared vec4 spills[SUBGROUPS * FRAGMENT_M * SPILL_PITCH];
shared float16_t spans[SUBGROUPS * FRAGMENT_M * SPAN_PITCH];

// Loops over the elements of a Sums that this invocation holds, and over its share of some items.
#define GR_EACH_ELEMENT(e) [[unroll]] for (int e = 0; e < any_sums.length(); e++)
#define GR_SHARE_OF(item, count)                                                                     \
    [[unroll]] for (uint turn = 0, item = gl_SubgroupInvocationID; turn * LANES < count; turn++, item += LANES) \
        if (count % LANES == 0 || item < count)
Sums any_sums;

// A CPU runs a subgroup as one vector, and takes a subgroup's barrier for the whole workgroup's.
layout(constant_id = 29) const bool LOCKSTEP = false;
void gr_meet() {
    if (LOCKSTEP) subgroupMemoryBarrierShared();
    else subgroupBarrier();
}

Sums gr_numbering() {
    Sums numbers;
    coopMatLoad(numbers, numbering, 0, ROW_QUADS, gl_CooperativeMatrixLayoutRowMajor);
    return numbers;
}

// The column and row of an element.
uvec2 gr_place(float number) { return uvec2(uint(number) % FRAGMENT_N, uint(number) / FRAGMENT_N); }

uint gr_spill_row(uint row) { return (gl_SubgroupID * FRAGMENT_M + row) * SPILL_PITCH; }

// Shares a fragment with the subgroup, which then reads it by quads, numbered row by row.
void gr_spill(Sums values) {
    gr_meet();
    coopMatStore(values, spills, gr_spill_row(0), SPILL_PITCH, gl_CooperativeMatrixLayoutRowMajor);
    gr_meet();
}

vec4 gr_spilled(uint quad) { return spills[gr_spill_row(quad / ROW_QUADS) + quad % ROW_QUADS]; }

// Each element becomes the largest of its row.
Sums gr_row_maxima(Sums values) {
    gr_spill(values);
    GR_SHARE_OF(row, FRAGMENT_M) {
        uint first = gr_spill_row(row);
        vec4 top = spills[first];
        [[unroll]] for (uint i = 1; i < ROW_QUADS; i++) top = max(top, spills[first + i]);
        top = vec4(max(max(top.x, top.y), max(top.z, top.w)));
        [[unroll]] for (uint i = 0; i < ROW_QUADS; i++) spills[first + i] = top;
    }
    gr_meet();
    coopMatLoad(values, spills, gr_spill_row(0), SPILL_PITCH, gl_CooperativeMatrixLayoutRowMajor);
    return values;
}

// Sums become Lefts by way of a span in memory: put all of its fragments, wait, and take them.
void gr_put(Sums values, Sums numbers, uint fragment) {
    GR_EACH_ELEMENT(e) {
        uvec2 at = gr_place(numbers[e]) + uvec2(fragment * FRAGMENT_N, gl_SubgroupID * FRAGMENT_M);
        spans[at.y * SPAN_PITCH + at.x] = float16_t(values[e]);
    }
}

Left gr_taken(uint fragment) {
    Left values;
    uint first = gl_SubgroupID * FRAGMENT_M * SPAN_PITCH + fragment * FRAGMENT_K;
    coopMatLoad(values, spans, first, SPAN_PITCH, gl_CooperativeMatrixLayoutRowMajor);
    return values;
}

// The whole workgroup calls this first, and then waits at a barrier.
void gr_write_numberings() {
    [[unroll]] for (uint first = 0; first < QUADS; first += THREADS) {
        uint quad = first + gl_LocalInvocationID.x;
        vec4 numbers = vec4(4 * quad + GR_LANES);
        if (quad >= QUADS) continue;
        numbering[quad] = numbers;
        half_numbering[quad] = FP16_encode(numbers);
    }
}

// Whether Sums and Lefts of one shape are dealt out alike, so that registers can be copied.
bool gr_are_alike() {
    Left left;
    if (left.length() != any_sums.length()) return false;
    coopMatLoad(left, half_numbering, 0, ROW_QUADS, gl_CooperativeMatrixLayoutRowMajor);
    Sums numbers = gr_numbering();
    bool alike = true;
    GR_EACH_ELEMENT(e) alike = alike && float(left[e]) == numbers[e];
    return subgroupAll(alike);
}
