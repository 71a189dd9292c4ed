#version 450
// Extends up to three axes at both ends, with constants or by folding positions into the input.
// The constants are bits, by axis, side and word. X's fill the corners.
#define GR_PARAMS int before[3]; uint constants[3][2][2];
#include "lib/sites.glsl"

layout(constant_id = 10) const uint FOLD = EDGE;
layout(constant_id = 11) const bool CONSTANT = false;
GR_SITE_OUTPUT(${type})
GR_SITE_INPUT(${type})

${type}_VALUES constant(uint k, uint side) {
    Longs bits = Longs(uvec4(p.constants[k][side][0]), uvec4(p.constants[k][side][1]));
    return ${type}_${"from_longs(bits)" if "INT" in type else "from_bits(bits.low)"};
}

void main() {
    if (!gr_locate(1)) return;
    ivec4 at[3], inside[3];
    [[unroll]] for (uint k = 0; k < 3; k++) {
        at[k] = gr_axis(k) == ABSENT ? ivec4(0) : gr_site(k) - p.before[k];
        inside[k] = gr_fold(FOLD, at[k], gr_x_size(k));
    }
    ${type}_VALUES values = ${type}_ZERO;
    bool is_empty = gr_x_size(0) == 0 || gr_x_size(1) == 0 || gr_x_size(2) == 0;
    if (!is_empty) values = x_read(inside[0], inside[1], inside[2]);
    [[unroll]] for (int k = 2; CONSTANT && k >= 0; k--) {
        values = gr_select(lessThan(at[k], ivec4(0)), constant(k, 0), values);
        values = gr_select(greaterThanEqual(at[k], ivec4(gr_x_size(k))), constant(k, 1), values);
    }
    y_write(values);
}
