// For kernels that make each output from inputs at other positions along up to three axes: X, Y
// and Z. An invocation makes four adjacent elements of a dense output, whichever axes they span,
// so positions come in fours. Where those are equal, as for the channels of one pixel, the driver
// computes one. An image is the five axes [N, H, C/4, W, 4], of which W is X and H is Y.
//
// Define GR_PARAMS as the template's own push constants first. With T written out,
//   GR_SITE_OUTPUT(T)   gives y_write(values)
//   GR_SITE_INPUT(T)    gives x_read(x, y, z), for positions inside the input
#ifndef GR_SITES
#define GR_SITES
#include "grid.glsl"
#include "images.glsl"
#include "values.glsl"

const uint MAX_RANK = 5, ABSENT = MAX_RANK;
layout(constant_id = 2) const uint RANK = 1;
layout(constant_id = 3) const uint AXIS_X = ABSENT;
layout(constant_id = 4) const uint AXIS_Y = ABSENT;
layout(constant_id = 5) const uint AXIS_Z = ABSENT;
layout(constant_id = 6) const bool IN_LINE = false;    // The four differ along the first axis only,
layout(constant_id = 7) const bool X_ALIGNED = false;  // and come from an aligned quad of x.
layout(constant_id = 8) const uint SPARE_LANES = 0;    // Of an image's last block of channels.
layout(constant_id = 9) const bool IN_PARTS = false;   // The output repeats, in whole quads.

// Axes run from the output's fastest to its slowest.
layout(push_constant) uniform Params {
    uint sizes[MAX_RANK];
    int x_strides[MAX_RANK];
    uint x_offset;
    int x_sizes[3];
    GR_PARAMS
} p;

// What gr_locate finds.
uvec4 gr_coordinates[MAX_RANK + 1];
uvec4 gr_x_origin;
uint gr_first, gr_count, gr_part;

bool gr_locate(uint parts) {
    uint size = p.sizes[0] * p.sizes[1] * p.sizes[2] * p.sizes[3] * p.sizes[4];
    uint quads = gr_ceil_div(size, 4);
    gr_part = IN_PARTS ? gr_invocation() / quads : 0;
    gr_first = 4 * (gr_invocation() - gr_part * quads);
    gr_count = IN_LINE ? 4 : min(size - gr_first, 4);
    gr_coordinates[ABSENT] = uvec4(0);
    gr_x_origin = uvec4(p.x_offset);
    uvec4 rest = IN_LINE ? uvec4(gr_first) : min(gr_first + GR_LANES, size - 1);
    [[unroll]] for (uint axis = 0; axis < RANK; axis++) {
        uvec4 slower = axis + 1 < RANK ? rest / p.sizes[axis] : uvec4(0);
        gr_coordinates[axis] = rest - slower * p.sizes[axis];
        if (IN_LINE && axis == 0) gr_coordinates[axis] += GR_LANES;
        if (axis != AXIS_X && axis != AXIS_Y && axis != AXIS_Z) {
            gr_x_origin += gr_coordinates[axis] * uint(p.x_strides[axis]);
        }
        rest = slower;
    }
    return gr_invocation() < parts * quads;
}

// These number X, Y and Z as 0, 1 and 2. An absent axis has one position.
uint gr_axis(uint k) { return k == 0 ? AXIS_X : k == 1 ? AXIS_Y : AXIS_Z; }
ivec4 gr_site(uint k) { return ivec4(gr_coordinates[gr_axis(k)]); }
int gr_x_size(uint k) { return gr_axis(k) == ABSENT ? 1 : p.x_sizes[k]; }
uint gr_y_size(uint k) { return gr_axis(k) == ABSENT ? 1 : p.sizes[gr_axis(k) % MAX_RANK]; }
uint gr_x_stride(uint k) { return gr_axis(k) == ABSENT ? 0 : p.x_strides[gr_axis(k) % MAX_RANK]; }

// index * step in 32.32 fixed point. The step's words are 32.64, lowest first.
Longs gr_scaled(uvec4 index, uint step[3]) {
    uvec4 carry, below;
    umulExtended(index, uvec4(step[0]), carry, below);
    Longs product = gr_mul(gr_widen(index, false), Longs(uvec4(step[1]), uvec4(step[2])));
    return gr_add(product, gr_widen(carry, false));
}

// Brings positions inside an axis, as the modes of np.pad do.
const uint EDGE = 0, REFLECT = 1, SYMMETRIC = 2, WRAP = 3;
ivec4 gr_fold(uint mode, ivec4 at, int size) {
    if (mode == EDGE) return clamp(at, 0, size - 1);
    ivec4 mirrored = mode == REFLECT ? abs(at) : at ^ at >> 31;
    int period = mode == WRAP ? size : mode == REFLECT ? max(2 * size - 2, 1) : 2 * size;
    ivec4 phase = ivec4(uvec4(mirrored) % uint(period));
    ivec4 back = period - phase - (mode == REFLECT ? 0 : 1);
    return mode == WRAP ? mix(phase, back, lessThan(at, ivec4(0))) : min(phase, back);
}

bvec4 gr_spare_lanes() {
    if (SPARE_LANES == 0) return bvec4(false);
    return gr_is_spare(gr_coordinates[2].x, 4 * p.sizes[2] - SPARE_LANES);
}

#ifdef IMAGE
ivec2 gr_site_texel(ivec4 x, ivec4 y, uint width, uint height) {
    return ivec2(gr_coordinates[2].x * width + x.x, gr_coordinates[4].x * height + y.x);
}

#define GR_SITE_OUTPUT(T)                                                                         \
    GR_IMAGE_OUTPUT(0, y, T##_)                                                                   \
    void y_write(T##_VALUES values) {                                                             \
        ivec2 at = gr_site_texel(gr_site(0), gr_site(1), gr_y_size(0), gr_y_size(1));             \
        y_texel(at, gr_select(gr_spare_lanes(), T##_ZERO, values));                               \
    }

#define GR_SITE_INPUT(T)                                                                          \
    GR_IMAGE_INPUT(1, x, T##_)                                                                    \
    T##_VALUES x_read(ivec4 x, ivec4 y, ivec4 z) {                                                \
        return x_texel(gr_site_texel(x, y, gr_x_size(0), gr_x_size(1)));                          \
    }
#else
#define GR_SITE_OUTPUT(T)                                                                         \
    T##_OUTPUT(0, y, T##_)                                                                        \
    void y_write(T##_VALUES values) {                                                             \
        values = gr_select(gr_spare_lanes(), T##_ZERO, values);                                   \
        if (gr_count == 4) y_quad(4 * gr_invocation(), values);                                   \
        else y_scatter(4 * gr_invocation() + GR_LANES, gr_count, values);                         \
    }

#define GR_SITE_INPUT(T)                                                                          \
    T##_INPUT(1, x, T##_)                                                                         \
    T##_VALUES x_read(ivec4 x, ivec4 y, ivec4 z) {                                                \
        uvec4 at = gr_x_origin + z * gr_x_stride(2) + y * gr_x_stride(1) + x * gr_x_stride(0);    \
        return X_ALIGNED ? x_quad(at.x) : x_gather(at);                                           \
    }
#endif

#endif
