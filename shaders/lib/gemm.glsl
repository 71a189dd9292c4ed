// What the GEMM kernels share: y[batch, row, column] = sum over k of a[batch, row, k] * b[batch, k, column].
//
// Operands are read in aligned vectors of WIDTH elements, which the includer defines with their type,
// VECTOR. The host packs any operand that does not come that way, or marks it as RAGGED. `a` has its
// vectors along k; `b` along its columns, or along k with TRANSPOSE. CONV is TRANSPOSE with `a` gathered from a
// channels-last image, so that a row is an output pixel and k runs over taps, then channels.
//
// Reads past the last row or column are clamped, as their sums are never stored. Past k they are zero.
//
// QUANTIZED sums integers. `b` may then have a narrower B_VECTOR, and padding is `a`'s zero point.
#include "nibbles.glsl"
#include "window.glsl"

#ifndef B_VECTOR
#define B_VECTOR VECTOR
#endif

#if defined(TRANSPOSE) || defined(CONV)
#define B_ALONG_K
#endif

layout(push_constant) uniform Params {
    ivec3 a_view;  // As the addends' views. With CONV, the "row" stride is from image to image.
    uint rows;
    ivec3 b_view;
    uint columns;
#ifdef QUANTIZED
    uint batch_quads, fill;
#else
    ivec3 bias_view;
#endif
    uint channels;  // The length of the sums, or with CONV of each tap's share.
#ifdef QUANTIZED
    ivec3 limits;
#else
    ivec3 residual_view;
#endif
    uint split_depth;  // Long sums are split among workgroups, which store PARTIAL results.
    ivec3 y_view;
    uint batches;
    uint grid_reciprocals[3];  // Of the tiles across, the tiles down, and the batches.
#ifdef CONV
    uint image_reciprocals[3];  // Of the output's width, its height, and the channels.
    uvec2 input_size;
    uvec2 output_size;
    ivec2 pixel_strides;
#endif
} p;

#ifdef QUANTIZED
#define SUMS Longs
#define PADDING VECTOR(p.fill)
#define TABLE_SLOT 3
#include "quantized_epilogue.glsl"
#else
#define SUMS vec4
#define PADDING VECTOR(0)
#define ADDEND_SLOT 3
#include "epilogue.glsl"
#endif

layout(binding = 1) restrict readonly buffer A { VECTOR a[]; };
layout(binding = 2) restrict readonly buffer B { B_VECTOR b[]; };

// A RAGGED operand's vectors start anywhere, and the last of a line may be short. Its places count
// elements, not vectors.
layout(constant_id = 16) const bool A_RAGGED = false;
layout(constant_id = 17) const bool B_RAGGED = false;
const uint A_UNIT = A_RAGGED ? 1 : WIDTH, B_UNIT = B_RAGGED ? 1 : WIDTH;
#ifdef QUANTIZED
#define a_ragged(first, count) PADDING
#define b_ragged(first, count) B_VECTOR(0)
#else
#include "ragged.glsl"
GR_RAGGED_INPUT(1, a)
GR_RAGGED_INPUT(2, b)
#endif

layout(constant_id = 11) const uint TILE_M = 32;
layout(constant_id = 12) const uint TILE_N = 32;
layout(constant_id = 13) const uint TILE_K = 16;
layout(constant_id = 14) const uint EACH_M = 16;  // The share of an invocation, or of a subgroup.
layout(constant_id = 15) const uint EACH_N = 16;
// So many invocations, or subgroups, have the same share, and divide each step along k among them.
layout(constant_id = 19) const uint SLICES = 1;

// With one batch and one split, the grid may be the tiles themselves, which saves finding them.
layout(constant_id = 18) const bool GRID_OF_TILES = false;

struct Tile {
    uint batch, row, column, first_k, end_k;
    uint y_batch;  // Each split has batches of its own.
};

// The quotient and the remainder, for n < 2^31. A division is a long chain of dependent steps, which
// small layers notice, so the host gives each divisor's reciprocal, scaled up to 32 bits.
uvec2 gr_divide(uint n, uint divisor, uint reciprocal) {
    uint high, low;
    umulExtended(2 * n, reciprocal, high, low);
    uint quotient = high >> (findMSB(divisor - 1) + 1);
    return uvec2(quotient, n - quotient * divisor);
}

// Finds this workgroup's tile, or returns false if a folded grid or a last piece overshoots.
bool gr_find_tile(out Tile tile) {
    uint depth = WINDOW_W * WINDOW_H * p.channels;
    tile = Tile(0, gl_WorkGroupID.y * TILE_M, gl_WorkGroupID.x * TILE_N, 0, depth, 0);
    if (GRID_OF_TILES && !IN_PIECES) return true;
    uvec2 across = gr_divide(gr_workgroup(), gr_ceil_div(p.columns, TILE_N), p.grid_reciprocals[0]);
    uvec2 down = gr_divide(across.x, gr_ceil_div(p.rows, TILE_M), p.grid_reciprocals[1]);
    uvec2 split = gr_divide(down.x, p.batches, p.grid_reciprocals[2]);
    uint first_k = split.x * p.split_depth;
    tile = Tile(split.y, down.y * TILE_M, across.y * TILE_N,
                first_k, min(first_k + p.split_depth, depth), down.x);
    return first_k < max(depth, 1);
}

// A row of `a` and a step along it are worked out apart, as kernels reuse each many times.
struct Place {
    uint at;
    ivec2 pixel;
};

#ifdef CONV
uint gr_pixel_vectors(ivec2 pixel) {
    ivec2 strides = p.pixel_strides / int(WIDTH);
    return uint(pixel.x * strides.x + pixel.y * strides.y);
}
#endif

Place gr_a_row(Tile tile, uint row) {
    row = min(tile.row + row, p.rows - 1);
#ifdef CONV
    uvec2 x = gr_divide(row, p.output_size.x, p.image_reciprocals[0]);
    uvec2 y = gr_divide(x.x, p.output_size.y, p.image_reciprocals[1]);
    ivec2 origin = gr_window_origin(uvec2(x.y, y.y));
    uint image = gr_view_index(p.a_view, uvec3(tile.batch, y.x, 0)) / WIDTH;
    return Place(image + gr_pixel_vectors(origin), origin);
#else
    return Place(gr_view_index(p.a_view, uvec3(tile.batch, row, 0)) / A_UNIT, ivec2(0));
#endif
}

Place gr_a_step(uint k) {
#ifdef CONV
    uvec2 tap = WINDOW_W * WINDOW_H == 1 ? uvec2(0, k) : gr_divide(k, p.channels, p.image_reciprocals[2]);
    ivec2 offset = gr_tap_offset(tap.x);
    return Place(tap.y / WIDTH + gr_pixel_vectors(offset), offset);
#else
    return Place(k / A_UNIT, ivec2(0));
#endif
}

VECTOR gr_a_load(Place row, Place step, bool within_k) {
#ifdef CONV
    within_k = within_k && gr_inside(row.pixel + step.pixel, p.input_size);
#else
    if (A_RAGGED) return a_ragged(row.at + (within_k ? step.at : 0), within_k ? p.channels - step.at : 0);
#endif
    return within_k ? a[row.at + step.at] : PADDING;
}

// Where a column of `b` starts. Unless B_ALONG_K, `column` is a multiple of WIDTH, and y is how many
// columns are left from there.
uvec2 gr_b_column(Tile tile, uint column) {
#ifdef B_ALONG_K
    uvec3 at = uvec3(tile.batch, min(tile.column + column, p.columns - 1), 0);
#else
    uvec3 at = uvec3(tile.batch, 0, min(tile.column + column, (p.columns - 1) / WIDTH * WIDTH));
#endif
    return uvec2(gr_view_index(p.b_view, at) / B_UNIT, p.columns - at.z);
}

B_VECTOR gr_b_load(uvec2 column, uint k, bool within_k) {
#ifdef B_ALONG_K
    uint step = k / B_UNIT, count = p.channels - k;
#else
    uint step = k * uint(p.b_view.z / int(B_UNIT)), count = column.y;
    within_k = within_k && (!A_RAGGED || k < p.channels);
#endif
    if (B_RAGGED) return b_ragged(column.x + (within_k ? step : 0), within_k ? count : 0);
    return within_k ? b[column.x + step] : B_VECTOR(0);
}

// Stores four columns of sums, at a row and column of the tile, if they are inside y.
void gr_emit(Tile tile, uint row, uint column, SUMS sums) {
    uvec3 at = uvec3(tile.y_batch, tile.row + row, tile.column + column);
    if (at.y < p.rows && at.z < p.columns) gr_finish(at, sums);
}

// Drivers decline to unroll a long loop, and an array that it indexes then lives in memory instead of
// registers, for the whole shader. So the loops that store sums take the first few and shift the rest.
#define GR_DROP_FIRST(array, size, count) \
    [[unroll]] for (uint kept = count; kept < size; kept++) array[kept - count] = array[kept];
