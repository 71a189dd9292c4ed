"""Reductions. They accumulate in float32 whatever the dtype."""

import builtins
import math

from numpy.typing import DTypeLike

from gpurt._api.arithmetic import sqrt, square
from gpurt._api.execute import apply
from gpurt._api.manipulation import squeeze
from gpurt._api.operands import converted, promoted
from gpurt._api.tensor import Axis, Tensor
from gpurt._core.dtypes import as_dtype, float32
from gpurt._core.shapes import as_axes, non_negative
from gpurt._core.spec import Shape
from gpurt._ops import reduction
from gpurt._ops.plan import Op

__all__ = ["max", "mean", "min", "prod", "std", "sum", "var"]


def sum(
    x: Tensor, /, axis: Axis = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    return _reduce(reduction.SUM, x, axis, keepdims, dtype)


def prod(
    x: Tensor, /, axis: Axis = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    return _reduce(reduction.PROD, x, axis, keepdims, dtype)


def mean(
    x: Tensor, /, axis: Axis = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    return _reduce(reduction.MEAN, x, axis, keepdims, dtype)


def max(x: Tensor, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    return _reduce(reduction.MAX, x, axis, keepdims)


def min(x: Tensor, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    return _reduce(reduction.MIN, x, axis, keepdims)


def var(
    x: Tensor, /, axis: Axis = None, *, correction: float = 0, keepdims: bool = False
) -> Tensor:
    (x,) = promoted("var", x)
    return converted("var", _variance("var", x, axis, correction, keepdims), x.dtype)


def std(
    x: Tensor, /, axis: Axis = None, *, correction: float = 0, keepdims: bool = False
) -> Tensor:
    (x,) = promoted("std", x)
    return converted("std", sqrt(_variance("std", x, axis, correction, keepdims)), x.dtype)


def _variance(op: str, x: Tensor, axis: Axis, correction: float, keepdims: bool) -> Tensor:
    """Taken about the mean: E[x^2] - E[x]^2 would cancel."""
    correction = non_negative(op, "correction", correction)
    axes, x = _axes(op, x, axis), converted(op, x, float32)
    squares = sum(square(x - mean(x, axes, keepdims=True)), axes, keepdims=keepdims)
    return squares / builtins.max(math.prod(x.shape[a] for a in axes) - correction, 0)


def _axes(op: str, x: Tensor, axis: Axis) -> Shape:
    return tuple(range(x.ndim)) if axis is None else as_axes(op, axis, x.ndim)


def _reduce(
    op: Op, x: Tensor, axis: Axis, keepdims: bool, dtype: DTypeLike | None = None
) -> Tensor:
    (x,) = promoted(op.name, x)
    axes = _axes(op.name, x, axis)
    result = apply(op, x, axes=axes, dtype=x.dtype if dtype is None else as_dtype(op.name, dtype))
    return result if keepdims else squeeze(result, axes)
