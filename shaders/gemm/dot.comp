#version 450
// Quantized GEMM in registers alone: each invocation sums EACH_M rows by EACH_N columns, eight terms
// at a time. With DOT it uses the device's packed dot products, and otherwise no optional feature.
#ifdef DOT
#extension GL_EXT_spirv_intrinsics : require
#endif
#include "lib/grid.glsl"
#define QUANTIZED
#define WIDTH 8u
#ifdef INT16
#define VECTOR uvec4
#elif defined(INT8)
#define VECTOR uvec2
#endif
#if defined(BY_INT4)
#define B_VECTOR uint
#elif defined(BY_INT8)
#define B_VECTOR uvec2
#else
#define B_VECTOR uvec4
#endif
#include "lib/gemm.glsl"

const uint QUADS = EACH_N / 4;

#ifdef DOT
#define Octet ivec2
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int signed_dot(int a, int b, spirv_literal int packed_format);

Octet decode(uvec2 bytes) { return ivec2(bytes); }
Octet decode(uint nibbles) { return ivec2(gr_nibbles_to_bytes(nibbles)); }
int product(Octet a, Octet b) { return signed_dot(a.x, b.x, 0) + signed_dot(a.y, b.y, 0); }
#else
struct Octet {
    ivec4 first, last;
};

ivec4 fields(uvec4 words, uvec4 at, uint bits) { return ivec4(gr_extend(words >> at * bits, bits, true)); }

Octet decode(uint v) { return Octet(fields(uvec4(v), GR_LANES, 4), fields(uvec4(v), GR_LANES + 4, 4)); }
Octet decode(uvec2 v) { return Octet(fields(v.xxxx, GR_LANES, 8), fields(v.yyyy, GR_LANES, 8)); }
Octet decode(uvec4 v) { return Octet(fields(v.xxyy, GR_LANES & 1, 16), fields(v.zzww, GR_LANES & 1, 16)); }

int product(Octet a, Octet b) {
    ivec4 terms = a.first * b.first + a.last * b.last;
    return terms.x + terms.y + terms.z + terms.w;
}
#endif

uvec4 products(Octet a, Octet b[4]) {
    return uvec4(product(a, b[0]), product(a, b[1]), product(a, b[2]), product(a, b[3]));
}

Longs accumulate(Longs sums, Octet a, Octet b[4]) {
#if defined(BY_INT16)  // Eight such products could pass 32 bits, so the bytes of `a` go in turn.
    uvec4 upper = products(Octet(a.first >> 8, a.last >> 8), b);
    sums = gr_add(sums, Longs(upper << 8, uvec4(ivec4(upper) >> 24)));
    a = Octet(a.first & 0xff, a.last & 0xff);
#endif
#ifdef INT16
    return gr_add(sums, gr_widen(products(a, b), true));
#else  // The host splits sums long before they could pass 32 bits.
    return gr_widen(sums.low + products(a, b), true);
#endif
}

void main() {
    Tile tile;
    if (!gr_find_tile(tile)) return;
    uint row = gl_LocalInvocationID.x / (TILE_N / EACH_N) * EACH_M;
    uint column = gl_LocalInvocationID.x % (TILE_N / EACH_N) * EACH_N;
    if (tile.row + row >= p.rows || tile.column + column >= p.columns) return;

    Place rows[EACH_M];
    uvec2 columns[EACH_N];
    Longs sums[EACH_M * QUADS];
    [[unroll]] for (uint i = 0; i < EACH_M; i++) rows[i] = gr_a_row(tile, row + i);
    [[unroll]] for (uint j = 0; j < EACH_N; j++) columns[j] = gr_b_column(tile, column + j);
    [[unroll]] for (uint i = 0; i < EACH_M * QUADS; i++) sums[i] = Longs(uvec4(0), uvec4(0));

    for (uint k = tile.first_k; k < tile.end_k; k += WIDTH) {
        Place step = gr_a_step(k);
        Octet left[EACH_M], right[4];
        [[unroll]] for (uint i = 0; i < EACH_M; i++) left[i] = decode(gr_a_load(rows[i], step, true));
        [[unroll]] for (uint q = 0; q < QUADS; q++) {
            [[unroll]] for (uint j = 0; j < 4; j++) right[j] = decode(gr_b_load(columns[4 * q + j], k, true));
            [[unroll]] for (uint i = 0; i < EACH_M; i++) {
                sums[i * QUADS + q] = accumulate(sums[i * QUADS + q], left[i], right);
            }
        }
    }
    [[unroll]] for (uint i = 0; i < EACH_M; i++) {
        [[unroll]] for (uint q = 0; q < QUADS; q++) gr_emit(tile, row + i, column + 4 * q, sums[q]);
        GR_DROP_FIRST(sums, EACH_M * QUADS, QUADS)
    }
}
