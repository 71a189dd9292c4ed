#version 450
// Fused attention on matrix units: float16 operands and weights, float32 scores and sums. Each
// subgroup keeps a fragment's height of queries in registers, and the workgroup streams the keys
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

layout(constant_id = 4) const uint SUBGROUPS = 2;
layout(constant_id = 5) const uint KEYS = 64;
layout(constant_id = 6) const uint DEPTH = 64;    // Of q and k, in whole fragments.
layout(constant_id = 7) const uint COLUMNS = 64;  // Of a slice of v, likewise.
layout(constant_id = 8) const bool MAY_BE_ALIKE = true;  // Not if Sums and Lefts differ in shape.
#include "lib/fragments.glsl"

const uint QUERIES = SUBGROUPS * FRAGMENT_M;
// Fragments: along the depth, across the scores, across the weights and across the columns.
const uint DEEP = DEPTH / FRAGMENT_K, SCORES = KEYS / FRAGMENT_N, WEIGHTS = KEYS / FRAGMENT_K;
const uint ACROSS = COLUMNS / FRAGMENT_N;
// The peak weighs 2^7, which keeps small weights clear of float16's floor, and the largest under 2^15.
const float PEAK_TWOS = 7, HEADROOM = 5.5;

// Vectors of eight elements. A spare one in each line keeps a fragment's lines in different banks.
const uint K_PITCH = DEPTH / 8 + 1, V_PITCH = COLUMNS / 8 + 1;
const uint V_START = KEYS * K_PITCH, STREAMED = V_START + KEYS * V_PITCH;
shared uvec4 staged[STREAMED > QUERIES * K_PITCH ? STREAMED : QUERIES * K_PITCH];  // At first, q.

#define EACH(i, count) [[unroll]] for (uint i = 0; i < count; i++)

// The vector and the line of a block that this invocation moves in a turn.
uvec2 place_in_block(uint turn, uint vectors) {
    uint own = gl_LocalInvocationID.x;
    if (THREADS % vectors == 0) return uvec2(own % vectors, own / vectors + turn * (THREADS / vectors));
    return uvec2((turn * THREADS + own) % vectors, (turn * THREADS + own) / vectors);
}

// x_begin finds a head's rows, x_fetch starts to load some, with zeros past their ends, and x_stage
// shares those.
{% for x, lines, width, start in [("q", "QUERIES", "DEPTH", 0), ("k", "KEYS", "DEPTH", 0), ("v", "KEYS", "COLUMNS", "V_START")] %}
layout(binding = ${loop.index}) restrict readonly buffer ${x}_Vectors { uvec4 ${x}[]; };
const uint ${x}_VECTORS = ${width} / 8, ${x}_TURNS = (${lines} * ${x}_VECTORS + THREADS - 1) / THREADS;
uvec4 ${x}_fetched[${x}_TURNS];
uint ${x}_first, ${x}_step, ${x}_width;

void ${x}_begin(uint group, uint first_column, uint columns) {
    ${x}_first = (gr_row(p.${x}_view, group, 0) + first_column) / 8;
    ${x}_step = p.${x}_view.z >> 3;
    ${x}_width = gr_ceil_div(columns - first_column, 8);
}

void ${x}_fetch(uint first_row, uint end_row) {
    EACH(turn, ${x}_TURNS) {
        uvec2 at = place_in_block(turn, ${x}_VECTORS) + uvec2(0, first_row);
        uint index = ${x}_first + at.y * ${x}_step + at.x;
        ${x}_fetched[turn] = uvec4(0);
        if (all(lessThan(at, uvec2(${x}_width, end_row)))) ${x}_fetched[turn] = ${x}[index];
    }
}

void ${x}_stage() {
    EACH(turn, ${x}_TURNS) {
        uvec2 at = place_in_block(turn, ${x}_VECTORS);
        bool in_block = (turn + 1) * THREADS <= ${lines} * ${x}_VECTORS || at.y < ${lines};
        if (in_block) staged[${start} + at.y * (${x}_VECTORS + 1) + at.x] = ${x}_fetched[turn];
    }
}
{% endfor %}

// A driver does not unroll a loop with barriers, and an array that it indexes then lives in memory.
{% macro written_out(function, count, most) %}
{% for i in range(most) %}if (${i} < ${count}) ${function}(${i}); {% endfor %}
{% endmacro %}

uint first_query;  // This subgroup's.
Left queries[DEEP], weights[WEIGHTS];
Sums scores[SCORES], sums[ACROSS];
Sums peaks, totals;  // Alike along each row.

void find_scores() {
    EACH(j, SCORES) scores[j] = Sums(0);
    EACH(d, DEEP) EACH(j, SCORES) {
        Right keys;
        uint at = j * FRAGMENT_N * K_PITCH + d * FRAGMENT_K / 8;
        coopMatLoad(keys, staged, at, K_PITCH, gl_CooperativeMatrixLayoutColumnMajor);
        scores[j] = coopMatMulAdd(queries[d], keys, scores[j]);
    }
    EACH(j, SCORES) GR_EACH_ELEMENT(e) {
        precise float scaled = scores[j][e] * p.scale;  // Rounded once, so that the peak less itself is 0.
        scores[j][e] = scaled;
    }
}

void hide_scores(uint first_key) {
#ifdef MASK
    Sums places = gr_numbering();
    EACH(j, SCORES) GR_EACH_ELEMENT(e) {
        uvec2 at = gr_place(places[e]) + uvec2(first_key + j * FRAGMENT_N, first_query);
        scores[j][e] = gr_masked(vec4(scores[j][e]), at.yyyy, at.x).x;
    }
#endif
    if (first_key + KEYS <= (CAUSAL ? min(work.end_key, first_query + 1) : work.end_key)) return;
    Sums numbers = gr_numbering();
    GR_EACH_ELEMENT(e) {
        uvec2 at = gr_place(numbers[e]) + uvec2(first_key, first_query);
        int seen = int((CAUSAL ? min(work.end_key, at.y + 1) : work.end_key) - at.x);
        EACH(j, SCORES) scores[j][e] = int(j * FRAGMENT_N) < seen ? scores[j][e] : -GR_INF;
    }
}

void raise_peaks() {
    Sums tops = peaks, fading = Sums(1);
    bool passed = false;
    GR_EACH_ELEMENT(e) {
        EACH(j, SCORES) tops[e] = max(tops[e], scores[j][e]);  // A NaN's weight still carries it.
        passed = passed || tops[e] - peaks[e] > HEADROOM;
    }
    if (subgroupAny(passed)) {
        tops = gr_row_maxima(tops);
        GR_EACH_ELEMENT(e) fading[e] = exp2((peaks[e] - tops[e]) * GR_LOG2E);
        peaks = tops;
    }
    // Under the condition, this would make a driver keep two copies of the sums.
    totals = totals * fading;
    EACH(c, ACROSS) sums[c] = sums[c] * fading;
}

void convert_through_memory(uint span) {
    const uint PUT = SPAN / FRAGMENT_N, TAKEN = SPAN / FRAGMENT_K;
    Sums numbers = gr_numbering();
    gr_meet();
    EACH(j, PUT) gr_put(scores[span * PUT + j], numbers, j);
    gr_meet();
    EACH(j, TAKEN) weights[span * TAKEN + j] = gr_taken(j);
}

void find_weights(bool alike) {
    EACH(j, SCORES) GR_EACH_ELEMENT(e) {
        precise float below = scores[j][e] - peaks[e];
        scores[j][e] = exp2(fma(below, GR_LOG2E, PEAK_TWOS));
    }
    if (alike) {
        EACH(j, WEIGHTS) GR_EACH_ELEMENT(e) weights[j][e] = float16_t(scores[j][e]);
    } else {
        ${written_out("convert_through_memory", "KEYS / SPAN", 8)}
    }
}

void add_values() {
    EACH(j, WEIGHTS) {
        totals = coopMatMulAdd(weights[j], Right(1), totals);
        EACH(c, ACROSS) {
            Right values;
            uint at = V_START + j * FRAGMENT_K * V_PITCH + c * FRAGMENT_N / 8;
            coopMatLoad(values, staged, at, V_PITCH, gl_CooperativeMatrixLayoutRowMajor);
            sums[c] = coopMatMulAdd(weights[j], values, sums[c]);
        }
    }
}

void store_fragment(uint c) {
    gr_spill(sums[c]);
    GR_SHARE_OF(quad, QUADS) {
        uint column = work.first_column + c * FRAGMENT_N + quad % ROW_QUADS * 4;
        gr_store(first_query + quad / ROW_QUADS, column, gr_spilled(quad));
    }
}

void store_results() {
#ifdef PARTIAL
    Sums numbers = gr_numbering();
    GR_EACH_ELEMENT(e) {
        uvec2 at = gr_place(numbers[e]) + uvec2(work.first_column, first_query);
        if (at.x == 0) gr_store_summary(at.y, peaks[e], totals[e]);
    }
#else
    GR_EACH_ELEMENT(e) {
        float share = gr_share(totals[e]);
        EACH(c, ACROSS) sums[c][e] = gr_normalized(vec4(sums[c][e]), share).x;
    }
#endif
    ${written_out("store_fragment", "ACROSS", 16)}
}

void main() {
    if (!gr_find_work(QUERIES, COLUMNS)) return;
    q_begin(1, 0, p.depth);
    q_fetch(work.first_query, p.queries);
    k_begin(p.k_group, 0, p.depth);
    k_fetch(work.first_key, work.end_key);
    v_begin(p.v_group, work.first_column, p.columns);
    v_fetch(work.first_key, work.end_key);
    gr_write_numberings();
    q_stage();
    barrier();
    first_query = work.first_query + gl_SubgroupID * FRAGMENT_M;
    EACH(d, DEEP) {
        uint at = gl_SubgroupID * FRAGMENT_M * K_PITCH + d * FRAGMENT_K / 8;
        coopMatLoad(queries[d], staged, at, K_PITCH, gl_CooperativeMatrixLayoutRowMajor);
    }
    EACH(c, ACROSS) sums[c] = Sums(0);
    peaks = Sums(-GR_HUGE);
    totals = Sums(0);
    bool alike = MAY_BE_ALIKE && gr_are_alike();

    for (uint key = work.first_key; key < work.end_key; key += KEYS) {
        barrier();
        k_stage();
        v_stage();
        barrier();
        k_fetch(key + KEYS, work.end_key);
        v_fetch(key + KEYS, work.end_key);
        find_scores();
        hide_scores(key);
        raise_peaks();
        find_weights(alike);
        add_values();
    }
    store_results();
}
