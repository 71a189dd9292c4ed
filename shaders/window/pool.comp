#version 450
// The VMAX or MEAN of a window over up to three axes. ARGMAX is given the maxima, and finds the flat
// index of the first of each, or of the last NaN. ADAPTIVE windows divide the input evenly among
// the outputs. A large window comes in parts, each with an invocation and a result of its own.
// A MEAN of integers is rounded to the nearest, and at a tie away from zero.
#ifdef ADAPTIVE
#define GR_PARAMS uint parts[3]; uint steps[3][3];
#else
#define GR_PARAMS uint parts[3]; int stride[3], reach[3], before[3], after[3]; float divisor;
#endif
#include "lib/sites.glsl"
{% set result = "INT" if op == "ARGMAX" else type %}

{% for axis in "XYZ" %}
layout(constant_id = ${10 + loop.index0}) const int TAPS_${axis} = 1;  // Of one part.
layout(constant_id = ${13 + loop.index0}) const int DILATION_${axis} = 1;
{% endfor %}
layout(constant_id = 16) const bool COUNTS_PADDING = false;
GR_SITE_OUTPUT(${result})
GR_SITE_INPUT(${type})

#if defined(VMAX) && (defined(FP32) || defined(FP16))
// `max` may drop a NaN. A sum of magnitudes keeps it, for a third of the cost of a test at each tap.
#define SEEKS_NAN
#define NOTHING ${type}_LOWEST
#define COMBINE max
#define TAP(values, index) values
#elif defined(VMAX)
#define NOTHING ${type}_LOWEST
#define COMBINE gr_vmax
#define TAP(values, index) values
#elif defined(MEAN)
#define NOTHING ${type}_ZERO
#define COMBINE gr_add
#define TAP(values, index) values
#else
GR_INPUT(2, maxima, ${type})
#define NOTHING uvec4(-1)
#define COMBINE(a, b) gr_select(last_wins, uvec4(max(ivec4(a), ivec4(b))), min(a, b))
#define TAP(values, index) gr_select(IS_WANTED(values), uvec4(index), NOTHING)
#define IS_WANTED(values) mix(EQUAL(values, wanted), IS_NAN(values), last_wins)
// Floats are compared as `max` took them, which may be with denormals flushed.
#define EQUAL ${"gr_equal" if "INT" in type else "equal"}
#define IS_NAN(values) ${"bvec4(false)" if "INT" in type else "gr_is_nan(values)"}
#endif

// A window along one axis.
struct Span {
    ivec4 start, end;  // Of this part's first tap, and of the window within the input.
    vec4 counted;      // The taps that an average divides by.
};

bvec4 covers(Span span, ivec4 at) { return lessThan(uvec4(at), uvec4(span.end)); }

Span span(uint k, int taps, int dilation, uint part) {
    if (gr_axis(k) == ABSENT) return Span(ivec4(0), ivec4(1), vec4(1));
    int size = gr_x_size(k);
#ifdef ADAPTIVE
    ivec4 start = ivec4(gr_scaled(gr_site(k), p.steps[k]).high);
    ivec4 end = size - ivec4(gr_scaled(gr_y_size(k) - 1 - gr_site(k), p.steps[k]).high);
    ivec4 counted = end - start;
#else
    ivec4 start = gr_site(k) * p.stride[k] - p.before[k], end = start + p.reach[k] + 1;
    ivec4 skipped = COUNTS_PADDING ? ivec4(0) : max(-start, 0);
    ivec4 room = min(end, COUNTS_PADDING ? size + p.after[k] : size) - start;
    ivec4 counted = (max(room, skipped) + dilation - 1) / dilation - (skipped + dilation - 1) / dilation;
#endif
    return Span(start + int(part % p.parts[k]) * taps * dilation, clamp(end, 0, size), vec4(counted));
}

uvec4 averaged(uvec4 total, vec4 count) {
    uvec4 size = (uvec4(abs(ivec4(total))) + uvec4(count) / 2) / uvec4(count);
    return size * sign(ivec4(total));
}

vec4 averaged(vec4 total, vec4 count) { return gr_div(total, count); }

void main() {
    if (!gr_locate(p.parts[0] * p.parts[1] * p.parts[2])) return;
    Span x = span(0, TAPS_X, DILATION_X, gr_part);
    Span y = span(1, TAPS_Y, DILATION_Y, gr_part / p.parts[0]);
    Span z = span(2, TAPS_Z, DILATION_Z, gr_part / p.parts[0] / p.parts[1]);
#ifdef ARGMAX
    ${type}_VALUES wanted = maxima_run(gr_first, 1, gr_count, gr_count == 4);
    bvec4 last_wins = IS_NAN(wanted);
#endif

    // Padding is read at the edge and then dropped, so that no load waits for a branch.
    ${result}_VALUES volume = NOTHING;
    vec4 magnitudes = vec4(0);
    for (int k = 0; k < TAPS_Z; k++) {
        ivec4 layer = z.start + k * DILATION_Z, z_at = gr_fold(EDGE, layer, gr_x_size(2));
        ${result}_VALUES plane = NOTHING;
        for (int j = 0; j < TAPS_Y; j++) {
            ivec4 row = y.start + j * DILATION_Y, y_at = gr_fold(EDGE, row, gr_x_size(1));
            ${result}_VALUES line = NOTHING;  // Short sums keep rounding errors small.
            bvec4 in_row = gr_and(covers(z, layer), covers(y, row));
            for (int i = 0; i < TAPS_X; i++) {
                ivec4 column = x.start + i * DILATION_X;
                ${type}_VALUES values = x_read(gr_fold(EDGE, column, gr_x_size(0)), y_at, z_at);
                ${result}_VALUES tap = TAP(values, (layer * gr_x_size(1) + row) * gr_x_size(0) + column);
                tap = gr_select(gr_and(in_row, covers(x, column)), tap, NOTHING);
                line = COMBINE(line, tap);
#ifdef SEEKS_NAN
                magnitudes += abs(tap);
#endif
            }
            plane = COMBINE(plane, line);
        }
        volume = COMBINE(volume, plane);
    }
#ifdef SEEKS_NAN
    volume = gr_keep_nan(volume, magnitudes);
#endif
#if defined(MEAN) && defined(ADAPTIVE)
    volume = averaged(volume, x.counted * y.counted * z.counted);
#elif defined(MEAN)
    volume = averaged(volume, p.divisor != 0 ? vec4(p.divisor) : x.counted * y.counted * z.counted);
#endif
    y_write(volume);
}
