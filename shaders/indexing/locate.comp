#version 450
// Turns indices into offsets: base + index * stride, where an index that is out of range counts
// as 0. Each workgroup writes the first such index to faults, or else 0.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/values.glsl"

GR_OUTPUT(0, offsets, INT)
GR_INPUT(1, indices, INT64)
layout(binding = 2) writeonly buffer Faults { uvec2 faults[]; };

layout(push_constant) uniform Params {
    uint count;
    uint first_index;
    int index_step;
    uint size;
    uint wrap;  // What is added to a negative index.
    uint base;
    int stride;
} p;

const uint NONE = ~0u;
shared uint first_fault;

void main() {
    if (gr_workgroup() >= gr_ceil_div(p.count, 4 * THREADS)) return;
    if (gl_LocalInvocationID.x == 0) first_fault = NONE;
    barrier();

    uint first = 4 * gr_invocation(), step = uint(p.index_step);
    if (first < p.count) {
        uint count = min(p.count - first, 4);
        bool adjacent = count == 4 && step == 1 && p.first_index % 4 == 0;
        Longs given = indices_run(p.first_index + first * step, step, count, adjacent);
        Longs from_end = gr_add(given, gr_widen(uvec4(p.wrap), false));
        Longs index = gr_select(gr_less(given, INT64_ZERO), from_end, given);
        uvec4 limit = gr_select(gr_nonzero(index.high), INT_ZERO, uvec4(p.size));
        bvec4 wrong = greaterThanEqual(index.low, limit);
        uvec4 offsets = p.base + gr_select(wrong, INT_ZERO, index.low) * uint(p.stride);
        offsets_run(first, count, count == 4, offsets);
        uint lane = wrong.x ? 0 : wrong.y ? 1 : wrong.z ? 2 : 3;
        if (any(wrong)) atomicMin(first_fault, first + lane);
    }
    barrier();

    if (gl_LocalInvocationID.x != 0) return;
    Longs fault = INT64_ZERO;
    if (first_fault != NONE) fault = indices_gather(uvec4(p.first_index + first_fault * step));
    faults[gr_workgroup()] = uvec2(fault.low.x, fault.high.x);
}
