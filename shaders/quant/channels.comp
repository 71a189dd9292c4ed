#version 450
// Makes the table of lib/channels.glsl, a workgroup for each four channels. The input's zero point
// goes into the bias, as sum((x - zero_point) * w) is sum(x * w) - zero_point * sum(w).
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/integer.glsl"
layout(binding = 0) writeonly buffer Table { uvec4 table[]; };
GR_INPUT(1, bias, INT64)
GR_INPUT(2, scales, INT)
layout(binding = 3) restrict readonly buffer Weights { int weights[]; };

layout(constant_id = 2) const int WEIGHT_BITS = 8;

// A view is an offset, a stride for the batch, and one for the channel.
layout(push_constant) uniform Params {
    ivec3 bias_view;
    uint batches;
    ivec3 multiplier_view;
    uint channels;
    ivec3 weight_view;  // In words.
    uint weight_words;  // Of each channel.
    int shift_offset;   // From its multiplier.
    int zero_point;
} p;

shared int totals[4];

uvec4 places(ivec3 view, uint batch, uvec4 channels) {
    return uvec4(view.x + view.y * int(batch) + view.z * ivec4(channels));
}

int field_sum(int word) {
    int sum = 0;
    [[unroll]] for (int at = 0; at < 32; at += WEIGHT_BITS) sum += bitfieldExtract(word, at, WEIGHT_BITS);
    return sum;
}

void main() {
    uint quads = gr_ceil_div(p.channels, 4), batch = gr_workgroup() / quads, own = gl_LocalInvocationID.x;
    if (batch >= p.batches) return;
    uvec4 channels = min(gr_workgroup() % quads * 4 + GR_LANES, p.channels - 1);

    if (own < 4) totals[own] = 0;
    barrier();
    uint lane = own / (THREADS / 4), first = places(p.weight_view, batch, channels)[lane];
    int sum = 0;
    for (uint at = own % (THREADS / 4); at < p.weight_words; at += THREADS / 4) {
        sum += field_sum(weights[first + at]);
    }
    atomicAdd(totals[lane], sum);
    barrier();
    if (own > 0) return;

    ivec4 high, low;
    imulExtended(ivec4(totals[0], totals[1], totals[2], totals[3]), ivec4(p.zero_point), high, low);
    Longs folded = gr_sub(bias_gather(places(p.bias_view, batch, channels)), Longs(uvec4(low), uvec4(high)));
    uvec4 multipliers = places(p.multiplier_view, batch, channels);
    uint row = 4 * gr_workgroup();
    table[row] = folded.low;
    table[row + 1] = folded.high;
    table[row + 2] = scales_gather(multipliers);
    table[row + 3] = scales_gather(multipliers + uint(p.shift_offset));
}
