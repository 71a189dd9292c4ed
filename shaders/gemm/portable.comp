#version 450
// GEMM in registers alone: each invocation sums EACH_M rows by EACH_N columns. It needs no feature,
// no shared memory and no barrier, which also suits CPUs and GPUs whose shared memory is only cache.
#include "lib/grid.glsl"
#define WIDTH 4u
#define VECTOR ${precision}_QUAD
#include "lib/gemm.glsl"

const uint QUADS = EACH_N / 4;

void main() {
    Tile tile;
    if (!gr_find_tile(tile)) return;
    uint row = gl_LocalInvocationID.x / (TILE_N / EACH_N) * EACH_M;
    uint column = gl_LocalInvocationID.x % (TILE_N / EACH_N) * EACH_N;
    if (tile.row + row >= p.rows || tile.column + column >= p.columns) return;

    Place rows[EACH_M];
    uint columns[EACH_N];
    vec4 sums[EACH_M * QUADS];
    [[unroll]] for (uint i = 0; i < EACH_M; i++) rows[i] = gr_a_row(tile, row + i);
    [[unroll]] for (uint j = 0; j < EACH_N; j++) columns[j] = gr_b_column(tile, column + j);
    [[unroll]] for (uint i = 0; i < EACH_M * QUADS; i++) sums[i] = vec4(0);

    for (uint k = tile.first_k; k < tile.end_k; k += 4) {
        Place step = gr_a_step(k);
        vec4 left[EACH_M];
        [[unroll]] for (uint i = 0; i < EACH_M; i++) {
            left[i] = ${precision}_decode(gr_a_load(rows[i], step, true));
        }
        [[unroll]] for (uint q = 0; q < QUADS; q++) {
            mat4 right;  // right[d] holds four columns at k + d.
#ifdef B_ALONG_K
            [[unroll]] for (uint j = 0; j < 4; j++) {
                right[j] = ${precision}_decode(gr_b_load(columns[4 * q + j], k, true));
            }
            right = transpose(right);
#else
            [[unroll]] for (uint d = 0; d < 4; d++) {
                right[d] = ${precision}_decode(gr_b_load(columns[4 * q], k + d, true));
            }
#endif
            [[unroll]] for (uint i = 0; i < EACH_M; i++) {
                [[unroll]] for (uint d = 0; d < 4; d++) {
                    sums[i * QUADS + q] += left[i][d] * right[d];
                }
            }
        }
    }
    [[unroll]] for (uint i = 0; i < EACH_M; i++) {
        [[unroll]] for (uint q = 0; q < QUADS; q++) gr_emit(tile, row + i, column + 4 * q, sums[q]);
        GR_DROP_FIRST(sums, EACH_M * QUADS, QUADS)
    }
}
