"""Quantized products in Python's own integers, which no width can limit."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gpurt import quant


def scaled(a, multiplier, shift, rule):
    a, multiplier, shift = int(a), int(multiplier), int(shift)
    if rule == "reduced64":
        return (a * min((multiplier + 2**15) >> 16, 32767) + 2 ** (14 - shift)) >> (15 - shift)
    high, divisor = (a * 2 ** max(shift, 0) * multiplier + 2**30) >> 31, 2 ** max(-shift, 0)
    return (abs(high) + divisor // 2) // divisor * (-1 if high < 0 else 1)


def requantized(sums, requant, dtype):
    values = np.frompyfunc(scaled, 4, 1)(sums, requant.multiplier, requant.shift, requant.rule)
    return np.clip(values + requant.zero_point, *requant.clamp).astype(dtype)


def convolution_sums(x, w, zero_point=0, stride=(1, 1), dilation=(1, 1), pads=((0, 0), (0, 0))):
    x = np.pad(x.astype("int64") - zero_point, ((0, 0), *pads, (0, 0)))
    reach = [(size - 1) * step + 1 for size, step in zip(w.shape[1:3], dilation, strict=True)]
    windows = sliding_window_view(x, reach, axis=(1, 2))
    windows = windows[:, :: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]]
    groups = x.shape[3] // w.shape[3]
    windows = windows.reshape(*windows.shape[:3], groups, w.shape[3], *w.shape[1:3])
    filters = w.astype("int64").reshape(groups, -1, *w.shape[1:])
    return np.einsum("nhwgcij,goijc->nhwgo", windows, filters).reshape(*windows.shape[:3], len(w))


def stored(rng, shape, dtype):
    """Any values of a dtype, which may be "int4"."""
    half = 8 if dtype == "int4" else np.iinfo(dtype).max + 1
    return rng.integers(-half, half, shape).astype("int8" if dtype == "int4" else dtype)


def as_weight(values, dtype):
    if dtype != "int4":
        return values
    nibbles = np.append(values, [7] * (values.size % 2)).astype("uint8") & 15
    return quant.Int4(nibbles[::2] | nibbles[1::2] << 4, values.shape)


def spanning(rng, sums, dtype, *, per_channel=True, rule=None):
    """A requantization that spreads the sums over the dtype's range, and clamps a few."""
    top = np.iinfo(dtype).max
    count = sums.shape[-1:] if per_channel else ()
    factor = top / (1.8 * (sums.std() or top) if sums.size else top) * rng.uniform(0.5, 1, count)
    rule = rule or ("double32" if dtype == "int8" else "reduced64")
    return quant.Requant.from_scales(1, factor, 1, -3, (-top + 5, top - 2), rule)
