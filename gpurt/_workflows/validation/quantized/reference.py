"""TensorFlow Lite Micro's integer operators in NumPy, sharing no code with `gpurt.quant`.

The functions take that module's arguments, with arrays for tensors and int4 weights unpacked.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from gpurt._workflows.validation.quantized.rounding import RULES, Array, Rules, ties_up

Pair = tuple[int, int]
Pads = Sequence[Pair]
_NO_PADS = (0, 0), (0, 0)


class Scaling(NamedTuple):
    """The arguments of `Requant.from_scales`."""

    input_scale: float
    weight_scale: ArrayLike
    output_scale: float
    zero_point: int = 0
    clamp: Pair = -128, 127
    rule: str = "double32"


def limits(dtype: Any) -> Pair:
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def requantize(sums: Array, requant: Scaling, dtype: Any, rules: Rules = RULES) -> Array:
    factor = _widened(requant.input_scale) * _widened(requant.weight_scale)
    scaled = rules[requant.rule](sums, factor / _widened(requant.output_scale))
    return np.asarray(np.clip(scaled + requant.zero_point, *requant.clamp), dtype)


def _widened(scale: ArrayLike) -> Array:
    return np.asarray(scale, np.float32).astype(np.float64)


def windows(
    x: Array,
    window: Sequence[int],
    stride: Pair,
    pads: Pads,
    dilation: Pair = (1, 1),
    fill: int = 0,
) -> Array:
    """[N, H, W, C, h, w] in int64, with `fill` in the padding."""
    padded = np.pad(x.astype(np.int64), [(0, 0), *pads, (0, 0)], constant_values=fill)
    reach = tuple((size - 1) * step + 1 for size, step in zip(window, dilation, strict=True))
    every = sliding_window_view(padded, reach, axis=(1, 2))
    return np.asarray(every[:, :: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]])


# The products give their bare sums, for `requantize`.


def conv2d(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    input_zero_point: int = 0,
    stride: Pair = (1, 1),
    dilation: Pair = (1, 1),
    pads: Pads = _NO_PADS,
) -> Array:
    taps = windows(x, w.shape[1:3], stride, pads, dilation, input_zero_point) - input_zero_point
    return np.asarray(np.einsum("nyxchw,ohwc->nyxo", taps, w) + (0 if bias is None else bias))


def fully_connected(
    x: Array, w: Array, bias: Array | None = None, *, input_zero_point: int = 0
) -> Array:
    return np.asarray((x.astype(np.int64) - input_zero_point) @ w.T + (0 if bias is None else bias))


def batch_matmul(
    a: Array, b: Array, *, zero_points: Pair = (0, 0), adj_x: bool = False, adj_y: bool = False
) -> Array:
    a, b = a.astype(np.int64) - zero_points[0], b.astype(np.int64) - zero_points[1]
    return np.asarray((a.mT if adj_x else a) @ (b.mT if adj_y else b))


def window_sums(x: Array, window: Pair, stride: Pair, pads: Pads) -> tuple[Array, Array]:
    """The sum of each window's cells inside the input, and their number."""
    sums, counts = (windows(v, window, stride, pads).sum((-2, -1)) for v in (x, np.ones_like(x)))
    return sums, counts


def avg_pool2d(x: Array, window: Pair, stride: Pair, pads: Pads, clamp: Pair) -> Array:
    sums, counts = window_sums(x, window, stride, pads)
    means = np.sign(sums) * ((abs(sums) + counts // 2) // counts)
    return np.asarray(np.clip(means, *clamp), x.dtype)


def max_pool2d(x: Array, window: Pair, stride: Pair, pads: Pads, clamp: Pair) -> Array:
    largest = windows(x, window, stride, pads, fill=limits(x.dtype)[0]).max((-2, -1))
    return np.asarray(np.clip(largest, *clamp), x.dtype)


def _sigmoid_table() -> Array:
    table = np.round(65536 / (1 + np.exp(-np.arange(256) / 24))).astype(np.int64)
    # TensorFlow Lite's table is one above the formula at these places.
    table[[4, 8, 12, 14, 15, 16, 17, 19, 20, 21, 22, 25, 27, 28, 29, 30, 31, 33, 34, 35, 37]] += 1
    table[[39, 40, 41, 43, 44, 45, 46, 49, 50, 54, 62, 63, 64, 66, 82, 86, 93, 100, 103]] += 1
    table[[112, 116, 135, 255]] += 1
    return np.asarray(table)


_TABLE = _sigmoid_table()


def _interpolated(v: Array, bits: int, beyond: int) -> Array:
    place, part = np.divmod(abs(v), 1 << bits)
    at = np.minimum(place, 254)
    between = (_TABLE[at] << bits) + part * (_TABLE[at + 1] - _TABLE[at])
    return np.where(place < 255, between, beyond)


def sigmoid(v: Array) -> Array:
    """From units of 2 ** -12 / 3 to units of 2 ** -15, as is `tanh`."""
    y = _interpolated(v, 9, 32767 << 10)
    return np.where(v >= 0, y + 512, 2**25 - y + 511) >> 10


def tanh(v: Array) -> Array:
    y = _interpolated(v, 8, 65535 << 8)
    return np.asarray(np.where(v >= 0, y - 2**23 + 128, 2**23 - y + 127) >> 8)


def _saturated(values: Array) -> Array:
    return np.asarray(np.clip(values, -32768, 32767))


def lstm(
    x: Array,
    input_weights: Sequence[Array],
    recurrent_weights: Sequence[Array],
    biases: Sequence[Array],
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
    rule: str = "double32",
    rules: Rules = RULES,
) -> Array:
    def gates(v: Array, scale: float, weights: Any, scales: ArrayLike, bias: Any = 0) -> Array:
        """[4, batch, hidden], in units of 2 ** -12."""
        factors = _widened(scale) * _widened(scales) * 2**12
        return _saturated(rules[rule](v @ np.stack(weights).mT + bias, factors[:, None, None]))

    rescaled, bias = rules["double32"], np.stack(biases)[:, None]
    exponent = round(np.log2(cell_scale)) + 12
    steps = (x if time_major else x.swapaxes(0, 1)).astype(np.int64) - input_zero_point
    cell = np.zeros((steps.shape[1], bias.shape[-1]), np.int64)
    states = [cell + output_zero_point]
    for step in steps:
        hidden = states[-1] - output_zero_point
        i, f, g, o = 3 * _saturated(
            gates(step, input_scale, input_weights, input_weight_scales, bias)
            + gates(hidden, output_scale, recurrent_weights, recurrent_weight_scales)
        )
        kept = rescaled(sigmoid(f) * cell, 2**-15)
        added = rescaled(sigmoid(i) * tanh(g), 2**-30 / _widened(cell_scale))
        cell = _saturated(_saturated(kept) + _saturated(added))
        if cell_clip is not None:
            cell = np.clip(cell, -cell_clip, cell_clip)
        squashed = tanh(ties_up(3 * cell << max(exponent, 0), max(-exponent, 0)))
        output = rescaled(sigmoid(o) * squashed, 2**-30 / _widened(output_scale))
        states.append(np.clip(output + output_zero_point, *limits(x.dtype)))
    return np.stack(states[1:], axis=0 if time_major else 1).astype(x.dtype)
