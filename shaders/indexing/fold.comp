#version 450
// One level of a tree that folds each run of rows with equal keys into its first row, in place.
// Before it, the first row of a run and every span-th row hold the fold of their run up to the next
// multiple of span. After it the same holds for RADIX * span. A row that one
// invocation writes, no other reads.
#define GR_RESTRICT
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/values.glsl"

layout(constant_id = 2) const uint RADIX = 32;
GR_OUTPUT(0, y, ${type})
GR_INPUT(1, x, ${type})
layout(binding = 2) readonly buffer Keys { uint keys[]; };
layout(push_constant) uniform Params { uint rows, columns, span; } p;

void main() {
    uint quads = gr_ceil_div(p.columns, 4);
    uint row = gr_invocation() / quads, column = gr_invocation() % quads * 4;
    if (row >= p.rows) return;
    uint key = keys[row], block = RADIX * p.span;
    if (row % block != 0 && keys[row - 1] == key) return;

    uint next = (row / p.span + 1) * p.span, end = min((row / block + 1) * block, p.rows);
    if (next >= end || keys[next] != key) return;
    uint count = min(p.columns - column, 4);
    bool aligned = p.columns % 4 == 0;
    ${type}_VALUES total = x_run(row * p.columns + column, 1, count, aligned);
    for (; next < end && keys[next] == key; next += p.span) {
        total = gr_${op | lower}(total, x_run(next * p.columns + column, 1, count, aligned));
    }
    y_run(row * p.columns + column, count, aligned, total);
}
