#version 450
// GEMM in registers: each invocation sums EACH_M rows by EACH_N columns. It needs no feature, and
// without SLICES no shared memory and no barrier, which suits CPUs and GPUs whose shared memory is
// only cache. With them, and few rows, it is the matrix-vector kernel.
#include "lib/grid.glsl"
#define WIDTH 4u
#define VECTOR ${precision}_QUAD
#include "lib/gemm.glsl"

const uint QUADS = EACH_N / 4, SUMS_EACH = EACH_M * QUADS;
const uint DOWN = TILE_M / EACH_M, ACROSS = TILE_N / EACH_N, OWNERS = DOWN * ACROSS;
// Neighbouring invocations read neighbouring vectors of `b`.
#ifdef B_ALONG_K
const uint SLICE_STEP = 1, OWNER_STEP = SLICES;
#else
const uint SLICE_STEP = OWNERS, OWNER_STEP = 1;
#endif
shared vec4 parts[SLICES > 1 ? SUMS_EACH * THREADS : 1];

Place rows[EACH_M];
uvec2 columns[EACH_N];
vec4 sums[SUMS_EACH];

void add_products(uint k, bool within_k) {
    Place step = gr_a_step(k);
    vec4 left[EACH_M];
    [[unroll]] for (uint i = 0; i < EACH_M; i++) {
        left[i] = ${precision}_decode(gr_a_load(rows[i], step, within_k));
    }
    [[unroll]] for (uint q = 0; q < QUADS; q++) {
        mat4 right;  // right[d] holds four columns at k + d.
#ifdef B_ALONG_K
        [[unroll]] for (uint j = 0; j < 4; j++) {
            right[j] = ${precision}_decode(gr_b_load(columns[4 * q + j], k, within_k));
        }
        right = transpose(right);
#else
        [[unroll]] for (uint d = 0; d < 4; d++) {
            right[d] = ${precision}_decode(gr_b_load(columns[4 * q], k + d, within_k));
        }
#endif
        [[unroll]] for (uint i = 0; i < EACH_M; i++) {
            [[unroll]] for (uint d = 0; d < 4; d++) sums[i * QUADS + q] += left[i][d] * right[d];
        }
    }
}

// Of `count` slices' parts of sum `i`, from slice `first` on, `step` apart.
vec4 joined(uint i, uint slice, uint first, uint step, uint count) {
    uint at = i * THREADS + gl_LocalInvocationID.x + (first - slice) * SLICE_STEP;
    vec4 total = vec4(0);
    [[unroll]] for (uint part = 0; part < count; part++) total += parts[at + part * step * SLICE_STEP];
    return total;
}

// An owner's slices share out its sums, and add each one's parts in a fixed order: in two rounds, if
// they are many.
void emit_joined(Tile tile, uint row, uint column, uint slice) {
    const uint LAST_ROUND = SLICES > 32 ? 16 : SLICES;
    [[unroll]] for (uint i = 0; i < SUMS_EACH; i++) parts[i * THREADS + gl_LocalInvocationID.x] = sums[i];
    barrier();
    if (LAST_ROUND < SLICES) {
        for (uint i = 0; i < SUMS_EACH && slice < LAST_ROUND; i++) {
            parts[i * THREADS + gl_LocalInvocationID.x] = joined(i, slice, slice, LAST_ROUND, SLICES / LAST_ROUND);
        }
        barrier();
    }
    for (uint i = slice; i < SUMS_EACH; i += SLICES) {
        gr_emit(tile, row + i / QUADS, column + i % QUADS * 4, joined(i, slice, 0, 1, LAST_ROUND));
    }
}

void main() {
    Tile tile;
    if (!gr_find_tile(tile)) return;
    // The remainders let a compiler see when all invocations have the same rows, or columns.
    uint slice = gl_LocalInvocationID.x / SLICE_STEP % SLICES, owner = gl_LocalInvocationID.x / OWNER_STEP;
    uint row = owner / ACROSS % DOWN * EACH_M, column = owner % ACROSS * EACH_N;

    [[unroll]] for (uint i = 0; i < EACH_M; i++) rows[i] = gr_a_row(tile, row + i);
    [[unroll]] for (uint j = 0; j < EACH_N; j++) columns[j] = gr_b_column(tile, column + j);
    [[unroll]] for (uint i = 0; i < SUMS_EACH; i++) sums[i] = vec4(0);
    for (uint first_k = tile.first_k; first_k < tile.end_k; first_k += TILE_K) {
        [[unroll]] for (uint turn = 0; turn < TILE_K / (4 * SLICES); turn++) {
            uint k = first_k + 4 * (turn * SLICES + slice);
            add_products(k, TILE_K == 4 || k < tile.end_k);
        }
    }
    if (SLICES > 1) {
        emit_joined(tile, row, column, slice);
        return;
    }
    [[unroll]] for (uint i = 0; i < EACH_M; i++) {
        [[unroll]] for (uint q = 0; q < QUADS; q++) gr_emit(tile, row + i, column + 4 * q, sums[q]);
        GR_DROP_FIRST(sums, SUMS_EACH, QUADS)
    }
}
