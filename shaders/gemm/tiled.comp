#version 450
// GEMM in float32 arithmetic. Slices pass through two alternating stages of shared memory, laid out
// by k, and each invocation adds outer products into EACH_M x EACH_N registers.
#include "lib/grid.glsl"
#define WIDTH 4u
#define VECTOR ${precision}_QUAD
#include "lib/gemm.glsl"
#include "lib/gemm_fetch.glsl"

const uint QUADS_M = EACH_M / 4, QUADS_N = EACH_N / 4;
const uint THREADS_M = TILE_M / EACH_M, THREADS_N = TILE_N / EACH_N;

// One spare quad per line spreads the transposing stores over the banks.
const uint A_PITCH = TILE_M / 4 + 1, B_PITCH = TILE_N / 4 + 1;
shared vec4 a_staged[2 * TILE_K * A_PITCH];
shared vec4 b_staged[2 * TILE_K * B_PITCH];

// `first` is the stage's first line.
void stage(uint first) {
    [[unroll]] for (uint i = 0; i < A_EACH; i++) {
        vec4 values = ${precision}_decode(a_fetched[i]);
        uint row = gr_a_line(i), line = first + 4 * gr_a_place();
        [[unroll]] for (uint d = 0; d < 4; d++) {
            a_staged[(line + d) * A_PITCH + row / 4][row % 4] = values[d];
        }
    }
    [[unroll]] for (uint i = 0; i < B_EACH; i++) {
        vec4 values = ${precision}_decode(b_fetched[i]);
#ifdef B_ALONG_K
        uint column = gr_b_line(i), line = first + 4 * gr_b_place();
        [[unroll]] for (uint d = 0; d < 4; d++) {
            b_staged[(line + d) * B_PITCH + column / 4][column % 4] = values[d];
        }
#else
        b_staged[(first + gr_b_line(i)) * B_PITCH + gr_b_place()] = values;
#endif
    }
}

void main() {
    Tile tile;
    if (!gr_find_tile(tile)) return;
    // Runs of 32 invocations form 4 x 8 patches, so that they read few distinct quads.
    uint block = gl_LocalInvocationID.x / 32, lane = gl_LocalInvocationID.x % 32;
    uint down = block / (THREADS_N / 8) * 4 + lane / 8, across = block % (THREADS_N / 8) * 8 + lane % 8;

    vec4 sums[EACH_M * QUADS_N];
    [[unroll]] for (uint i = 0; i < EACH_M * QUADS_N; i++) sums[i] = vec4(0);
    gr_begin_fetching(tile);
    gr_fetch(tile, tile.first_k);

    uint first = 0;
    for (uint k = tile.first_k; k < tile.end_k; k += TILE_K, first = TILE_K - first) {
        stage(first);
        barrier();
        gr_fetch(tile, k + TILE_K);
        [[unroll]] for (uint d = 0; d < TILE_K; d++) {
            vec4 left[QUADS_M], right[QUADS_N];
            [[unroll]] for (uint i = 0; i < QUADS_M; i++) {
                left[i] = a_staged[(first + d) * A_PITCH + i * THREADS_M + down];
            }
            [[unroll]] for (uint j = 0; j < QUADS_N; j++) {
                right[j] = b_staged[(first + d) * B_PITCH + j * THREADS_N + across];
            }
            [[unroll]] for (uint i = 0; i < EACH_M; i++) {
                [[unroll]] for (uint j = 0; j < QUADS_N; j++) {
                    sums[i * QUADS_N + j] += left[i / 4][i % 4] * right[j];
                }
            }
        }
    }
    [[unroll]] for (uint i = 0; i < EACH_M; i++) {
        [[unroll]] for (uint j = 0; j < QUADS_N; j++) {
            gr_emit(tile, 4 * (i / 4 * THREADS_M + down) + i % 4, 4 * (j * THREADS_N + across), sums[j]);
        }
        GR_DROP_FIRST(sums, EACH_M * QUADS_N, QUADS_N)
    }
}
