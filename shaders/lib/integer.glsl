// Integer arithmetic as NumPy's, on words and on word pairs. It wraps around.
#ifndef GR_INTEGER
#define GR_INTEGER
#include "types.glsl"

// Whether values have a sign. Unless a lowering sets it, it is that of the first input.
// An includer may make it a variable.
#ifndef SIGNED
layout(constant_id = 31) const bool SIGNED = false;
#endif

uvec4 gr_select(bvec4 chosen, uvec4 a, uvec4 b) { return mix(b, a, chosen); }
Longs gr_select(bvec4 chosen, Longs a, Longs b) {
    return Longs(mix(b.low, a.low, chosen), mix(b.high, a.high, chosen));
}

bvec4 gr_equal(uvec4 a, uvec4 b) { return equal(a, b); }
bvec4 gr_equal(Longs a, Longs b) { return equal((a.low ^ b.low) | (a.high ^ b.high), uvec4(0)); }

bvec4 gr_less(uvec4 a, uvec4 b) { return SIGNED ? lessThan(ivec4(a), ivec4(b)) : lessThan(a, b); }
bvec4 gr_less(Longs a, Longs b) {
    return mix(gr_less(a.high, b.high), lessThan(a.low, b.low), equal(a.high, b.high));
}

uvec4 gr_vmax(uvec4 a, uvec4 b) { return gr_select(gr_less(a, b), b, a); }
Longs gr_vmax(Longs a, Longs b) { return gr_select(gr_less(a, b), b, a); }
uvec4 gr_vmin(uvec4 a, uvec4 b) { return gr_select(gr_less(b, a), b, a); }
Longs gr_vmin(Longs a, Longs b) { return gr_select(gr_less(b, a), b, a); }

uvec4 gr_add(uvec4 a, uvec4 b) { return a + b; }
Longs gr_add(Longs a, Longs b) {
    uvec4 carry, low = uaddCarry(a.low, b.low, carry);
    return Longs(low, a.high + b.high + carry);
}

uvec4 gr_sub(uvec4 a, uvec4 b) { return a - b; }
Longs gr_sub(Longs a, Longs b) {
    uvec4 borrow, low = usubBorrow(a.low, b.low, borrow);
    return Longs(low, a.high - b.high - borrow);
}

uvec4 gr_neg(uvec4 x) { return -x; }
Longs gr_neg(Longs x) { return gr_sub(Longs(uvec4(0), uvec4(0)), x); }

uvec4 gr_mul(uvec4 a, uvec4 b) { return a * b; }
Longs gr_mul(Longs a, Longs b) {
    uvec4 high, low;
    umulExtended(a.low, b.low, high, low);
    return Longs(low, high + a.low * b.high + a.high * b.low);
}

#endif
