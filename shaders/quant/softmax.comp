#version 450
// TFLite's softmax of int8 or int16, bit for bit. A team takes each row, and reads it three times.
// Its sum has 64 bits, so that a row may be longer than TFLite's 32 allow.
#include "lib/buffers.glsl"
#include "lib/grid.glsl"
#include "lib/requantize.glsl"
GR_OUTPUT(0, y, INT)
GR_INPUT(1, x, INT64)
GR_INPUT(2, table, INT)
#define VALUES Longs
#include "lib/axis.glsl"

GR_TEAM_REDUCTION(team_peak, gr_vmax)
GR_TEAM_REDUCTION(team_sum, gr_add)

// For each type of input:
//   exponential(distances)   of the elements, by how far they lie below the peak
//   term(exponentials)       what they add to the sum
//   reciprocal(leading)      of the sum, from its 32 leading bits
//   share(exponentials, reciprocal, top)   the result, where `top` is the sum's highest bit
#ifdef INT8

// The table has 256 exponentials, in steps of 2^-31. The sum counts steps of 2^-19.
ivec4 exponential(ivec4 distances) { return ivec4(table_gather(uvec4(distances))); }
uvec4 term(ivec4 exponentials) { return (uvec4(exponentials) + 2048u) >> 12; }

int product(int a, int b) { return gr_double32(ivec4(a), ivec4(b), ivec4(0)).x; }

// Three of Newton's steps from 48/17 - 32/17 d, in steps of 2^-29.
int reciprocal(uint leading) {
    int d = int(leading >> 1), y = 1515870810 + product(d, -1010580540);
    [[unroll]] for (int i = 0; i < 3; i++) y += 4 * product(y, (1 << 29) - product(d, y));
    return int(min(2u * uint(y), 0x7fffffffu));
}

ivec4 share(ivec4 exponentials, int reciprocal, int top) {
    const int ONE = 1 << y_BITS;
    int shift = top + 12 - int(y_BITS);
    ivec4 steps = shift < 32 ? gr_double32(exponentials, ivec4(reciprocal), ivec4(-shift)) : ivec4(0);
    return min(steps, ONE - 1) - ONE / 2;
}

#elif defined(INT16)

// The table has 513 samples of exp on [-10, 0] and of 1 / x on [1, 2], in steps of 2^-15, and then
// the multiplier and shift that make a distance of 10 into 65,535.
const uint EXPONENTIALS = 0, RECIPROCALS = 513, FACTOR = 1026;

ivec4 interpolated(uint samples, ivec4 at) {
    at = clamp(at, 0, 65535);
    uvec4 j = samples + uvec4(at >> 7);
    ivec4 below = ivec4(table_gather(j)), above = ivec4(table_gather(j + 1));
    return below + (((above - below) * (at & 127) + 64) >> 7);
}

ivec4 exponential(ivec4 distances) {
    ivec4 multiplier = ivec4(table_words[FACTOR]), shift = ivec4(table_words[FACTOR + 1]);
    return interpolated(EXPONENTIALS, gr_double32(-distances, multiplier, shift) + 65535);
}
uvec4 term(ivec4 exponentials) { return uvec4(exponentials); }

int reciprocal(uint leading) {
    return interpolated(RECIPROCALS, ivec4(((leading >> 1) + 8192u) >> 14) - 65536).x;
}

ivec4 share(ivec4 exponentials, int reciprocal, int top) {
    return top < 32 ? min((exponentials * reciprocal + (1 << (top - 1))) >> top, 32767) : ivec4(0);
}

#endif

#define FOR_EACH_STEP(walk, i)                                                                    \
    for (uint first = 0; gr_has_step(walk, first); first += BURST)                                \
        [[unroll]] for (uint i = 0; i < BURST; i++)

// Lanes that hold no element read another row's, which may lie above this one's peak.
ivec4 exponentials_of(Step step, ivec4 peak) { return exponential(max(peak - ivec4(gr_load(step).low), 0)); }

void main() {
    Walk walk = gr_begin_walk();
    ivec4 peak = ivec4(-32768);
    FOR_EACH_STEP(walk, i) {
        Step step = gr_step(walk, first, i);
        peak = max(peak, ivec4(gr_filled(step, gr_load(step), gr_widen(uvec4(peak), true)).low));
    }
    peak = ivec4(team_peak(gr_widen(uvec4(peak), true)).low);

    Longs sums = INT64_ZERO;
    FOR_EACH_STEP(walk, i) {
        Step step = gr_step(walk, first, i);
        Longs terms = gr_widen(term(exponentials_of(step, peak)), false);
        sums = gr_add(sums, gr_filled(step, terms, INT64_ZERO));
    }
    sums = team_sum(sums);
    uint low = sums.low.x, high = sums.high.x;
    int top = high > 0 ? 32 + findMSB(high) : findMSB(low | 1u);
    int factor = reciprocal(top < 32 ? low << (31 - top) : high << (63 - top) | low >> (top - 31));

    FOR_EACH_STEP(walk, i) {
        Step step = gr_step(walk, first, i);
        uvec4 shares = uvec4(share(exponentials_of(step, peak), factor, top));
        if (step.count > 0) y_run(step.index, step.count, step.aligned, shares);
    }
}
