#version 450
// One step of a quantized LSTM, from the two halves of its gates' inputs: those are int16, as
// [sequence, gate, unit] with the gates i, f, g and o. The states are [sequence, unit]. All four
// have their units padded to whole quads, unlike y, which gets a copy of the hidden state.
// STATES_ONLY leaves y out, for devices that bind four buffers.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/quantized_gates.glsl"
#include "lib/requantize.glsl"
GR_OUTPUT(0, hidden, INT)
layout(binding = 1) restrict buffer Cell { ivec4 cell[]; };
GR_INPUT(2, projected, INT)
GR_INPUT(3, recurrent, INT)
#ifndef STATES_ONLY
GR_OUTPUT(4, y, INT)
#endif

layout(constant_id = 2) const bool Y_ALIGNED = false;

// A view is an offset and a stride for the sequence. A factor is a multiplier and a shift.
layout(push_constant) uniform Params {
    ivec3 limits;  // The hidden state's zero point, and its range less that.
    int exponent;  // A step of the cell is 2^exponent steps of a gate's input.
    ivec2 y_view, projected_view;
    ivec2 input_factor, output_factor, cell_range;
    uint sequences, units, padded_units;
} p;

const ivec2 FORGET_FACTOR = ivec2(1 << 30, -14);  // 2^-15

ivec4 saturated(ivec4 v) { return clamp(v, -32768, 32767); }

ivec4 scaled(ivec4 v, ivec2 factor) { return gr_double32(v, factor.xxxx, factor.yyyy); }

ivec4 argument(uint sequence, uint gate, uint unit) {
    uint place = gate * p.padded_units + unit;
    uvec4 from_input = projected_quad(p.projected_view.x + sequence * p.projected_view.y + place);
    return 3 * saturated(ivec4(from_input + recurrent_quad(4 * sequence * p.padded_units + place)));
}

void main() {
    uint first = 4 * gr_invocation(), sequence = first / p.padded_units, unit = first % p.padded_units;
    if (sequence >= p.sequences || unit >= p.units) return;
    ivec4 i = gr_gate_sigmoid(argument(sequence, 0, unit));
    ivec4 f = gr_gate_sigmoid(argument(sequence, 1, unit));
    ivec4 g = gr_gate_tanh(argument(sequence, 2, unit));
    ivec4 o = gr_gate_sigmoid(argument(sequence, 3, unit));

    ivec4 kept = scaled(f * cell[first / 4], FORGET_FACTOR), added = scaled(i * g, p.input_factor);
    ivec4 c = clamp(saturated(kept) + saturated(added), p.cell_range.x, p.cell_range.y);
    cell[first / 4] = c;

    int up = max(p.exponent, 0), down = max(-p.exponent, 0);
    ivec4 squashed = gr_gate_tanh((3 * c << up) + (1 << down >> 1) >> down);
    uvec4 h = uvec4(clamp(scaled(o * squashed, p.output_factor), p.limits.y, p.limits.z) + p.limits.x);
    hidden_quad(first, h);
#ifndef STATES_ONLY
    y_run(p.y_view.x + sequence * p.y_view.y + unit, p.units - unit, Y_ALIGNED, h);
#endif
}
