#version 450
// y = gr_<op>(x0, x1, ..., parameters) over strided views of one shape, four elements at a time.
// With no op it copies, and TO_<type> converts. PAD appends zeros to the last axis.
// An image is viewed as its lanes, whether they are a buffer's elements or an IMAGE's texels.
// A chain is rendered at run time: `_ops/formula.py` gives the `statements` that replace the op.
{% set is_chain = statements is defined %}
#define GR_RESTRICT
{% if is_chain %}
bool for_halves, signed_values;  // Set before each op, and so known to the compiler.
#define GR_FOR_HALVES for_halves
#define SIGNED signed_values
#define MAX_RANK ${rank}
{% else %}
{% set converts = op and op.startswith("TO_") %}
{% set result = "INT" if gives_bool else op[3:] if converts else type %}
{% set sources = [type] + ["FP32" if op in ("SCALE", "SCALE_SHIFT") else type] * (arity - 1) %}
{% endif %}
#include "lib/grid.glsl"
#include "lib/images.glsl"
#include "lib/math/generic.glsl"
{% if is_chain %}
#include "lib/formula.glsl"
#include "lib/math/integer_arithmetic.glsl"
{% elif op and type in ("FP32", "FP16") %}
#include "lib/math/all.glsl"
{% elif op %}
#include "lib/math/integer_arithmetic.glsl"
{% endif %}

layout(constant_id = 4) const bool HAS_SPARE_LANES = false;
${"GR_TEXEL_OUTPUT" if storage else "GR_OUTPUT"}(0, y, ${result})
{% for source in sources %}
${"GR_TEXEL_INPUT" if storage else "GR_INPUT"}(${loop.index}, x${loop.index0}, ${source})
{% endfor %}

#define GR_VIEWS ${sources | length + 1}
{% if is_chain %}
#define GR_MORE_PARAMS uint image_channels, image_width{% if words %}, numbers[${words}]{% endif %};
{% elif op == "PAD" %}
#define GR_MORE_PARAMS uint image_channels, image_width, unpadded;
#define GR_CONFINE(view, axis, at) if (view == 1 && axis == 0) at = min(at, p.unpadded - 1)
{% elif parameters %}
#define GR_MORE_PARAMS uint image_channels, image_width; float parameters[${parameters}];
{% else %}
#define GR_MORE_PARAMS uint image_channels, image_width;
{% endif %}
#include "lib/views.glsl"
{% for source in sources %}
layout(constant_id = ${5 + loop.index}) const uint X${loop.index0}_ACCESS = ADJACENT;
{% endfor %}

struct Inputs {
{% for source in sources %}
    ${source}_VALUES x${loop.index0};
{% endfor %}
};

Inputs load(uint first, bool whole) {
    uvec4 elements = whole ? first + GR_LANES : min(first + GR_LANES, p.count - 1), at;
    Inputs inputs;
{% for source in sources %}
{% set x, access = "x" ~ loop.index0, "X" ~ loop.index0 ~ "_ACCESS" %}
    at = gr_locate(${loop.index}, ${access} == REPEATED ? elements.xxxx : elements);
    inputs.${x} = ${access} == ADJACENT && whole ? ${x}_quad(at.x) : ${x}_gather(at);
{% endfor %}
    return inputs;
}

${result}_VALUES evaluate(uint first, Inputs inputs) {
{% if is_chain %}
    ${statements | join("\n    ")}
{% elif op == "PAD" %}
    bvec4 inside = lessThan((first + GR_LANES) % p.sizes[0], uvec4(p.unpadded));
    return gr_select(inside, inputs.x0, ${type}_ZERO);
{% elif converts or not op %}
    return ${result}_from(inputs.x0);
{% else %}
    return ${result}_from(gr_${op | lower}(inputs.x0
        {% for i in range(1, arity) %}, inputs.x${i}{% endfor %}
        {% for i in range(parameters) %}, p.parameters[${i}]{% endfor %}));
{% endif %}
}

void store(uint first, uint count, ${result}_VALUES values) {
    if (HAS_SPARE_LANES) {
        uint block = gr_block_of(first, p.image_width, p.image_channels);
        values = gr_select(gr_is_spare(block, p.image_channels), ${result}_ZERO, values);
    }
    uvec4 at = gr_locate(0, first + GR_LANES);
{% if is_chain %}
    // Waiting for all four makes a CPU interleave them, rather than finish and store each in turn.
    at += any(gr_nonzero(values)) ? GR_HIDDEN_ZERO : 0u;
{% endif %}
    if (Y_ACCESS == ADJACENT && count == 4) y_quad(at.x, values);
    else y_scatter(at, count, values);
}

#include "lib/map.glsl"
