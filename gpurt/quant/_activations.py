"""Softmax, logistic and tanh. Their results have the scales and zero points that TFLite fixes."""

from math import log2

from numpy.typing import DTypeLike

from gpurt._api.execute import apply
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import as_dtype, int8, int16
from gpurt._core.errors import ArgumentError, UnsupportedError
from gpurt._ops.plan import Op
from gpurt._ops.quant.pointwise import LOGISTIC, LOOKUP, TANH
from gpurt._ops.quant.softmax import SOFTMAX
from gpurt.quant._operands import stored, zero_point_of
from gpurt.quant._scales import scale_of
from gpurt.quant._tables import logistic8, softmax8, softmax16, tanh8, uploaded

__all__ = ["logistic", "softmax", "tanh"]

_GATE_STEPS = 3 * 2**12  # In 1, for the int16 functions.


def softmax(
    x: Tensor, *, scale: float, beta: float = 1.0, dtype: DTypeLike | None = None
) -> Tensor:
    """The softmax of `beta * x`, along the last axis. The zero point of `x` has no effect.

    From int8, the result is int8 with scale 1/256 and zero point -128 or, if `dtype` says so, int16
    with 1/65536 and -32768. From int16, it is int16 with 1/32768 and 0.
    """
    op = SOFTMAX.name
    x = stored(op, "x", x)
    result = x.dtype if dtype is None else as_dtype(op, dtype)
    if result not in (x.dtype, int16):
        choices = "int8 or int16" if x.dtype == int8 else "int16"
        raise UnsupportedError(f"{op}: dtype must be {choices} for {x.dtype}, but is {result}.")
    factor = scale_of(op, "scale", scale) * scale_of(op, "beta", beta)
    table = softmax8 if x.dtype == int8 else softmax16
    return apply(SOFTMAX, x, uploaded(x._storage.context, table, factor), dtype=result)


def logistic(x: Tensor, *, scale: float, zero_point: int = 0) -> Tensor:
    """1 / (1 + exp(-x)), of stored integers.

    An int8 result has scale 1/256 and zero point -128, and an int16 one 1/32768 and 0.
    """
    return _squashed(LOGISTIC, x, scale, zero_point)


def tanh(x: Tensor, *, scale: float, zero_point: int = 0) -> Tensor:
    """The hyperbolic tangent of stored integers.

    An int8 result has scale 1/128, and an int16 one 1/32768. The zero point is 0.
    """
    return _squashed(TANH, x, scale, zero_point)


def _squashed(op: Op, x: Tensor, scale: float, zero_point: int) -> Tensor:
    x, scale = stored(op.name, "x", x), scale_of(op.name, "scale", scale)
    zero_point = zero_point_of(op.name, "zero_point", zero_point, x.dtype)
    if x.dtype == int8:
        table = tanh8 if op is TANH else logistic8
        return apply(LOOKUP, x, uploaded(x._storage.context, table, scale, zero_point))
    if zero_point:
        raise ArgumentError(f"{op.name}: zero_point must be 0 for int16, but is {zero_point}.")
    multiplier, right_shift = _gate_factor(op, scale)
    return apply(op, x, multiplier=multiplier, right_shift=right_shift)


def _gate_factor(op: Op, scale: float) -> tuple[int, int]:
    """A multiplier of 15 bits, rounded down, and a right shift."""
    for power in (-12, -11) if op is TANH else (-12,):
        if abs(log2(scale) - power) < 1e-3:  # TFLite takes it for the power of two itself.
            return int(_GATE_STEPS * 2.0**power), 0
    multiplier, right_shift = scale * _GATE_STEPS, 0
    if multiplier >= 2**16:
        raise ArgumentError(
            f"{op.name}: scale must be below 16/3 for int16, but is {scale}. Requantize x with "
            "gpurt.quant.quantize."
        )
    while multiplier <= 32767 / 2 and right_shift < 31:
        multiplier, right_shift = 2 * multiplier, right_shift + 1
    return int(multiplier), right_shift
