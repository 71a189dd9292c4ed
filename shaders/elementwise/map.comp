#version 450
// y = op(x0, x1, ...) over strided views of one shape, four elements at a time.
// With no op it copies, or converts TO_ another type. PAD appends zeros to the last axis.
#define GR_RESTRICT
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/values.glsl"
#include "lib/math/generic.glsl"
#include "lib/math/integer_arithmetic.glsl"
#include "lib/math/remainder.glsl"
{% set converts = op and op.startswith("TO_") %}
{% set result = "INT" if gives_bool else op[3:] if converts else type %}
{% set sources = [type] * arity + ["FP32"] * parameters %}

// How an operand's next four elements lie in memory.
const uint ADJACENT = 0, REPEATED = 1, SCATTERED = 2;
const uint MAX_RANK = 5;

layout(constant_id = 2) const uint RANK = 1;
layout(constant_id = 3) const uint QUADS_EACH = 1;
layout(constant_id = 4) const uint Y_ACCESS = ADJACENT;
GR_OUTPUT(0, y, ${result})
{% for source in sources %}
layout(constant_id = ${5 + loop.index0}) const uint X${loop.index0}_ACCESS = ADJACENT;
GR_INPUT(${loop.index}, x${loop.index0}, ${source})
{% endfor %}

// Axes run from the fastest to the slowest, whose size is not needed.
layout(push_constant) uniform Params {
    uint count;
    uint sizes[MAX_RANK - 1];
    uint offsets[${sources | length + 1}];
    int strides[${sources | length + 1} * MAX_RANK];
#ifdef PAD
    uint unpadded;
#endif
} p;

uvec4 locate(uint operand, uvec4 elements) {
    uvec4 at = uvec4(p.offsets[operand]);
    [[unroll]] for (uint axis = 0; axis + 1 < RANK; axis++) {
        uvec4 coordinates = elements % p.sizes[axis];
#ifdef PAD
        if (operand == 1 && axis == 0) coordinates = min(coordinates, p.unpadded - 1);
#endif
        at += coordinates * uint(p.strides[operand * MAX_RANK + axis]);
        elements /= p.sizes[axis];
    }
    return at + elements * uint(p.strides[operand * MAX_RANK + RANK - 1]);
}

${result}_VALUES evaluate(uint first, bool whole) {
    uvec4 elements = whole ? first + GR_LANES : min(first + GR_LANES, p.count - 1);
{% for source in sources %}
{% set x, access = "x" ~ loop.index0, "X" ~ loop.index0 ~ "_ACCESS" %}
    uvec4 ${x}_at = locate(${loop.index}, ${access} == REPEATED ? elements.xxxx : elements);
    ${source}_VALUES ${x} = ${access} == ADJACENT && whole ? ${x}_quad(${x}_at.x) : ${x}_gather(${x}_at);
{% endfor %}
{% if op == "PAD" %}
    return gr_select(lessThan(elements % p.sizes[0], uvec4(p.unpadded)), x0, ${type}_ZERO);
{% elif converts or not op %}
    return ${result}_from(x0);
{% else %}
    return ${result}_from(gr_${op | lower}({% for _ in sources %}x${loop.index0}${"" if loop.last else ", "}{% endfor %}));
{% endif %}
}

void store(uint first, uint count, ${result}_VALUES values) {
    uvec4 at = locate(0, first + GR_LANES);
    if (Y_ACCESS == ADJACENT && count == 4) y_quad(at.x, values);
    else y_scatter(at, count, values);
}

void main() {
    uint quad = gr_workgroup() * THREADS * QUADS_EACH + gl_LocalInvocationID.x;
    if (quad + (QUADS_EACH - 1) * THREADS < p.count / 4) {
        // All loads are issued before the first store, to keep the memory system busy.
        ${result}_VALUES values[QUADS_EACH];
        [[unroll]] for (uint i = 0; i < QUADS_EACH; i++) {
            values[i] = evaluate(4 * (quad + i * THREADS), true);
        }
        [[unroll]] for (uint i = 0; i < QUADS_EACH; i++) {
            store(4 * (quad + i * THREADS), 4, values[i]);
        }
        return;
    }
    for (uint i = 0; i < QUADS_EACH && quad < gr_ceil_div(p.count, 4); i++, quad += THREADS) {
        store(4 * quad, min(p.count - 4 * quad, 4), evaluate(4 * quad, false));
    }
}
