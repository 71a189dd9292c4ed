#version 450
// For each of x, how many elements of a sorted list come before it, by binary search.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/keys.glsl"
GR_OUTPUT(0, y, INT)
GR_INPUT(1, x, ${type})
GR_INPUT(2, list, ${type})

layout(push_constant) uniform Params {
    uint count;
    uint x_offset;
    uint list_offset;
    int list_stride;
    uint list_size;
    bool after_equals;
} p;

void main() {
    uint first = 4 * gr_invocation();
    if (first >= p.count) return;
    uint count = min(p.count - first, 4);
    bool aligned = count == 4 && p.x_offset % 4 == 0;
    ${type}_VALUES keys = gr_keys(x_run(p.x_offset + first, 1, count, aligned));
    uvec4 passed = uvec4(0);
    for (int bit = findMSB(p.list_size); bit >= 0; bit--) {
        uvec4 tried = min(passed + (1u << bit), p.list_size);
        ${type}_VALUES last = gr_keys(list_gather(p.list_offset + (tried - 1) * uint(p.list_stride)));
        passed = mix(passed, tried, p.after_equals ? not(gr_less(keys, last)) : gr_less(last, keys));
    }
    y_run(first, count, count == 4, passed);
}
