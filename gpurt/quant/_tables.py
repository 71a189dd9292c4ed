"""The tables of softmax, logistic and tanh, made on the host in TFLite's own arithmetic.

Fixed-point numbers are int64 arrays that hold int32 values. Fractions count steps of 2**-31.
"""

from collections.abc import Callable
from functools import lru_cache
from math import exp
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt._api.tensor import Tensor
from gpurt._api.transfer import upload
from gpurt._runtime.context import Context
from gpurt.quant._requant import fixed_point

Fixed = NDArray[np.int64]
_ONE = 2**31 - 1  # As near as a fraction comes.
_SAMPLES = 512


@lru_cache(maxsize=256)
def uploaded(context: Context, table: Callable[..., NDArray[Any]], *arguments: float) -> Tensor:
    values = table(*arguments)
    return upload(context, values, values.dtype, constant=True)


def logistic8(scale: float, zero_point: int) -> NDArray[np.int8]:
    def logistic(x: Fixed) -> Fixed:
        upper = np.minimum(2 * _inverse_mean_with_one(_exp(-abs(x), 27)), _ONE)
        return _halved(np.select([x > 0, x < 0], [upper, _ONE - upper], 2**30), 23) - 128

    return _of_each_int8(logistic, scale, zero_point)


def tanh8(scale: float, zero_point: int) -> NDArray[np.int8]:
    def tanh(x: Fixed) -> Fixed:
        size = np.minimum(4 * (_inverse_mean_with_one(_exp(-abs(x), 26)) - 2**29), _ONE)
        return _halved(np.sign(x) * size, 24)

    return _of_each_int8(tanh, scale, zero_point)


def softmax8(factor: float) -> NDArray[np.int32]:
    """exp(-factor * d) for d from 0 to 255."""
    distances = np.arange(256)
    x, radius = _in_fixed_point(-distances, factor, 26)
    return np.where(distances <= radius, _exp(x, 26), 0).astype(np.int32)


def softmax16(factor: float) -> NDArray[np.int32]:
    """As `quant/softmax.comp` describes it."""
    multiplier, shift = fixed_point(min(factor / (10 / 65535), 2**16))
    parts = _sampled(np.exp, -10, 0), _sampled(np.reciprocal, 1, 2), (multiplier, shift)
    return np.concatenate(parts).astype(np.int32)


def _of_each_int8(
    function: Callable[[Fixed], Fixed], scale: float, zero_point: int
) -> NDArray[np.int8]:
    steps = np.arange(-128, 128) - zero_point
    x, radius = _in_fixed_point(steps, scale, 27)
    y = np.select([steps <= -radius, steps >= radius], [-128, 127], function(x))
    return y.clip(-128, 127).astype(np.int8)


def _in_fixed_point(steps: Fixed, scale: float, bits: int) -> tuple[Fixed, int]:
    """`steps * scale` with `bits` after the point, and how many steps are sure to fit in int32."""
    multiplier, shift = map(int, fixed_point(min(scale * 2**bits, _ONE)))
    radius = int((2**31 - 2**bits) / 2**shift)
    high = _product(steps.clip(-radius, radius) << max(shift, 0), multiplier)
    return _halved(high, max(-shift, 0)), radius


def _product(a: Fixed, b: Fixed | int) -> Fixed:
    return (a * b + 2**30) >> 31


def _halved(x: Fixed, times: int) -> Fixed:
    """Ties go away from zero."""
    size = (abs(x) + (1 << times >> 1)) >> times
    return np.where(x < 0, -size, size)


def _exp(x: Fixed, bits: int) -> Fixed:
    """Of numbers up to zero, with `bits` after the point.

    A Taylor series around -1/8 takes what lies in [-1/4, 0), and each bit of the rest is a factor.
    """
    quarter = 1 << (bits - 2)
    near = x % quarter - quarter
    t = (near << (31 - bits)) + 2**28
    square = _product(t, t)
    higher = _halved(_product(square, square), 2) + _product(square, t)
    series = t + _halved(_product(higher, round(2**31 / 3)) + square, 1)
    centre = round(exp(-1 / 8) * 2**31)
    y = centre + _product(series, centre)
    for bit in range(bits - 2, 31):
        factor = round(exp(-(2.0 ** (bit - bits))) * 2**31)
        y = np.where((near - x) >> bit & 1, _product(y, factor), y)
    return np.where(x == 0, _ONE, y)


def _inverse_mean_with_one(x: Fixed) -> Fixed:
    """2 / (1 + x) in steps of 2**-29, by three of Newton's steps."""
    mean = (x + 2**31) >> 1
    y = round(48 / 17 * 2**29) + _product(mean, round(-32 / 17 * 2**29))
    for _ in range(3):
        y += 4 * _product(y, 2**29 - _product(mean, y))
    return y


def _sampled(function: Callable[[Any], Any], first: float, last: float) -> NDArray[np.float64]:
    """In steps of 2**-15. Each sample moves by half the error of the chord that starts at it."""

    def rounded(x: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(np.trunc(x + np.copysign(0.5, x, dtype=np.float64)))

    values = function(np.linspace(first, last, 2 * _SAMPLES + 1)).astype(np.float32) * 2**15
    ends, middles = values[::2], values[1::2]
    samples = rounded(ends)
    chords = rounded((samples[:-1].astype(np.float32) + ends[1:]) / 2)
    samples[:-1] -= rounded((chords - rounded(middles)) / 2)
    return np.minimum(samples, 2**15 - 1)
