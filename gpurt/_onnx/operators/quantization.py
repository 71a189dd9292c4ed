"""Quantizing, and products of quantized tensors. Ties round to even, and results saturate."""

from functools import partial
from typing import Any, Literal

import numpy as np

from gpurt import _api as xp
from gpurt._api.execute import apply
from gpurt._api.operands import scalar
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DType, float32, uint8
from gpurt._core.errors import ShapeError
from gpurt._core.shapes import as_axis
from gpurt._core.spec import Shape, ceil_div
from gpurt._onnx.definition import dtype_of, operator
from gpurt._onnx.integer_products import by_column, by_row, fitted, matrix_sums, window_sums
from gpurt._onnx.windows import AutoPad, window_of
from gpurt._ops.quant.pointwise import DEQUANTIZE, QUANTIZE, QUANTIZE_SUMS, QUOTIENT

_STEPS = 255  # Of uint8.


@operator("QuantizeLinear")
def quantize_linear(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: Literal[0, 1, 10] = 0,  # The scale's, float32 or float16.
    saturate: int = 1,
) -> Tensor:
    """`saturate` concerns only 8-bit floats."""
    if zero_point is None:
        zero_point = _number(x, 0, dtype_of(output_dtype) if output_dtype else uint8)
    own = scale.dtype if scale.dtype.kind == "f" else float32
    dtype = dtype_of(precision) if precision else own
    spread = partial(_spread, "QuantizeLinear", x, axis, block_size)
    scale, zero_point = (
        spread("y_scale", xp.asarray(scale, dtype)),
        spread("y_zero_point", zero_point),
    )
    return _quantized(xp.asarray(x, dtype), scale, zero_point)


@operator("DequantizeLinear")
def dequantize_linear(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    dtype = dtype_of(output_dtype) if output_dtype else scale.dtype
    scale = scale if scale.dtype == dtype else xp.asarray(scale, float32)
    zero_point = _number(x, 0, x.dtype) if zero_point is None else zero_point
    spread = partial(_spread, "DequantizeLinear", x, axis, block_size)
    y = apply(DEQUANTIZE, x, spread("x_scale", scale), spread("x_zero_point", zero_point))
    return xp.asarray(y, dtype)


@operator("DynamicQuantizeLinear")
def dynamic_quantize_linear(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    values = x if x.size else _number(x, 0, float32)
    below = xp.maximum(-values.min(), 0)
    span = xp.maximum(values.max(), 0) + below
    scale = xp.where(span == 0, 1, apply(QUOTIENT, span, _number(x, _STEPS, float32)))
    zero_point = _quantized(below, scale, _number(x, 0, uint8))
    return _quantized(x, scale, zero_point), scale, zero_point


@operator("MatMulInteger")
def matmul_integer(
    a: Tensor, b: Tensor, a_zero_point: Tensor | None = None, b_zero_point: Tensor | None = None
) -> Tensor:
    op = "MatMulInteger"
    return _without_new_axes(matrix_sums(op, a, a_zero_point, b, b_zero_point), a, b)


@operator("QLinearMatMul")
def q_linear_matmul(
    a: Tensor,
    a_scale: Tensor,
    a_zero_point: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero_point: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
) -> Tensor:
    op = "QLinearMatMul"
    sums = matrix_sums(op, a, a_zero_point, b, b_zero_point)
    scales = by_row(op, "a_scale", a_scale, a), by_column(op, "b_scale", b_scale, b)
    return _without_new_axes(_requantized(op, sums, *scales, y_scale, y_zero_point), a, b)


@operator("ConvInteger")
def conv_integer(
    x: Tensor,
    w: Tensor,
    x_zero_point: Tensor | None = None,
    w_zero_point: Tensor | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Shape = (),
    group: int = 1,
    kernel_shape: Shape = (),
    pads: Shape = (),
    strides: Shape = (),
) -> Tensor:
    op = "ConvInteger"
    window = window_of(op, x, w, kernel_shape, strides, pads, dilations, auto_pad)
    sums = window_sums(op, x, x_zero_point, w, w_zero_point, None, window, group)
    return xp.moveaxis(sums, -1, 1)


@operator("QLinearConv")
def q_linear_conv(
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero_point: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
    b: Tensor | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Shape = (),
    group: int = 1,
    kernel_shape: Shape = (),
    pads: Shape = (),
    strides: Shape = (),
) -> Tensor:
    op = "QLinearConv"
    window = window_of(op, x, w, kernel_shape, strides, pads, dilations, auto_pad)
    sums = window_sums(op, x, x_zero_point, w, w_zero_point, b, window, group)
    scales = fitted(op, "x_scale", x_scale), fitted(op, "w_scale", w_scale, w.shape[:1])
    return xp.moveaxis(_requantized(op, sums, *scales, y_scale, y_zero_point), -1, 1)


def _number(beside: Tensor, value: int, dtype: DType) -> Tensor:
    return scalar("constant", beside._storage.context, value, dtype)


def _spread(op: str, x: Tensor, axis: int, block_size: int, name: str, given: Tensor) -> Tensor:
    """A scale or a zero point, in a shape that broadcasts to `x`."""
    if given.size == 1:
        return given.reshape(())
    axis = as_axis(op, axis, x.ndim)
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if block_size < 0:
        raise ShapeError(f"{op}: block_size must not be negative, but is {block_size}.")
    if not block_size:
        return fitted(op, name, given, (length,)).reshape(length, *[1] * len(after))
    given = fitted(op, name, given, (*before, ceil_div(length, block_size), *after))
    return xp.repeat(given, min(block_size, length), axis)[*map(slice, x.shape)]


def _quantized(x: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
    return apply(QUANTIZE, x, scale, zero_point, **_saturating(zero_point), ties_to_even=True)


def _requantized(
    op: str, sums: Tensor, x_scale: Tensor, w_scale: Tensor, scale: Tensor, zero_point: Tensor
) -> Tensor:
    """Each step is rounded to float32, in onnxruntime's order."""
    unit = xp.asarray(x_scale, float32) * xp.asarray(w_scale, float32)
    factor = apply(QUOTIENT, unit, xp.asarray(fitted(op, "y_scale", scale), float32))
    zero_point = fitted(op, "y_zero_point", zero_point)
    return apply(QUANTIZE_SUMS, sums, factor, zero_point, **_saturating(zero_point))


def _saturating(zero_point: Tensor) -> dict[str, Any]:
    limits = np.iinfo(zero_point.dtype)
    return {"dtype": zero_point.dtype, "clamp": (limits.min, limits.max)}


def _without_new_axes(y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """As in NumPy, a vector is a matrix only while it is multiplied."""
    return y[..., 0 if a.ndim == 1 else slice(None), 0 if b.ndim == 1 else slice(None)]
