// Integer signs, quotients and powers as NumPy's, on words and on word pairs.
// Dividing by zero gives 0, and the lowest value divided by -1 wraps around to itself.
#ifndef GR_INTEGER_ARITHMETIC
#define GR_INTEGER_ARITHMETIC
#include "bitwise.glsl"

// Without signs.
void gr_divide_sizes(uvec4 a, uvec4 b, out uvec4 quotient, out uvec4 rest) {
    a = gr_select(gr_nonzero(b), a, INT_ZERO);
    quotient = a / max(b, 1u);
    rest = a - quotient * b;
}

void gr_divide_sizes(Longs a, Longs b, out Longs quotient, out Longs rest) {
    quotient = rest = INT64_ZERO;
    if (!any(gr_nonzero(a.high | b.high))) {
        gr_divide_sizes(a.low, b.low, quotient.low, rest.low);
        return;
    }
    // Long division: the dividend moves into `rest` a bit at a time, and the quotient in behind it.
    quotient = gr_select(gr_nonzero(b), a, INT64_ZERO);
    for (uint bit = 0; bit < 64; bit++) {
        rest = gr_add(rest, rest);
        rest.low |= quotient.high >> 31;
        bvec4 fits = mix(greaterThan(rest.high, b.high), greaterThanEqual(rest.low, b.low),
                         equal(rest.high, b.high));
        fits = gr_and(fits, gr_nonzero(b));
        rest = gr_select(fits, gr_sub(rest, b), rest);
        quotient = gr_add(quotient, quotient);
        quotient.low |= uvec4(fits);
    }
}

bvec4 gr_is_odd(uvec4 x) { return gr_nonzero(x & 1u); }
bvec4 gr_is_odd(Longs x) { return gr_is_odd(x.low); }

#define GR_SIGNED_ARITHMETIC(Values, ZERO, ONE)                                                   \
    bvec4 gr_is_negative(Values x) { return gr_less(x, ZERO); }                                   \
    Values gr_negated(bvec4 chosen, Values x) { return gr_select(chosen, gr_neg(x), x); }         \
    Values gr_abs(Values x) { return gr_negated(gr_is_negative(x), x); }                          \
    Values gr_sign(Values x) {                                                                    \
        return gr_negated(gr_is_negative(x), gr_select(gr_nonzero(x), ONE, ZERO));                \
    }                                                                                             \
    /* Rounds toward zero, and tells where rounding down would give one less. */                  \
    bvec4 gr_divide_truncating(Values a, Values b, out Values quotient, out Values rest) {        \
        bvec4 opposed = notEqual(gr_is_negative(a), gr_is_negative(b));                           \
        gr_divide_sizes(gr_abs(a), gr_abs(b), quotient, rest);                                    \
        quotient = gr_negated(opposed, quotient);                                                 \
        rest = gr_negated(gr_is_negative(a), rest);                                               \
        return gr_and(opposed, gr_nonzero(rest));                                                 \
    }                                                                                             \
    Values gr_fmod(Values a, Values b) {                                                          \
        Values quotient, rest;                                                                    \
        gr_divide_truncating(a, b, quotient, rest);                                               \
        return rest;                                                                              \
    }                                                                                             \
    Values gr_floor_div(Values a, Values b) {                                                     \
        Values quotient, rest;                                                                    \
        bvec4 over = gr_divide_truncating(a, b, quotient, rest);                                  \
        return gr_select(over, gr_sub(quotient, ONE), quotient);                                  \
    }                                                                                             \
    Values gr_remainder(Values a, Values b) {                                                     \
        Values quotient, rest;                                                                    \
        bvec4 over = gr_divide_truncating(a, b, quotient, rest);                                  \
        return gr_select(over, gr_add(rest, b), rest);                                            \
    }                                                                                             \
    /* A negative power is truncated, to 0 unless the base is 1 or -1. */                         \
    Values gr_pow(Values base, Values power) {                                                    \
        bvec4 vanishes = gr_and(gr_is_negative(power), not(gr_equal(gr_abs(base), ONE)));         \
        Values product = gr_select(vanishes, ZERO, ONE);                                          \
        power = gr_select(gr_is_negative(power), gr_and(power, ONE), power);                      \
        for (; any(gr_nonzero(power)); power = gr_shift_right(power, ONE)) {                      \
            product = gr_select(gr_is_odd(power), gr_mul(product, base), product);                \
            base = gr_mul(base, base);                                                            \
        }                                                                                         \
        return product;                                                                           \
    }

GR_SIGNED_ARITHMETIC(uvec4, INT_ZERO, INT_ONE)
GR_SIGNED_ARITHMETIC(Longs, INT64_ZERO, INT64_ONE)

#endif
