#version 450
// GEMM on matrix units: float16 operands and float32 sums, or INT8 ones and int32 sums. Each step's
// operands pass through shared memory, and each subgroup sums EACH_M x EACH_N of the tile in fragments
// of whatever size the device offers. With FRAGMENTS, `b` comes from fragments.comp and goes straight
// to registers, which leaves shared memory room for larger tiles.
#pragma use_vulkan_memory_model
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#ifdef INT8
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#define QUANTIZED
#define ELEMENT int8_t
#define SUM int
#define WIDTH 16u
#else
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define WIDTH 8u
#endif
#define VECTOR uvec4
#if defined(BY_INT4)
#define B_VECTOR uvec2
#elif defined(BY_INT8)
#define B_VECTOR uvec4
#endif
#include "lib/grid.glsl"
#include "lib/gemm.glsl"
#include "lib/gemm_fetch.glsl"
#include "lib/matrices.glsl"

const uint DOWN = EACH_M / FRAGMENT_M, ACROSS = EACH_N / FRAGMENT_N;
const uint K_STEP = FRAGMENT_K > WIDTH ? FRAGMENT_K : WIDTH, K_TURNS = TILE_K / (K_STEP * SLICES);
const uint OWNERS = (TILE_M / EACH_M) * (TILE_N / EACH_N), SUBGROUPS = OWNERS * SLICES;
const uint LANES = THREADS / SUBGROUPS;

// One spare vector per line keeps a fragment's lines in different banks.
const uint A_PITCH = A_ACROSS + 1, A_SIZE = A_LINES * A_PITCH, B_PITCH = B_ACROSS + 1;
#ifdef FRAGMENTS
const uint STAGED = 2 * A_SIZE;  // The stages alternate, which saves a barrier.
#else
const uint STAGED = A_SIZE + B_LINES * B_PITCH;
#endif
// Afterwards the same memory holds, for each subgroup, one row of fragments on its way out.
const uint STRIP_PITCH = EACH_N / 4 + 2, STRIP_SIZE = FRAGMENT_M * STRIP_PITCH, STRIPS = SUBGROUPS * STRIP_SIZE;
shared uvec4 memory[STAGED > STRIPS ? STAGED : STRIPS];

Sums sums[DOWN * ACROSS];
uint owner, slice, row, column;  // This subgroup's; the last two within the tile.

#include "lib/gemm_sums.glsl"

uint k_of(uint turn) { return (turn * SLICES + slice) * K_STEP; }

#ifdef FRAGMENTS
uint fragment_rows[ACROSS];
uvec4 fragments[K_TURNS * ACROSS];

void fetch_fragments(Tile tile, uint first_k, uint turn) {
    uint k = first_k + k_of(turn);
    [[unroll]] for (uint j = 0; j < ACROSS; j++) {
        fragments[turn * ACROSS + j] = k < tile.end_k ? b[fragment_rows[j] + k * (FRAGMENT_N / 8)] : uvec4(0);
    }
}

void begin_fragments(Tile tile) {
    [[unroll]] for (uint j = 0; j < ACROSS; j++) {
        uint first = min(tile.column + column + j * FRAGMENT_N, p.columns - 1) / FRAGMENT_N * FRAGMENT_N;
        fragment_rows[j] = gr_view_index(p.b_view, uvec3(tile.batch, first, 0)) / 8 + gl_SubgroupInvocationID;
    }
    [[unroll]] for (uint turn = 0; turn < K_TURNS; turn++) fetch_fragments(tile, tile.first_k, turn);
}

Right right_at(uint turn, uint j) {
    Right right;
    uvec4 held = fragments[turn * ACROSS + j];
{% for i in range(8) %}
    right[${i}] = unpackFloat2x16(held[${i // 2}])[${i % 2}];
{% endfor %}
    return right;
}
#else
uvec4 unpacked(uvec4 v) { return v; }
uvec4 unpacked(uvec2 v) { return uvec4(gr_nibbles_to_bytes(v.x), gr_nibbles_to_bytes(v.y)); }

Right right_at(uint turn, uint j) {
    Right right;
#ifdef B_ALONG_K
    uint at = A_SIZE + (column + j * FRAGMENT_N) * B_PITCH + k_of(turn) / WIDTH;
    coopMatLoad(right, memory, at, B_PITCH, gl_CooperativeMatrixLayoutColumnMajor);
#else
    uint at = A_SIZE + k_of(turn) * B_PITCH + column / WIDTH + j * (FRAGMENT_N / WIDTH);
    coopMatLoad(right, memory, at, B_PITCH, gl_CooperativeMatrixLayoutRowMajor);
#endif
    return right;
}
#endif

void stage(uint first) {
    [[unroll]] for (uint i = 0; i < A_EACH; i++) {
        memory[first + gr_a_line(i) * A_PITCH + gr_a_place()] = a_fetched[i];
    }
#ifndef FRAGMENTS
    [[unroll]] for (uint i = 0; i < B_EACH; i++) {
        memory[A_SIZE + gr_b_line(i) * B_PITCH + gr_b_place()] = unpacked(b_fetched[i]);
    }
#endif
}

void multiply(uint first, uint turn) {
    Left left[DOWN];
    [[unroll]] for (uint i = 0; i < DOWN; i++) {
        uint at = first + (row + i * FRAGMENT_M) * A_PITCH + k_of(turn) / WIDTH;
        coopMatLoad(left[i], memory, at, A_PITCH, gl_CooperativeMatrixLayoutRowMajor);
    }
    [[unroll]] for (uint j = 0; j < ACROSS; j++) {
        Right right = right_at(turn, j);
        [[unroll]] for (uint i = 0; i < DOWN; i++) {
            sums[i * ACROSS + j] = coopMatMulAdd(left[i], right, sums[i * ACROSS + j]);
        }
    }
}

#ifdef FRAGMENTS
void add_products(Tile tile) {
    for (uint k = tile.first_k, first = 0; k < tile.end_k; k += TILE_K, first = A_SIZE - first) {
        stage(first);
        gr_fetch(tile, k + TILE_K);
        barrier();
        [[unroll]] for (uint turn = 0; turn < K_TURNS; turn++) {
            multiply(first, turn);
            fetch_fragments(tile, k + TILE_K, turn);
        }
    }
}
#else
// The order is measured: a fetch before the barrier, a barrier that ends the loop, and a second stage
// of shared memory each lose a tenth or more on NVIDIA.
void add_products(Tile tile) {
    for (uint k = tile.first_k; k < tile.end_k; k += TILE_K) {
        barrier();
        stage(0);
        barrier();
        gr_fetch(tile, k + TILE_K);
        [[unroll]] for (uint turn = 0; turn < K_TURNS; turn++) multiply(0, turn);
        if (FRAGMENT_K >= WIDTH) continue;
        // A fragment starts at a vector, so one of half a vector's depth needs a second pass.
        barrier();
        for (uint at = gl_LocalInvocationID.x; at < STAGED; at += THREADS) memory[at].xy = memory[at].zw;
        barrier();
        [[unroll]] for (uint turn = 0; turn < K_TURNS; turn++) multiply(0, turn);
    }
}
#endif

void main() {
    Tile tile;
    if (!gr_find_tile(tile)) return;
    owner = gl_SubgroupID % OWNERS;
    slice = gl_SubgroupID / OWNERS % SLICES;
    row = owner / (TILE_N / EACH_N) % (TILE_M / EACH_M) * EACH_M;
    column = owner % (TILE_N / EACH_N) * EACH_N;
    uvec3 corner = uvec3(tile.y_batch, tile.row + row, tile.column + column);
    [[unroll]] for (uint i = 0; i < DOWN * ACROSS; i++) sums[i] = Sums(0);
    gr_begin_fetching(tile);
    gr_fetch(tile, tile.first_k);
#ifdef FRAGMENTS
    begin_fragments(tile);
#endif
    // Small tiles are bound by latency, and have the registers to wait for everything at once.
    const bool EARLY_ADDENDS = EACH_M * EACH_N <= 32 * 32;
    if (EARLY_ADDENDS) fetch_addends(corner);
    add_products(tile);
    if (!EARLY_ADDENDS) fetch_addends(corner);
    barrier();
    emit_sums(corner);
}
