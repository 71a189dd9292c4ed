#version 450
// Fills a dense buffer in any blocked layout from any other, and its padding with zeros.
//
// A map from one mixed-radix number to another is a sum of terms `factor * (x / divisor)`, since a
// digit is the difference of two such terms. Two layouts can have more terms than push constants
// hold, so the sums are a table, which `_ops/reordering.py` writes:
//   the sum from an output position to the address in x, over the axes that need no more
//   for each other axis, the sums from the position to its index, and from that to the address
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/values.glsl"

// Whether every divisor of a position is a multiple of 4, so that a quad has one quotient.
layout(constant_id = 2) const bool ALIGNED = false;
GR_OUTPUT(0, y, ${type})
GR_INPUT(1, x, ${type})
// A sum is a row (terms, factor of x itself, bound), then rows (multiplier, shift, factor).
layout(binding = 2) restrict readonly buffer Table { uvec4 rows[]; };

layout(push_constant) uniform Params {
    uint count, x_offset, axes;
} p;

// Exact for every 32-bit x (Granlund and Montgomery, 1994).
uvec4 divide(uvec4 x, uint multiplier, uint shift) {
    uvec4 high, low;
    umulExtended(x, uvec4(multiplier), high, low);
    return (high + ((x - high) >> 1)) >> shift;
}

uvec4 next_sum(inout uint row, uvec4 x, bool one_quotient) {
    uvec4 head = rows[row++], sum = head.y * x;
    for (uint end = row + head.x; row < end; row++) {
        uvec4 term = rows[row];
        sum += term.z * divide(one_quotient ? x.xxxx : x, term.x, term.y);
    }
    return sum;
}

void main() {
    uint quad = gr_invocation();
    if (quad > (p.count - 1) / 4) return;
    uint first = 4 * quad, count = ALIGNED ? 4 : min(p.count - first, 4), row = 0;
    uvec4 positions = first + min(GR_LANES, count - 1);

    uvec4 at = next_sum(row, positions, ALIGNED);
    bvec4 inside = bvec4(true);
    for (uint axis = 0; axis < p.axes; axis++) {
        uint size = rows[row].z;
        uvec4 index = next_sum(row, positions, ALIGNED);
        inside = mix(bvec4(false), inside, lessThan(index, uvec4(size)));
        at += next_sum(row, index, false);
    }
    ${type}_VALUES values = x_gather(p.x_offset + mix(uvec4(0), at, inside));
    y_run(first, count, count == 4, gr_select(inside, values, ${type}_ZERO));
}
