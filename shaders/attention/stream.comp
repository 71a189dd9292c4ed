#version 450
// softmax(scale * q @ k.T + mask) @ v, without ever storing the scores. A workgroup takes QUERIES
// queries and a slice of v's columns, and streams the keys past them, KEYS at a time, keeping each
// query's largest score so far and its sums relative to that. An invocation has four queries; the
// ACROSS invocations that share them divide first the keys and then the columns among themselves.
#include "lib/attention_work.glsl"
GR_INPUT(1, q, ${precision})
GR_INPUT(2, k, ${precision})
GR_INPUT(3, v, ${precision})

layout(constant_id = 4) const uint QUADS_EACH = 2;  // Of the columns.

const uint ACROSS = 8, DOWN = THREADS / ACROSS, QUERIES = 4 * DOWN, KEYS = 4 * ACROSS;
// Rows of q and then of k are staged SLICE quads at a time. A spare quad spreads them over the banks.
const uint SLICE = 4, PITCH = SLICE + 1;
shared vec4 staged[(QUERIES + KEYS) * PITCH];
shared vec4 weights[KEYS * (DOWN + 1)];  // [key, down], with a lane for each query.

uint down, across;

// Rows past the end repeat the last, as their scores are not used.
void stage(uint first_key, uint first_depth) {
    uint place = gl_LocalInvocationID.x % SLICE, at = first_depth + 4 * place;
    const uint LINES = THREADS / SLICE;
    [[unroll]] for (uint i = 0; i < QUERIES / LINES; i++) {
        uint line = i * LINES + gl_LocalInvocationID.x / SLICE;
        uint row = gr_row(p.q_view, 1, min(work.first_query + line, p.queries - 1));
        staged[line * PITCH + place] = at < p.depth ? q_quad(row + at) : vec4(0);
    }
    [[unroll]] for (uint i = 0; i < KEYS / LINES; i++) {
        uint line = i * LINES + gl_LocalInvocationID.x / SLICE;
        uint row = gr_row(p.k_view, p.k_group, min(first_key + line, p.keys - 1));
        staged[(QUERIES + line) * PITCH + place] = at < p.depth ? k_quad(row + at) : vec4(0);
    }
}

// Column j is for the key `first_key + j * ACROSS + across`.
mat4 dot_products(uint first_key) {
    mat4 sums = mat4(0);
    for (uint depth = 0; depth < p.depth; depth += 4 * SLICE) {
        stage(first_key, depth);
        barrier();
        [[unroll]] for (uint place = 0; place < SLICE; place++) {
            mat4 queries, keys;
            [[unroll]] for (uint i = 0; i < 4; i++) {
                queries[i] = staged[(i * DOWN + down) * PITCH + place];
                keys[i] = staged[(QUERIES + i * ACROSS + across) * PITCH + place];
            }
            queries = transpose(queries);
            [[unroll]] for (uint j = 0; j < 4; j++) {
                [[unroll]] for (uint d = 0; d < 4; d++) sums[j] += queries[d] * keys[j][d];
            }
        }
        barrier();
    }
    return sums;
}

vec4 masked(vec4 scores, uvec4 queries, uint key) {
    scores = gr_masked(scores, queries, key);
    return CAUSAL ? mix(scores, vec4(-GR_INF), lessThan(queries, uvec4(key))) : scores;
}

vec4 v_values(uint key, uint column) {
    uint at = gr_row(p.v_view, p.v_group, key) + column;
    return key < p.keys && column < p.columns ? v_quad(at) : vec4(0);
}

// The largest of the values of the invocations that share queries. `staged` must be free.
vec4 largest_across(vec4 mine) {
    staged[across * (DOWN + 1) + down] = mine;
    barrier();
    [[unroll]] for (uint i = 0; i < ACROSS; i++) mine = max(mine, staged[i * (DOWN + 1) + down]);
    return mine;
}

void main() {
    down = gl_LocalInvocationID.x / ACROSS;
    across = gl_LocalInvocationID.x % ACROSS;
    if (!gr_find_work(QUERIES, 4 * ACROSS * QUADS_EACH)) return;
    uint first_column = work.first_column + 4 * across, end_key = work.end_key;
    uvec4 queries = work.first_query + uvec4(down, down + DOWN, down + 2 * DOWN, down + 3 * DOWN);

    vec4 peak = vec4(-GR_INF), total = vec4(0), sums[4 * QUADS_EACH];
    [[unroll]] for (uint i = 0; i < 4 * QUADS_EACH; i++) sums[i] = vec4(0);
    for (uint first_key = work.first_key; first_key < end_key; first_key += KEYS) {
        mat4 scores = dot_products(first_key) * p.scale;
        vec4 old_peak = peak;
        [[unroll]] for (uint j = 0; j < 4; j++) {
            uint key = first_key + j * ACROSS + across;
            scores[j] = key < end_key ? masked(scores[j], queries, key) : vec4(-GR_INF);
            peak = max(peak, scores[j]);  // If this drops a NaN, its weight still carries it.
        }
        peak = largest_across(peak);
        [[unroll]] for (uint j = 0; j < 4; j++) {
            weights[(j * ACROSS + across) * (DOWN + 1) + down] = gr_weight(scores[j], peak);
        }
        barrier();  // The one in `largest_across` keeps the next weights from coming too early.

        vec4 fading = gr_weight(old_peak, peak);
        total *= fading;
        [[unroll]] for (uint i = 0; i < 4 * QUADS_EACH; i++) sums[i] *= fading[i / QUADS_EACH];
        for (uint key = 0; key < min(end_key - first_key, KEYS); key += 4) {
            [[unroll]] for (uint j = 0; j < 4; j++) {  // So that several loads are under way at once.
                vec4 weight = weights[(key + j) * (DOWN + 1) + down];
                total += weight;
                [[unroll]] for (uint c = 0; c < QUADS_EACH; c++) {
                    vec4 values = v_values(first_key + key + j, first_column + 4 * ACROSS * c);
                    [[unroll]] for (uint i = 0; i < 4; i++) sums[i * QUADS_EACH + c] += weight[i] * values;
                }
            }
        }
    }

    // Written out, as a driver that declined to unroll this would keep the sums in memory.
{% for i in range(4) %}
#ifdef PARTIAL
    if (first_column == 0) gr_store_summary(queries[${i}], peak[${i}], total[${i}]);
#endif
    [[unroll]] for (uint c = 0; c < QUADS_EACH; c++) {
        vec4 values = sums[${i} * QUADS_EACH + c];
#ifndef PARTIAL
        values = gr_normalized(values, gr_share(total[${i}]));
#endif
        gr_store(queries[${i}], first_column + 4 * ACROSS * c, values);
    }
{% endfor %}
}
