#version 450
// Cuts each region of an image into bins, one for each output. A bin gives the MEAN of bilinear
// samples, or the PEAK of their weighted corners, or the VMAX of the pixels that it touches.
#define GR_PARAMS float scale, shift, least; uint samples;
#include "lib/sites.glsl"
#include "lib/math/quotient.glsl"

layout(constant_id = 10) const uint AXIS_BATCH = ABSENT;
GR_SITE_OUTPUT(${type})
GR_SITE_INPUT(${type})
GR_INPUT(2, boxes, FP32)
GR_INPUT(3, images, INT)

#ifdef MEAN
#define NOTHING FP32_ZERO
#define COMBINE gr_add
#elif defined(PEAK) || defined(VMAX)
#define NOTHING FP32_LOWEST
#define COMBINE gr_vmax
#endif

// The taps of a bin along one axis, of which those before `first` and from `end` on miss the image.
struct Span {
    ivec4 first, end;
    vec4 start, step, taps;
};

// Whatever the box holds, this is finite, and an integer can take it.
vec4 edge(uint k) {
    const float FAR = 1 << 28;
    precise vec4 at = boxes_gather(4 * gr_coordinates[AXIS_BATCH] + k) * p.scale;
    return clamp(gr_select(gr_is_nan(at), vec4(-FAR), at), -FAR, FAR);
}

#ifdef VMAX
vec4 nearest(vec4 at) { return trunc(at) + trunc(2 * (at - trunc(at))); }  // Ties go away from 0.

Span span(uint k) {
    vec4 low = nearest(edge(k)), size = max(nearest(edge(k + 2)) - low + 1, 1);
    vec4 bin = gr_rounded_div(size, vec4(gr_y_size(k)));
    precise vec4 from = vec4(gr_site(k)) * bin, to = vec4(gr_site(k) + 1) * bin;
    ivec4 first = ivec4(floor(from) + low), end = ivec4(ceil(to) + low);
    return Span(max(first, 0), min(end, gr_x_size(k)), vec4(0), vec4(1), vec4(0));
}

vec4 tap(Span x, Span y, ivec4 i, ivec4 j) {
    return x_read(gr_fold(EDGE, i, gr_x_size(0)), gr_fold(EDGE, j, gr_x_size(1)), ivec4(0));
}
#else
Span span(uint k) {
    precise vec4 low = edge(k) - p.shift, size = edge(k + 2) - p.shift - low;
    vec4 bin = gr_rounded_div(max(size, p.least), vec4(gr_y_size(k)));
    vec4 taps = p.samples > 0 ? vec4(p.samples) : max(ceil(bin), 0);
    precise vec4 start = low + vec4(gr_site(k)) * bin, step = gr_rounded_div(bin, max(taps, 1));
    // A box may be far larger than the image. Its samples are then over half a pixel apart.
    bvec4 is_sparse = greaterThan(step, vec4(0.5));
    vec4 first = gr_select(is_sparse, (-1 - start) / step - 1, vec4(0));
    vec4 end = gr_select(is_sparse, (gr_x_size(k) - start) / step + 2, taps);
    return Span(ivec4(clamp(first, vec4(0), taps)), ivec4(clamp(end, vec4(0), taps)), start, step, taps);
}

// A sample within a pixel of the image's edge moves onto it.
bvec4 place(uint k, Span along, ivec4 index, out ivec4 before, out ivec4 after, out vec4 fraction) {
    precise vec4 at = along.start + (vec4(index) + 0.5) * along.step;
    vec4 inside = clamp(at, 0, gr_x_size(k) - 1);
    before = gr_fold(EDGE, ivec4(inside), gr_x_size(k));
    after = gr_fold(EDGE, before + 1, gr_x_size(k));
    fraction = inside - floor(inside);
    return equal(at, clamp(at, -1, gr_x_size(k)));
}

vec4 tap(Span x, Span y, ivec4 i, ivec4 j) {
    ivec4 left, right, top, bottom, z = ivec4(0);
    vec4 u, v;
    bvec4 hits = gr_and(place(0, x, i, left, right, u), place(1, y, j, top, bottom, v));
    vec4 upper = COMBINE((1 - v) * (1 - u) * x_read(left, top, z), (1 - v) * u * x_read(right, top, z));
    vec4 lower = COMBINE(v * (1 - u) * x_read(left, bottom, z), v * u * x_read(right, bottom, z));
    return gr_select(hits, COMBINE(upper, lower), vec4(0));
}
#endif

void main() {
    if (!gr_locate(1)) return;
    uvec4 region = gr_coordinates[AXIS_BATCH];
    gr_x_origin += (images_gather(region) - region) * uint(p.x_strides[AXIS_BATCH % MAX_RANK]);
    Span x = span(0), y = span(1);

    vec4 plane = NOTHING;
    for (ivec4 j = y.first; any(lessThan(j, y.end)); j++) {
        vec4 line = NOTHING;  // Short sums keep rounding errors small.
        for (ivec4 i = x.first; any(lessThan(i, x.end)); i++) {
            line = gr_select(lessThan(i, x.end), COMBINE(line, tap(x, y, i, j)), line);
        }
        plane = gr_select(lessThan(j, y.end), COMBINE(plane, line), plane);
    }
#ifdef MEAN
    y_write(gr_div(plane, max(x.taps * y.taps, 1)));
#else
    // Samples that miss the image count as 0, and so does a bin without a tap.
    vec4 made = vec4(max(x.end - x.first, 0)) * vec4(max(y.end - y.first, 0));
    y_write(gr_select(lessThan(made, max(x.taps * y.taps, 1)), gr_vmax(plane, vec4(0)), plane));
#endif
}
