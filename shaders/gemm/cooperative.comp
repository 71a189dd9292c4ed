#version 450
// GEMM on matrix units: float16 operands and float32 sums, or INT8 ones and int32 sums. Slices pass
// through shared memory, and each subgroup sums EACH_M x EACH_N of the tile in fragments of whatever
// size the device offers.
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
#define ELEMENT float16_t
#define SUM float
#define WIDTH 8u
#endif
#define VECTOR uvec4
#ifdef BY_INT4
#define B_VECTOR uvec2
#endif
#include "lib/grid.glsl"
#include "lib/gemm.glsl"
#include "lib/gemm_fetch.glsl"

layout(constant_id = 16) const uint FRAGMENT_M = 16;
layout(constant_id = 17) const uint FRAGMENT_N = 16;
layout(constant_id = 18) const uint FRAGMENT_K = 16;
const uint DOWN = EACH_M / FRAGMENT_M, ACROSS = EACH_N / FRAGMENT_N;
const uint K_STEP = FRAGMENT_K > WIDTH ? FRAGMENT_K : WIDTH;
const uint OWNERS = (TILE_M / EACH_M) * (TILE_N / EACH_N), SUBGROUPS = OWNERS * SLICES, LANES = THREADS / SUBGROUPS;

#define Left coopmat<ELEMENT, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define Right coopmat<ELEMENT, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define Sums coopmat<SUM, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>

// One spare vector per line keeps a fragment's lines in different banks.
const uint A_PITCH = A_ACROSS + 1, B_PITCH = B_ACROSS + 1;
const uint B_START = A_LINES * A_PITCH, STAGED = B_START + B_LINES * B_PITCH;
// Afterwards the same memory holds, for each subgroup, one row of fragments on its way out.
const uint STRIP_PITCH = EACH_N / 4 + 2, STRIP_SIZE = FRAGMENT_M * STRIP_PITCH, STRIPS = SUBGROUPS * STRIP_SIZE;
shared uvec4 memory[STAGED > STRIPS ? STAGED : STRIPS];

Sums sums[DOWN * ACROSS];
uint owner, slice;

uvec4 unpacked(uvec4 v) { return v; }
uvec4 unpacked(uvec2 v) { return uvec4(gr_nibbles_to_bytes(v.x), gr_nibbles_to_bytes(v.y)); }

void stage() {
    [[unroll]] for (uint i = 0; i < A_EACH; i++) {
        memory[gr_a_line(i) * A_PITCH + gr_a_place()] = a_fetched[i];
    }
    [[unroll]] for (uint i = 0; i < B_EACH; i++) {
        memory[B_START + gr_b_line(i) * B_PITCH + gr_b_place()] = unpacked(b_fetched[i]);
    }
}

void multiply(uint row, uint column) {
    [[unroll]] for (uint turn = 0; turn < TILE_K / (K_STEP * SLICES); turn++) {
        uint k = (turn * SLICES + slice) * K_STEP;
        Left left[DOWN];
        [[unroll]] for (uint i = 0; i < DOWN; i++) {
            uint at = (row + i * FRAGMENT_M) * A_PITCH + k / WIDTH;
            coopMatLoad(left[i], memory, at, A_PITCH, gl_CooperativeMatrixLayoutRowMajor);
        }
        [[unroll]] for (uint j = 0; j < ACROSS; j++) {
            Right right;
#ifdef B_ALONG_K
            uint at = B_START + (column + j * FRAGMENT_N) * B_PITCH + k / WIDTH;
            coopMatLoad(right, memory, at, B_PITCH, gl_CooperativeMatrixLayoutColumnMajor);
#else
            uint at = B_START + k * B_PITCH + column / WIDTH + j * (FRAGMENT_N / WIDTH);
            coopMatLoad(right, memory, at, B_PITCH, gl_CooperativeMatrixLayoutRowMajor);
#endif
            [[unroll]] for (uint i = 0; i < DOWN; i++) {
                sums[i * ACROSS + j] = coopMatMulAdd(left[i], right, sums[i * ACROSS + j]);
            }
        }
    }
}

// A fragment starts at a vector, so one of half a vector's depth needs a second pass for the rest.
void multiply_second_halves(uint row, uint column) {
    barrier();
    for (uint at = gl_LocalInvocationID.x; at < STAGED; at += THREADS) memory[at].xy = memory[at].zw;
    barrier();
    multiply(row, column);
}

// Which invocation holds which element of a fragment is unspecified, so sums leave through memory,
// a strip at a time. Each invocation of the owner's slices then takes up to TURNS quads of the strip.
const uint STRIP_QUADS = EACH_N / 4, TAKERS = SLICES * LANES;
const uint TURNS = (FRAGMENT_M * STRIP_QUADS + TAKERS - 1) / TAKERS;

uvec2 place_in_strip(uint turn) {
    uint quad = turn * TAKERS + slice * LANES + gl_SubgroupInvocationID;
    return uvec2(quad / STRIP_QUADS, quad % STRIP_QUADS);
}

uvec3 place_in_y(uvec3 corner, uint turn) { return corner + uvec3(0, place_in_strip(turn) * uvec2(1, 4)); }

#ifdef QUANTIZED
void load_addends(uvec3 corner) {}
void store(uvec3 at, uint from, uint turn) { gr_finish(at, gr_widen(memory[from], true)); }
#else
vec4 addends[TURNS];

void store(uvec3 at, uint from, uint turn) {
    vec4 total = addends[turn];
    [[unroll]] for (uint part = 0; part < SLICES; part++) {
        total += uintBitsToFloat(memory[from + part * OWNERS * STRIP_SIZE]);
    }
    gr_activate_and_store(at, total);
}

void load_addends(uvec3 corner) {
    uvec3 last = uvec3(corner.x, p.rows - 1, (p.columns - 1) & ~3u);
    [[unroll]] for (uint turn = 0; turn < TURNS; turn++) {
        addends[turn] = gr_addends(min(place_in_y(corner, turn), last));
    }
}
#endif

void wait_for_slices() {
    if (SLICES > 1) barrier();
    else subgroupBarrier();
}

void emit_first_strip(uvec3 corner) {
    [[unroll]] for (uint j = 0; j < ACROSS; j++) {
        coopMatStore(sums[j], memory, gl_SubgroupID * STRIP_SIZE + j * (FRAGMENT_N / 4), STRIP_PITCH,
                     gl_CooperativeMatrixLayoutRowMajor);
    }
    wait_for_slices();
    [[unroll]] for (uint turn = 0; turn < TURNS; turn++) {
        uvec2 place = place_in_strip(turn);
        uvec3 at = place_in_y(corner, turn);
        if ((SLICES == 1 || place.x < FRAGMENT_M) && at.y < p.rows && at.z < p.columns) {
            store(at, owner * STRIP_SIZE + place.x * STRIP_PITCH + place.y, turn);
        }
    }
}

void main() {
    Tile tile;
    if (!gr_find_tile(tile)) return;
    owner = gl_SubgroupID % OWNERS;
    slice = gl_SubgroupID / OWNERS % SLICES;
    uint row = owner / (TILE_N / EACH_N) * EACH_M, column = owner % (TILE_N / EACH_N) * EACH_N;
    uvec3 corner = uvec3(tile.y_batch, tile.row + row, tile.column + column);
    [[unroll]] for (uint i = 0; i < DOWN * ACROSS; i++) sums[i] = Sums(0);
    gr_begin_fetching(tile);
    gr_fetch(tile, tile.first_k);
    // Small tiles are bound by latency, and have the registers to wait for everything at once.
    const bool EARLY_ADDENDS = EACH_M * EACH_N <= 32 * 32;
    if (EARLY_ADDENDS) load_addends(corner);

    // The order is measured: a fetch before the barrier, a barrier that ends the loop, and a second
    // stage of shared memory each lose a tenth or more on NVIDIA.
    for (uint k = tile.first_k; k < tile.end_k; k += TILE_K) {
        barrier();
        stage();
        barrier();
        gr_fetch(tile, k + TILE_K);
        multiply(row, column);
        if (FRAGMENT_K < WIDTH) multiply_second_halves(row, column);
    }
    barrier();
    [[unroll]] for (uint strip = 0; strip < DOWN; strip++, corner.y += FRAGMENT_M) {
        if (strip > 0 || !EARLY_ADDENDS) load_addends(corner);
        if (strip > 0) wait_for_slices();
        emit_first_strip(corner);
        GR_DROP_FIRST(sums, DOWN * ACROSS, ACROSS)
    }
}
