"""The integer LSTM: one direction, with no peepholes, projection or layer norm."""

from collections.abc import Sequence
from math import log2
from typing import Any, get_args

import numpy as np

from gpurt import _api as xp
from gpurt._api.execute import apply_into
from gpurt._api.tensor import Tensor
from gpurt._core.choices import require_choice
from gpurt._core.dtypes import int8, int16, int32
from gpurt._core.errors import ArgumentError, ShapeError, UnsupportedError
from gpurt._core.shapes import integer, is_sequence
from gpurt._core.spec import round_up
from gpurt._ops.quant.channels import Ending
from gpurt._ops.quant.lstm import LSTM_CELL, Cell
from gpurt.quant._int4 import Int4
from gpurt.quant._operands import channel_vectors, clamp_of, operand, stored, zero_point_of
from gpurt.quant._products import multiplied
from gpurt.quant._requant import Requant, Rule
from gpurt.quant._scales import factor_of, scale_of

__all__ = ["lstm"]

_OP = LSTM_CELL.name
_GATE_INPUT_BITS, _GATE_OUTPUT_BITS = 12, 15  # After the binary point.
_CELL_POWERS = range(-30, 3)  # With another, tanh's argument would not fit in 32 bits.
_INT16 = -32768, 32767
_UNITS_WIDTH = 16  # With units padded to this, no step has to pad its operands.


def lstm(
    x: Tensor,
    input_weights: Sequence[Tensor],
    recurrent_weights: Sequence[Tensor],
    biases: Sequence[Tensor] | None = None,
    *,
    input_scale: float,
    input_weight_scales: Sequence[float],
    recurrent_weight_scales: Sequence[float],
    output_scale: float,
    cell_scale: float,
    input_zero_point: int = 0,
    output_zero_point: int = 0,
    cell_clip: int | None = None,
    time_major: bool = False,
    rule: Rule | None = None,
) -> Tensor:
    """Every step's hidden state, for `x` of [B, T, I], or of [T, B, I] if `time_major`.

    Weights, of [H, I] and [H, H], their scales and biases come in fours: for the input, forget,
    cell and output gates. `cell_clip` is in the cell's stored units. `rule` is by default
    "double32" for int8 and "reduced64" for int16. Each call starts from a state of zero.
    """
    x = stored(_OP, "x", x, others=(input_weights, recurrent_weights, biases))
    rule = ("double32" if x.dtype == int8 else "reduced64") if rule is None else rule
    require_choice(_OP, "rule", rule, get_args(Rule))
    w = _weights("input_weights", input_weights, x)
    r = _weights("recurrent_weights", recurrent_weights, x)
    units = w.shape[1]
    if x.ndim != 3 or x.shape[2] != w.shape[2] or r.shape[1:] != (units, units) or not w.size:
        raise ShapeError(
            f"{_OP}: x must be [{'T, B' if time_major else 'B, T'}, I], input_weights [H, I] and "
            f"recurrent_weights [H, H], but they are {x.shape}, {w.shape[1:]} and {r.shape[1:]}."
        )
    each_bias = [None] * 4 if biases is None else _four("biases", biases)
    bias = xp.stack([channel_vectors(_OP, b, None, x, units)[0] for b in each_bias])
    input_scale = scale_of(_OP, "input_scale", input_scale)
    output_scale = scale_of(_OP, "output_scale", output_scale)
    zx = zero_point_of(_OP, "input_zero_point", input_zero_point, x.dtype)
    zh = zero_point_of(_OP, "output_zero_point", output_zero_point, x.dtype)
    cell = _cell(cell_scale, cell_clip, output_scale)
    ending = Ending(rule, zh, *clamp_of(_OP, None, x.dtype))
    width = round_up(units, _UNITS_WIDTH)
    from_input = _requant("input", input_scale, "input", input_weight_scales, width, rule)
    from_hidden = _requant(
        "output", output_scale, "recurrent", recurrent_weight_scales, width, rule
    )

    y = xp.empty((*x.shape[:2], units), x.dtype, x.device)
    if not y.size:
        return y
    w, r, bias = _joined(w, width, w.shape[2]), _joined(r, width, width), _joined(bias, width)
    projected = multiplied(_OP, x, w, bias, from_input, int16, zx)
    steps, outputs = (v if time_major else xp.moveaxis(v, 1, 0) for v in (projected, y))
    hidden = xp.full((steps.shape[1], width), zh, x.dtype, x.device)
    state = xp.zeros_like(hidden, int32)
    for step, output in zip(steps, outputs, strict=True):
        recurrent = multiplied(_OP, hidden, r, None, from_hidden, int16, zh)
        apply_into(LSTM_CELL, (output, hidden, state), (step, recurrent), cell=cell, ending=ending)
    return y


def _four(name: str, values: Any) -> list[Any]:
    given = list(values) if is_sequence(values) else [values]
    if len(given) != 4:
        raise ArgumentError(
            f"{_OP}: {name} needs one for each gate (input, forget, cell, output), but has "
            f"{len(given)}."
        )
    return given


def _weights(name: str, values: Any, x: Tensor) -> Tensor:
    """[gate, unit, term]"""
    given = _four(name, values)
    if any(isinstance(w, Int4) for w in given):
        raise UnsupportedError(f"{_OP}: {name} must be int8, but there is an Int4. Unpack it.")
    weights = [operand(_OP, name, w, x, [int8]) for w in given]
    shapes = tuple(w.shape for w in weights)
    if len(set(shapes)) > 1 or len(shapes[0]) != 2:
        raise ShapeError(f"{_OP}: {name} must have one shape, of 2 axes, but have {shapes}.")
    return xp.stack(weights)


def _joined(gates: Tensor, *shape: int) -> Tensor:
    """Pads each gate's part to `shape`, and puts them end to end."""
    if gates.shape[1:] != shape:
        spare = ((0, new - old) for new, old in zip(shape, gates.shape[1:], strict=True))
        gates = xp.pad(gates, [(0, 0), *spare])
    return gates.reshape(4 * shape[0], *shape[1:])


def _requant(
    source: str, scale: float, weight: str, weight_scales: Any, width: int, rule: Rule
) -> Requant:
    """From a product's sums to its half of the gates' inputs. The strings name its scales."""
    name, unit = f"{weight}_weight_scales", scale * 2**_GATE_INPUT_BITS
    formula = f"{source}_scale * {name} * 2**{_GATE_INPUT_BITS}"
    factors = [
        factor_of(_OP, formula, unit * scale_of(_OP, name, each), rule)
        for each in _four(name, weight_scales)
    ]
    multipliers, shifts = np.repeat(factors, width, axis=0).T
    return Requant(multipliers, shifts, 0, _INT16, rule)


def _cell(cell_scale: float, cell_clip: int | None, output_scale: float) -> Cell:
    scale = scale_of(_OP, "cell_scale", cell_scale)
    if (power := round(log2(scale))) not in _CELL_POWERS:
        raise ArgumentError(
            f"{_OP}: cell_scale must be from 2**{_CELL_POWERS[0]} to 2**{_CELL_POWERS[-1]}, but "
            f"is {cell_scale!r}."
        )
    clip = None if cell_clip is None else integer(_OP, "cell_clip", cell_clip)
    if clip is not None and not 0 <= clip <= _INT16[1]:
        raise ArgumentError(
            f"{_OP}: cell_clip must be None, or from 0 to {_INT16[1]} stored units, but is {clip}."
        )
    product_scale = 2.0 ** (-2 * _GATE_OUTPUT_BITS)
    return Cell(
        factor_of(_OP, "2**-30 / cell_scale", product_scale / scale),
        factor_of(_OP, "2**-30 / output_scale", product_scale / output_scale),
        power + _GATE_INPUT_BITS,
        _INT16 if clip is None else (-clip, clip),
    )
