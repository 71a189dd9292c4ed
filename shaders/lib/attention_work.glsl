// What the fused attention kernels share: their operands, and which part of the work is whose.
// The includer declares q, k and v, at bindings 1 to 3.
#include "grid.glsl"
#include "buffers.glsl"
#include "attention.glsl"
#if defined(FP16) && !defined(PARTIAL)
GR_OUTPUT(0, y, FP16)
#else
GR_OUTPUT(0, y, FP32)
#endif
#ifdef MASK
GR_INPUT(4, mask, INT)  // Its width tells bool, float16 and float32 apart.
#endif

layout(constant_id = 2) const bool Y_ALIGNED = false;
layout(constant_id = 3) const bool CAUSAL = false;
layout(constant_id = 11) const float HIDDEN = 0;  // The score where a bool mask is false.

layout(push_constant) uniform Params {
    // Strides from batch to batch, head to head and row to row, and the offset. The rows of q, k and
    // v are aligned vectors, padded with zeros.
    ivec4 y_view, q_view, k_view, v_view, mask_view;
    int mask_step;
    uint batches, heads, queries, keys, depth, columns;
    uint k_group, v_group;    // How many heads of q share one of k, and one of v.
    uint splits, split_keys;  // With PARTIAL, each workgroup takes a part of the keys.
    float scale;
} p;

// A workgroup's share: some queries of one head, a slice of v's columns, and a run of keys.
struct Work {
    uint split, batch, head, first_query, first_column, first_key, end_key;
} work;

bool gr_find_work(uint queries, uint columns) {
    uint rest = gr_workgroup(), blocks = gr_ceil_div(p.queries, queries);
    work.first_column = p.columns > columns ? gr_take(rest, gr_ceil_div(p.columns, columns)) * columns : 0;
    // Causal blocks differ in length, and the longest of all heads go first.
    if (CAUSAL) work.head = gr_take(rest, p.heads);
    work.first_query = (blocks - 1 - gr_take(rest, blocks)) * queries;
    if (!CAUSAL) work.head = gr_take(rest, p.heads);
#ifdef PARTIAL
    work.batch = gr_take(rest, p.batches);
    work.split = rest;
#else
    work.batch = rest;
    work.split = 0;
#endif
    work.first_key = work.split * p.split_keys;
    work.end_key = min(work.first_key + p.split_keys, p.keys);
    if (CAUSAL) work.end_key = min(work.end_key, work.first_query + queries);
    return work.batch < p.batches && work.split < p.splits;
}

uint gr_row(ivec4 view, uint group, uint row) {
    return view.x * work.batch + view.y * (group > 1 ? work.head / group : work.head) + view.z * row + view.w;
}

// Scores of one key under the mask. A query or key past the end reads the last one's.
vec4 gr_masked(vec4 scores, uvec4 queries, uint key) {
#ifdef MASK
    uvec4 rows = p.mask_view.z * min(queries, p.queries - 1);
    uvec4 bits = mask_gather(gr_row(p.mask_view, 1, 0) + rows + p.mask_step * min(key, p.keys - 1));
    if (mask_BITS == 8) return mix(scores, vec4(HIDDEN), equal(bits, uvec4(0)));
    vec4 addends = mask_BITS == 16 ? FP16_from_bits(bits) : FP32_from_bits(bits);
    // A graph that is written out adds in float16, whose lowest numbers swallow a score.
    if (mask_BITS == 16 && UNDEFINED != BLIND) scores *= max(step(-32767.0, addends), 1e-20);
    scores += addends;
#endif
    return scores;
}

// The splits of a PARTIAL result are further batches.
uint gr_y_row(uint query) { return gr_row(p.y_view, 1, query) + work.split * p.batches * p.y_view.x; }

void gr_store(uint query, uint column, vec4 values) {
    if (query < p.queries && column < p.columns) {
        y_run(gr_y_row(query) + column, p.columns - column, Y_ALIGNED, values);
    }
}

void gr_store_summary(uint query, float peak, float total) {
    if (query < p.queries) y_quad(gr_y_row(query) + gr_partial_pitch(p.columns) - 4, vec4(peak, total, 0, 0));
}
