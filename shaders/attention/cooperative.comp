#version 450
// Fused attention on matrix units: float16 operands and weights, float32 scores and sums. Each
// subgroup keeps DOWN fragments' worth of queries in registers, and the workgroup streams the keys
// and values past them through shared memory, KEYS at a time.
//
// A query's weights are relative to a peak: its largest score when that was last looked for, which
// is only when a score has passed it by more than HEADROOM. So most blocks need no maximum along a
// row, and a product with ones gives the totals. All else is done element by element.
#pragma use_vulkan_memory_model
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "lib/attention_work.glsl"
{% for name in "qkv" %}
layout(binding = ${loop.index}) restrict readonly buffer ${name}_Vectors { uvec4 ${name}[]; };
{% endfor %}

layout(constant_id = 4) const uint SUBGROUPS = 2;
layout(constant_id = 5) const uint DOWN = 1;
layout(constant_id = 6) const uint KEYS = 64;
layout(constant_id = 7) const uint DEPTH = 64;    // Of q and k, in whole fragments.
layout(constant_id = 8) const uint COLUMNS = 64;  // Of a slice of v, likewise.
layout(constant_id = 9) const uint TRICK = 0;
#include "lib/fragments.glsl"

const uint QUERIES = SUBGROUPS * DOWN * FRAGMENT_M;
// Fragments: along the depth, across the scores, across the weights and across the columns.
const uint DEEP = DEPTH / FRAGMENT_K, SCORES = KEYS / FRAGMENT_N, WEIGHTS = KEYS / FRAGMENT_K;
const uint ACROSS = COLUMNS / FRAGMENT_N;
// The peak weighs 2^7, which keeps small weights clear of float16's floor, and the largest under 2^15.
const float PEAK_TWOS = 7, HEADROOM = 5.5;

// Vectors of eight elements. A spare one in each line keeps a fragment's lines in different banks.
const uint K_VECTORS = DEPTH / 8, K_PITCH = K_VECTORS + 1, V_VECTORS = COLUMNS / 8, V_PITCH = V_VECTORS + 1;
const uint V_START = KEYS * K_PITCH, STREAMED = V_START + KEYS * V_PITCH;
shared uvec4 staged[STREAMED > QUERIES * K_PITCH ? STREAMED : QUERIES * K_PITCH];  // At first, q.

// name_fetch(first, end) starts to load rows, with zeros past their ends. name_stage() shares them.
#define STAGER(name, group, LINES, VECTORS, START, first_column, columns)                        \
    uvec4 name##_fetched[(LINES * VECTORS + THREADS - 1) / THREADS];                             \
    void name##_fetch(uint first, uint end) {                                                    \
        [[unroll]] for (uint i = 0; i * THREADS < LINES * VECTORS; i++) {                        \
            uvec2 at = place(i, VECTORS);                                                        \
            uint row = first + at.y, column = first_column / 8 + at.x;                           \
            name##_fetched[i] = uvec4(0);                                                        \
            if (row < end && 8 * column < columns && IS_HELD(i, LINES, VECTORS)) {               \
                name##_fetched[i] = name[gr_row(p.name##_view, group, 0) / 8 + p.name##_view.z / 8 * row + column]; \
            }                                                                                    \
        }                                                                                        \
    }                                                                                            \
    void name##_stage() {                                                                        \
        [[unroll]] for (uint i = 0; i * THREADS < LINES * VECTORS; i++) {                        \
            uvec2 at = place(i, VECTORS);                                                        \
            if (IS_HELD(i, LINES, VECTORS)) staged[START + at.y * (VECTORS + 1) + at.x] = name##_fetched[i]; \
        }                                                                                        \
    }
#define IS_HELD(i, LINES, VECTORS) ((i + 1) * THREADS <= LINES * VECTORS || at.y < LINES)

uvec2 place(uint turn, uint vectors) {
    uint own = gl_LocalInvocationID.x;
    if (THREADS % vectors == 0) return uvec2(own % vectors, own / vectors + turn * (THREADS / vectors));
    return uvec2((turn * THREADS + own) % vectors, (turn * THREADS + own) / vectors);
}

STAGER(q, 1, QUERIES, K_VECTORS, 0, 0, p.depth)
STAGER(k, p.k_group, KEYS, K_VECTORS, 0, 0, p.depth)
STAGER(v, p.v_group, KEYS, V_VECTORS, V_START, work.first_column, p.columns)

uint first_query;  // This subgroup's.
Left queries[DOWN * DEEP], weights[DOWN * WEIGHTS];
Sums scores[DOWN * SCORES], sums[DOWN * ACROSS];
Sums peaks[DOWN], totals[DOWN];  // Alike along each row.

#define EACH(i, count) [[unroll]] for (uint i = 0; i < count; i++)

void find_scores() {
    EACH(i, DOWN * SCORES) scores[i] = Sums(0);
    EACH(d, DEEP) EACH(j, SCORES) {
        Right keys;
        uint at = j * FRAGMENT_N * K_PITCH + d * FRAGMENT_K / 8;
        coopMatLoad(keys, staged, at, K_PITCH, gl_CooperativeMatrixLayoutColumnMajor);
        EACH(i, DOWN) scores[i * SCORES + j] = coopMatMulAdd(queries[i * DEEP + d], keys, scores[i * SCORES + j]);
    }
    if ((TRICK & 4) == 0) EACH(i, DOWN * SCORES) GR_EACH_ELEMENT(e) {
        precise float scaled = scores[i][e] * p.scale;  // Rounded once, so that the peak less itself is 0.
        scores[i][e] = scaled;
    }
}

void hide_scores(uint first_key) {
#ifdef MASK
    Sums places = gr_numbering();
    EACH(i, DOWN) EACH(j, SCORES) GR_EACH_ELEMENT(e) {
        uvec2 at = gr_place(places[e]) + uvec2(first_key + j * FRAGMENT_N, first_query + i * FRAGMENT_M);
        scores[i * SCORES + j][e] = gr_masked(vec4(scores[i * SCORES + j][e]), at.yyyy, at.x).x;
    }
#endif
    if (first_key + KEYS <= (CAUSAL ? min(work.end_key, first_query + 1) : work.end_key)) return;
    Sums numbers = gr_numbering();
    EACH(i, DOWN) GR_EACH_ELEMENT(e) {
        uvec2 at = gr_place(numbers[e]) + uvec2(first_key, first_query + i * FRAGMENT_M);
        int seen = int((CAUSAL ? min(work.end_key, at.y + 1) : work.end_key) - at.x);
        EACH(j, SCORES) scores[i * SCORES + j][e] = int(j * FRAGMENT_N) < seen ? scores[i * SCORES + j][e] : -GR_INF;
    }
}

void raise_peaks() {
    Sums tops[DOWN];
    bool passed = false;
    EACH(i, DOWN) GR_EACH_ELEMENT(e) {
        float top = peaks[i][e];
        EACH(j, SCORES) top = max(top, scores[i * SCORES + j][e]);  // A NaN's weight still carries it.
        passed = passed || (top - peaks[i][e]) * ((TRICK & 4) == 0 ? 1 : p.scale) > HEADROOM;
        tops[i][e] = top;
    }
    if (!subgroupAny(passed)) return;
    EACH(i, DOWN) tops[i] = gr_row_maxima(tops[i]);
    EACH(i, DOWN) GR_EACH_ELEMENT(e) {
        float fading = exp2((peaks[i][e] - tops[i][e]) * ((TRICK & 4) == 0 ? GR_LOG2E : GR_LOG2E * p.scale));
        peaks[i][e] = tops[i][e];
        totals[i][e] *= fading;
        EACH(c, ACROSS) sums[i * ACROSS + c][e] *= fading;
    }
}

void find_weights(bool alike) {
    EACH(i, DOWN * SCORES) GR_EACH_ELEMENT(e) {
        precise float below = scores[i][e] - peaks[i / SCORES][e];
        scores[i][e] = exp2(fma(below, ((TRICK & 4) == 0 ? GR_LOG2E : GR_LOG2E * p.scale), PEAK_TWOS));
    }
    if (alike) {
        if ((TRICK & 2) == 0) {
        EACH(i, DOWN * WEIGHTS) GR_EACH_ELEMENT(e) weights[i][e] = float16_t(scores[i][e]);
        } else {
        EACH(i, DOWN * WEIGHTS) {
            coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator> h = coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>(scores[i]);
            GR_EACH_ELEMENT(e) weights[i][e] = h[e];
        }
        }
        return;
    }
    Sums numbers = gr_numbering();
    const uint PUT = SPAN / FRAGMENT_N, TAKEN = SPAN / FRAGMENT_K;
    EACH(span, DOWN * KEYS / SPAN) {
        gr_meet();
        EACH(j, PUT) gr_put(scores[span * PUT + j], numbers, j);
        gr_meet();
        EACH(j, TAKEN) weights[span * TAKEN + j] = gr_taken(j);
    }
}

void add_values() {
    EACH(j, WEIGHTS) {
        EACH(i, DOWN) totals[i] = coopMatMulAdd(weights[i * WEIGHTS + j], Right(1), totals[i]);
        EACH(c, ACROSS) {
            Right values;
            uint at = V_START + j * FRAGMENT_K * V_PITCH + c * FRAGMENT_N / 8;
            coopMatLoad(values, staged, at, V_PITCH, gl_CooperativeMatrixLayoutRowMajor);
            EACH(i, DOWN) sums[i * ACROSS + c] = coopMatMulAdd(weights[i * WEIGHTS + j], values, sums[i * ACROSS + c]);
        }
    }
}

void store_results() {
#ifdef PARTIAL
    Sums numbers = gr_numbering();
    EACH(i, DOWN) GR_EACH_ELEMENT(e) {
        uvec2 at = gr_place(numbers[e]) + uvec2(work.first_column, first_query + i * FRAGMENT_M);
        if (at.x == 0) gr_store_summary(at.y, peaks[i][e], totals[i][e]);
    }
#else
    EACH(i, DOWN) GR_EACH_ELEMENT(e) {
        float share = gr_share(totals[i][e]);
        EACH(c, ACROSS) sums[i * ACROSS + c][e] = gr_normalized(vec4(sums[i * ACROSS + c][e]), share).x;
    }
#endif
    EACH(i, DOWN * ACROSS) {
        uvec2 corner = uvec2(work.first_column + i % ACROSS * FRAGMENT_N, first_query + i / ACROSS * FRAGMENT_M);
        gr_spill(sums[0]);
        GR_EACH_QUAD(quad) {
            uvec2 at = corner + gr_place(float(4 * quad));
            gr_store(at.y, at.x, gr_spilled(quad));
        }
        EACH(kept, DOWN * ACROSS - 1) sums[kept] = sums[kept + 1];  // As GR_DROP_FIRST does, and why.
    }
}

void main() {
    if (!gr_find_work(QUERIES, COLUMNS)) return;
    q_fetch(work.first_query, p.queries);
    k_fetch(work.first_key, work.end_key);
    v_fetch(work.first_key, work.end_key);
    bool alike = gr_learn_fragments() || (TRICK & 1) != 0;
    q_stage();
    barrier();
    uint first_line = gl_SubgroupID * DOWN * FRAGMENT_M;
    first_query = work.first_query + first_line;
    EACH(i, DOWN) {
        EACH(d, DEEP) {
            uint at = (first_line + i * FRAGMENT_M) * K_PITCH + d * FRAGMENT_K / 8;
            coopMatLoad(queries[i * DEEP + d], staged, at, K_PITCH, gl_CooperativeMatrixLayoutRowMajor);
        }
        EACH(c, ACROSS) sums[i * ACROSS + c] = Sums(0);
        peaks[i] = Sums(-GR_HUGE);
        totals[i] = Sums(0);
    }
    // A subgroup past the last query, or before a causal block's keys, only helps to stage them.
    uint end_key = first_query >= p.queries ? 0 : CAUSAL ? first_query + DOWN * FRAGMENT_M : p.keys;

    for (uint key = work.first_key; key < work.end_key; key += KEYS) {
        barrier();
        k_stage();
        v_stage();
        barrier();
        k_fetch(key + KEYS, work.end_key);
        v_fetch(key + KEYS, work.end_key);
        if (key < end_key) {
            find_scores();
            hide_scores(key);
            raise_peaks();
            find_weights(alike);
            add_values();
        }
    }
    if (first_query < p.queries) store_results();
}
