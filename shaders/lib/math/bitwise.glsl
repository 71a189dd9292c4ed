// Bitwise operations on words and on word pairs.
#ifndef GR_BITWISE
#define GR_BITWISE
#include "lib/values.glsl"

uvec4 gr_not(uvec4 x) { return ~x; }
uvec4 gr_and(uvec4 a, uvec4 b) { return a & b; }
uvec4 gr_or(uvec4 a, uvec4 b) { return a | b; }
uvec4 gr_xor(uvec4 a, uvec4 b) { return a ^ b; }
Longs gr_not(Longs x) { return Longs(~x.low, ~x.high); }
Longs gr_and(Longs a, Longs b) { return Longs(a.low & b.low, a.high & b.high); }
Longs gr_or(Longs a, Longs b) { return Longs(a.low | b.low, a.high | b.high); }
Longs gr_xor(Longs a, Longs b) { return Longs(a.low ^ b.low, a.high ^ b.high); }

// As in NumPy, a count that is negative, or the width or more, shifts every bit out.
uvec4 gr_shift_left(uvec4 x, uvec4 count) {
    return gr_select(lessThan(count, uvec4(32)), x << (count & 31u), INT_ZERO);
}

uvec4 gr_shift_in_zeros(uvec4 x, uvec4 count) {
    return gr_select(lessThan(count, uvec4(32)), x >> (count & 31u), INT_ZERO);
}

uvec4 gr_shift_right(uvec4 x, uvec4 count) {
    return SIGNED ? uvec4(ivec4(x) >> min(count, 31u)) : gr_shift_in_zeros(x, count);
}

// Of the terms that cross between the words, one has a negative count and so vanishes.
Longs gr_shift_left(Longs x, Longs count) {
    uvec4 n = gr_select(gr_nonzero(count.high), uvec4(64), count.low);
    uvec4 crossing = gr_shift_in_zeros(x.low, 32u - n) | gr_shift_left(x.low, n - 32u);
    return Longs(gr_shift_left(x.low, n), gr_shift_left(x.high, n) | crossing);
}

Longs gr_shift_right(Longs x, Longs count) {
    uvec4 n = gr_select(gr_nonzero(count.high), uvec4(64), count.low);
    uvec4 low = gr_shift_in_zeros(x.low, n) | gr_shift_left(x.high, 32u - n);
    low = gr_select(lessThan(n, uvec4(32)), low, gr_shift_right(x.high, n - 32u));
    return Longs(low, gr_shift_right(x.high, n));
}

#endif
