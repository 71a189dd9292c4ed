#version 450
// Lays the rows of up to four views end to end in y. Every row is a run of aligned quads.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
GR_OUTPUT(0, y, INT)
{% for part in range(4) %}
GR_INPUT(${part + 1}, x${part}, INT)
{% endfor %}

// Rows lie along three axes, from the fastest to the slowest.
layout(push_constant) uniform Params {
    uvec4 ends;      // Of each part, within a joined row. A spare part ends where the last does.
    ivec4 views[4];  // The strides of a part's rows, and its offset.
    uvec3 sizes;
    uint y_pitch, y_offset;
} p;

void main() {
    uint quads = p.ends.w / 4, row = gr_invocation() / quads, column = gr_invocation() % quads * 4;
    uvec4 at = uvec4(row % p.sizes.x, row / p.sizes.x % p.sizes.y, row / p.sizes.x / p.sizes.y, 1);
    if (at.z >= p.sizes.z) return;

    uvec4 starts = uvec4(0, p.ends.xyz), values;
{% for part in range(4) %}
    if (column >= starts[${part}] && column < p.ends[${part}]) {
        uvec4 steps = at * uvec4(p.views[${part}]);
        values = x${part}_quad(steps.x + steps.y + steps.z + steps.w + column - starts[${part}]);
    }
{% endfor %}
    y_quad(p.y_offset + row * p.y_pitch + column, values);
}
