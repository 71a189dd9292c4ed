#version 450
// Softmax along one axis of an image. A line is the texels along that axis, and `split` invocations
// share it. Along C all their lanes make one sum; along the other axes each lane has its own.
#include "lib/grid.glsl"
#include "lib/feature_map.glsl"
#include "lib/math.glsl"

// In the order of gr_position.
const uint ALONG = ${("AXIS_W", "AXIS_H", "AXIS_N", "AXIS_C").index(axis)};
layout(constant_id = 2) const bool LOG = false;

layout(push_constant) uniform Params {
    uvec4 sizes;
    FeatureMap y, x;
    uint lines, split;  // A power of two, as THREADS is.
} p;

GR_MAP_OUTPUT(0, y, ${precision}, p.y)
GR_MAP_INPUT(1, x, ${precision}, p.x)

shared vec4 partials[THREADS];

vec4 combine(vec4 a, vec4 b, bool sum) { return sum ? a + b : max(a, b); }

// Over the invocations that share a line, which are `apart` from each other.
vec4 over_line(vec4 value, uint part, uint apart, bool sum) {
#ifdef AXIS_C
    value = combine(value, value.zwxy, sum);
    value = combine(value, value.yxwz, sum);
#endif
    uint self = gl_LocalInvocationID.x;
    partials[self] = value;
    barrier();
    for (uint reach = p.split / 2; reach > 0; reach /= 2) {
        if (part < reach) partials[self] = combine(partials[self], partials[self + reach * apart], sum);
        barrier();
    }
    value = partials[self - part * apart];
    barrier();  // The next call writes the same memory.
    return value;
}

vec4 logits(uvec4 at) {
    return mix(x_load(at.x, at.y, at.z, at.w), vec4(-GR_INF), gr_is_spare(at.w, p.x.channels));
}

void main() {
    // Neighbouring invocations read neighbouring texels.
    uint self = gl_LocalInvocationID.x, together = THREADS / p.split;
#ifdef AXIS_W
    uint part = self % p.split, apart = 1, line = gr_workgroup() * together + self / p.split;
#else
    uint part = self / together, apart = together, line = gr_workgroup() * together + self % together;
#endif
    uvec4 others = p.sizes;
    others[ALONG] = 1;
    uvec4 at = gr_position(line, others.x, others.y, others.w);
    uint end = line < p.lines ? p.sizes[ALONG] : 0;

    // Whatever max() makes of a NaN, its weight is NaN, and so is the sum.
    vec4 peak = vec4(-GR_INF), total = vec4(0);
    for (at[ALONG] = part; at[ALONG] < end; at[ALONG] += p.split) peak = max(peak, logits(at));
    peak = over_line(peak, part, apart, false);
    for (at[ALONG] = part; at[ALONG] < end; at[ALONG] += p.split) total += gr_exp(logits(at) - peak);
    total = over_line(total, part, apart, true);
    for (at[ALONG] = part; at[ALONG] < end; at[ALONG] += p.split) {
        precise vec4 centred = logits(at) - peak, logarithm = centred - gr_log(total);
        y_store(at.x, at.y, at.z, at.w, LOG ? logarithm : gr_div(gr_exp(centred), total));
    }
}
