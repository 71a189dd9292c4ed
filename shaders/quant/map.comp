#version 450
// Elementwise functions of stored integers, over strided views of one shape.
//   ADD, SUB, MUL, REQUANTIZE   TFLite's, rounding twice
//   SIGMOID, TANH               TFLite's, of int16
//   LOOKUP                      a table's entry for each int8, from -128 on
//   QUANTIZE, DEQUANTIZE        from and to floats; x1 is the scale and x2 the zero point
//   QUANTIZE_SUMS               ONNX's, of int32 sums; x1 is a float32 factor
//   QUOTIENT                    of float32 scales, correctly rounded
#include "lib/buffers.glsl"
#include "lib/grid.glsl"
{% set values = {"INT": "ivec4", "FP32": "vec4", "FP16": "vec4"} %}
{% set result = {"DEQUANTIZE": type, "QUOTIENT": "FP32"}.get(op, "INT") %}
{% if op in ("QUANTIZE", "QUANTIZE_SUMS") %}
{% set sources = [type or "INT", type or "FP32", "INT"] %}
#include "lib/math/quotient.glsl"
#define GR_MORE_PARAMS int low, high;
{% elif op == "DEQUANTIZE" %}
{% set sources = ["INT", type, "INT"] %}
{% elif op == "QUOTIENT" %}
{% set sources = ["FP32", "FP32"] %}
#include "lib/math/quotient.glsl"
{% elif op == "LOOKUP" %}
{% set sources = ["INT"] %}
GR_INPUT(2, table, INT)
{% elif op in ("SIGMOID", "TANH") %}
{% set sources = ["INT"] %}
#include "lib/quantized_gates.glsl"
#define GR_MORE_PARAMS int multiplier, right_shift;
{% else %}
{% set sources = ["INT"] * (1 if op == "REQUANTIZE" else 2) %}
#include "lib/requantize.glsl"
// For each view; a shift takes a byte, or they would not all fit. The bounds lack the zero point.
#define GR_MORE_PARAMS int zero_points[GR_VIEWS], multipliers[GR_VIEWS]; uint shifts; int low, high;
{% endif %}

#define GR_VIEWS ${sources | length + 1}
#include "lib/views.glsl"
GR_OUTPUT(0, y, ${result})
{% for source in sources %}
GR_INPUT(${loop.index}, x${loop.index0}, ${source})
layout(constant_id = ${5 + loop.index}) const uint X${loop.index0}_ACCESS = ADJACENT;
{% endfor %}

struct Inputs {
{% for source in sources %}
    ${values[source]} x${loop.index0};
{% endfor %}
};

Inputs load(uint first, bool whole) {
    uvec4 elements = whole ? first + GR_LANES : min(first + GR_LANES, p.count - 1), at;
    Inputs inputs;
{% for source in sources %}
{% set x, access = "x" ~ loop.index0, "X" ~ loop.index0 ~ "_ACCESS" %}
    at = gr_locate(${loop.index}, ${access} == REPEATED ? elements.xxxx : elements);
    inputs.${x} = ${values[source]}(${access} == ADJACENT && whole ? ${x}_quad(at.x) : ${x}_gather(at));
{% endfor %}
    return inputs;
}

void store(uint first, uint count, ${values[result]} values) {
    uvec4 at = gr_locate(0, first + GR_LANES);
    if (Y_ACCESS == ADJACENT && count == 4) y_quad(at.x, ${result}_VALUES(values));
    else y_scatter(at, count, ${result}_VALUES(values));
}

#if defined(QUANTIZE) || defined(QUANTIZE_SUMS)

vec4 quotient(vec4 x, vec4 scale) {
#ifdef FP16
    vec4 q = gr_exact_div(x, scale);  // Rounded by hand: NVIDIA drops a pack that an unpack undoes.
    return FP16_from_bits(uvec4(gr_half_bits(q.x), gr_half_bits(q.y), gr_half_bits(q.z), gr_half_bits(q.w)));
#else
    // The device's own quotient rounds to the same whole number, unless it is within 8 ULP of a tie.
    precise vec4 q = x / scale, from_tie = 0.5 - abs(q - roundEven(q));
    bool is_plain = all(gr_within(scale, exp2(-100.0), exp2(100.0))) && all(gr_is_finite(q));
    if (is_plain && all(greaterThan(from_tie, abs(q) * exp2(-20.0)))) return q;
    return gr_exact_div(x, scale);
#endif
}

ivec4 evaluate(uint first, Inputs inputs) {
    const int LOWEST = int(GR_SIGN_BIT), HIGHEST = ~LOWEST;
#ifdef QUANTIZE_SUMS
    precise vec4 q = vec4(inputs.x0) * inputs.x1;
#else
    vec4 q = quotient(inputs.x0, inputs.x1);
#endif
#if defined(TIES_TO_EVEN) || defined(QUANTIZE_SUMS)
    ivec4 rounded = ivec4(roundEven(q));
#else
    precise vec4 fraction = q - trunc(q);
    ivec4 rounded = ivec4(q) + ivec4(2.0 * fraction);  // Twice the fraction is 1 or more from a tie on.
#endif
    ivec4 limit = mix(ivec4(HIGHEST), ivec4(LOWEST), gr_or(gr_signbit(q), gr_is_nan(q)));
    ivec4 whole = mix(limit, rounded, gr_below(q, 2147483648.0));
    return clamp(whole, p.low - inputs.x2, p.high - inputs.x2) + inputs.x2;
}

#elif defined(DEQUANTIZE)

vec4 evaluate(uint first, Inputs inputs) {
    precise vec4 y = vec4(inputs.x0 - inputs.x2) * inputs.x1;
    return y;
}

#elif defined(QUOTIENT)

vec4 evaluate(uint first, Inputs inputs) { return gr_exact_div(inputs.x0, inputs.x1); }

#elif defined(LOOKUP)

ivec4 evaluate(uint first, Inputs inputs) { return ivec4(table_gather(uvec4(inputs.x0 + 128))); }

#elif defined(SIGMOID) || defined(TANH)

ivec4 evaluate(uint first, Inputs inputs) {
    int half_step = int(1u << p.right_shift >> 1);
    return gr_gate_${op | lower}((inputs.x0 * p.multiplier + half_step) >> p.right_shift);
}

#else

ivec4 rescaled(int view, ivec4 a) {
    return gr_double32(a, ivec4(p.multipliers[view]), ivec4(bitfieldExtract(int(p.shifts), 8 * view, 8)));
}

ivec4 evaluate(uint first, Inputs inputs) {
    ivec4 a = inputs.x0 - p.zero_points[1];
#ifdef MUL
    a *= inputs.x1 - p.zero_points[2];
#elif !defined(REQUANTIZE)
    const int HEADROOM = x0_BITS == 8 ? 20 : 15;
    ivec4 b = inputs.x1 - p.zero_points[2];
    a = rescaled(1, a << HEADROOM) ${"-" if op == "SUB" else "+"} rescaled(2, b << HEADROOM);
#endif
    return clamp(rescaled(0, a), p.low, p.high) + p.zero_points[0];
}

#endif

#include "lib/map.glsl"
