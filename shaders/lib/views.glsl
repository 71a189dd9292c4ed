// Strided views of one shape, which `_ops/view_arguments.py` describes. The output is view 0.
// Define GR_VIEWS as their number, and GR_MORE_PARAMS as any other push constants.
// Defining MAX_RANK makes room in those for more axes, or for fewer.
// GR_CONFINE(view, axis, coordinates) may change the coordinates on any axis but the slowest.

// How a view's next four elements lie in memory. Input i has X<i>_ACCESS, whose id is 6 + i.
const uint ADJACENT = 0, REPEATED = 1, SCATTERED = 2;
#ifndef MAX_RANK
#define MAX_RANK 5
#endif

layout(constant_id = 2) const uint RANK = 1;
layout(constant_id = 5) const uint Y_ACCESS = ADJACENT;

// Axes run from the fastest to the slowest, whose size is not needed.
layout(push_constant) uniform Params {
    uint count;
    uint sizes[MAX_RANK - 1];
    uint offsets[GR_VIEWS];
    int strides[GR_VIEWS * MAX_RANK];
#ifdef GR_MORE_PARAMS
    GR_MORE_PARAMS
#endif
} p;

uvec4 gr_locate(uint view, uvec4 elements) {
    uvec4 at = uvec4(p.offsets[view]);
    [[unroll]] for (uint axis = 0; axis + 1 < RANK; axis++) {
        uvec4 coordinates = elements % p.sizes[axis];
#ifdef GR_CONFINE
        GR_CONFINE(view, axis, coordinates);
#endif
        at += coordinates * uint(p.strides[view * MAX_RANK + axis]);
        elements /= p.sizes[axis];
    }
    return at + elements * uint(p.strides[view * MAX_RANK + RANK - 1]);
}
