// Reads x between its elements, through a LINEAR or a CUBIC filter. Include it after GR_SITE_INPUT.
#ifndef GR_FILTERS
#define GR_FILTERS

layout(constant_id = 10) const int TAPS_X = 1;
layout(constant_id = 11) const int TAPS_Y = 1;
layout(constant_id = 12) const int TAPS_Z = 1;
layout(constant_id = 13) const float CUBIC_A = -0.75;

struct Filter {
    ivec4 whole;  // Its centre, with `fraction`.
    vec4 fraction;
    float sharpness;  // One over how much it is stretched.
};

// What a tap outside the input does.
struct Border {
    uint fold;
    bool ignored;
};

vec4 gr_weight(vec4 distance) {
#if defined(CUBIC)
    // In factors, so that it is exactly zero at whole distances.
    vec4 d = min(distance, 2), near = ((CUBIC_A + 2) * d - 1) * d - 1;
    return (d - 1) * mix(CUBIC_A * (d - 2) * (d - 2), near, lessThan(d, vec4(1)));
#elif defined(LINEAR)
    return max(1 - distance, 0);
#endif
}

// The weight and the place of one of an axis's taps.
vec4 gr_tap(uint k, Filter f, Border border, int tap, int taps, out ivec4 at) {
    int shift = tap - (taps - 1) / 2;
    at = gr_fold(border.fold, f.whole + shift, gr_x_size(k));
    if (taps == 1) return vec4(1);
    vec4 weight = gr_weight(abs(shift - f.fraction) * f.sharpness);
    return border.ignored ? gr_select(equal(at, f.whole + shift), weight, vec4(0)) : weight;
}

// A tap without weight takes no part, even if it is NaN or infinite.
vec4 gr_weighted(vec4 sum, vec4 weight, vec4 values) {
    return fma(weight, gr_select(equal(weight, vec4(0)), vec4(0), values), sum);
}

// The weighted sum of the taps, and the sum of their weights.
vec4 gr_filtered(Filter x, Filter y, Filter z, Border border, out vec4 total) {
    vec4 volume = vec4(0), x_total, y_total, z_total = vec4(0);
    ivec4 column, row, layer;
    for (int k = 0; k < TAPS_Z; k++) {
        vec4 plane = y_total = vec4(0), z_weight = gr_tap(2, z, border, k, TAPS_Z, layer);
        for (int j = 0; j < TAPS_Y; j++) {
            vec4 line = x_total = vec4(0), y_weight = gr_tap(1, y, border, j, TAPS_Y, row);
            for (int i = 0; i < TAPS_X; i++) {
                vec4 x_weight = gr_tap(0, x, border, i, TAPS_X, column);
                line = gr_weighted(line, x_weight, x_read(column, row, layer));
                x_total += x_weight;
            }
            plane = gr_weighted(plane, y_weight, line);
            y_total += y_weight;
        }
        volume = gr_weighted(volume, z_weight, plane);
        z_total += z_weight;
    }
    total = x_total * y_total * z_total;
    return volume;
}

#endif
