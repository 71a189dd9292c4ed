"""Sums, differences and products of stored integers, and conversions to and from them."""

from collections.abc import Sequence

from numpy.typing import DTypeLike

from gpurt._api.execute import apply
from gpurt._api.operands import converted, scalar
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import as_dtype, float16, float32, int8, int16, int32, uint8
from gpurt._core.errors import ArgumentError, UnsupportedError
from gpurt._ops.plan import Op
from gpurt._ops.quant.pointwise import (
    ADD,
    DEQUANTIZE,
    HEADROOM,
    MULTIPLY,
    QUANTIZE,
    REQUANTIZE,
    SUBTRACT,
    Scaling,
)
from gpurt.quant._operands import clamp_of, operand, pair_of, stored, zero_point_of, zero_points_of
from gpurt.quant._scales import factor_of, scale_of

__all__ = ["add", "dequantize", "mul", "multiply", "quantize", "sub", "subtract"]

_NARROW = (int8, uint8, int16)


def add(
    a: Tensor,
    b: Tensor,
    *,
    scales: Sequence[float],
    zero_points: Sequence[int] = (0, 0),
    output_scale: float,
    output_zero_point: int = 0,
    clamp: tuple[int, int] | None = None,
) -> Tensor:
    """a + b, for stored integers of any scales.

    `a` and `b` broadcast, and are both int8 or both int16. `clamp` is in stored units.
    """
    return _combined(ADD, a, b, scales, zero_points, output_scale, output_zero_point, clamp)


def subtract(
    a: Tensor,
    b: Tensor,
    *,
    scales: Sequence[float],
    zero_points: Sequence[int] = (0, 0),
    output_scale: float,
    output_zero_point: int = 0,
    clamp: tuple[int, int] | None = None,
) -> Tensor:
    """a - b. It takes what `add` does."""
    return _combined(SUBTRACT, a, b, scales, zero_points, output_scale, output_zero_point, clamp)


def multiply(
    a: Tensor,
    b: Tensor,
    *,
    scales: Sequence[float],
    zero_points: Sequence[int] = (0, 0),
    output_scale: float,
    output_zero_point: int = 0,
    clamp: tuple[int, int] | None = None,
) -> Tensor:
    """a * b. It takes what `add` does, but for int16 the inputs' zero points must be 0."""
    return _combined(MULTIPLY, a, b, scales, zero_points, output_scale, output_zero_point, clamp)


sub, mul = subtract, multiply


def quantize(
    x: Tensor,
    scale: float,
    zero_point: int = 0,
    dtype: DTypeLike = int8,
    *,
    input_scale: float | None = None,
    input_zero_point: int = 0,
) -> Tensor:
    """Floats as stored integers or, with `input_scale`, stored integers at another scale.

    `x / scale` is taken in float32, and ties go away from zero. Infinities saturate by their
    sign, and NaN gives the least value.
    """
    op = QUANTIZE.name
    x = stored(op, "x", x, (float32, float16, *_NARROW, int32))
    dtype, scale = as_dtype(op, dtype), scale_of(op, "scale", scale)
    is_real = x.dtype.kind == "f"
    if dtype not in (choices := _NARROW if is_real else (*_NARROW, int32)):
        raise UnsupportedError(
            f"{op}: dtype must be {' or '.join(map(str, choices))} for {x.dtype}, but is {dtype}."
        )
    zero_point, clamp = (
        zero_point_of(op, "zero_point", zero_point, dtype),
        clamp_of(op, None, dtype),
    )
    input_zero_point = zero_point_of(
        op, "input_zero_point", input_zero_point, int32 if is_real else x.dtype
    )
    if is_real:
        if input_scale is not None or input_zero_point:
            raise ArgumentError(
                f"{op}: input_scale and input_zero_point are for stored integers, but x is "
                f"{x.dtype}. Leave them out."
            )
        inputs = converted(op, x, float32), *_constants(op, x, scale, zero_point)
        return apply(QUANTIZE, *inputs, dtype=dtype, clamp=clamp, ties_to_even=False)
    if input_scale is None:
        raise ArgumentError(f"{op}: x is {x.dtype}, so pass input_scale to say what it stands for.")
    factor = factor_of(op, "input_scale / scale", scale_of(op, "input_scale", input_scale) / scale)
    scalings = Scaling(zero_point, *factor), Scaling(input_zero_point)
    return apply(REQUANTIZE, x, scalings=scalings, clamp=clamp, dtype=dtype)


def dequantize(x: Tensor, scale: float, zero_point: int = 0) -> Tensor:
    """`scale * (x - zero_point)`, rounded once to float32."""
    op = DEQUANTIZE.name
    x, scale = stored(op, "x", x, _NARROW), scale_of(op, "scale", scale)
    zero_point = zero_point_of(op, "zero_point", zero_point, x.dtype)
    return apply(DEQUANTIZE, x, *_constants(op, x, scale, zero_point))


def _combined(
    op: Op,
    a: Tensor,
    b: Tensor,
    scales: Sequence[float],
    zero_points: Sequence[int],
    output_scale: float,
    output_zero_point: int,
    clamp: tuple[int, int] | None,
) -> Tensor:
    name = op.name
    a = stored(name, "a", a, others=(b,))
    dtype, b = a.dtype, operand(name, "b", b, a, [a.dtype])
    scales = [scale_of(name, "each of scales", x) for x in pair_of(name, "scales", scales)]
    zero_points = zero_points_of(name, zero_points, a, b)
    output_scale = scale_of(name, "output_scale", output_scale)
    output_zero_point = zero_point_of(name, "output_zero_point", output_zero_point, dtype)
    if op is MULTIPLY:
        if dtype == int16 and any(zero_points):
            raise ArgumentError(f"{name}: zero_points must be 0 for int16, but are {zero_points}.")
        unit, inputs = scales[0] * scales[1], [Scaling(x) for x in zero_points]
    else:  # Each term takes at most half of the common scale's range, so that their sum fits.
        common = 2 * max(scales)
        unit = common / 2 ** HEADROOM[dtype.itemsize]
        inputs = [
            Scaling(x, *factor_of(name, "scales", scale / common))
            for x, scale in zip(zero_points, scales, strict=True)
        ]
    factor = factor_of(name, "the factor from scales to output_scale", unit / output_scale)
    output = Scaling(output_zero_point, *factor)
    return apply(op, a, b, scalings=(output, *inputs), clamp=clamp_of(name, clamp, dtype))


def _constants(op: str, beside: Tensor, scale: float, zero_point: int) -> tuple[Tensor, Tensor]:
    context = beside._storage.context
    return scalar(op, context, scale, float32), scalar(op, context, zero_point, int32)
