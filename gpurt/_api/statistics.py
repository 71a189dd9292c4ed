"""Reductions. Floats accumulate in float32, and integers exactly, until they wrap around."""

import builtins
import math
from functools import lru_cache

from numpy.typing import DTypeLike

from gpurt._api.execute import apply
from gpurt._api.operands import converted, unified
from gpurt._api.tensor import Axis, Tensor
from gpurt._core.dtypes import DType, as_dtype, bool_, float32, int64, uint64
from gpurt._core.errors import ArgumentError
from gpurt._core.shapes import axes_or_all, non_negative
from gpurt._core.spec import Shape, Spec
from gpurt._ops import reduction
from gpurt._ops.elementwise import SQRT
from gpurt._ops.plan import Op

__all__ = ["all", "any", "count_nonzero", "max", "mean", "min", "prod", "std", "sum", "var"]


def sum(
    x: Tensor, /, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Tensor:
    """The sum. Integers and bools give 64 bits, unless `dtype` says otherwise."""
    return _accumulate(reduction.SUM, reduction.ANY, x, axis, dtype, keepdims)


def prod(
    x: Tensor, /, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Tensor:
    """The product. Integers and bools give 64 bits, unless `dtype` says otherwise."""
    return _accumulate(reduction.PROD, reduction.ALL, x, axis, dtype, keepdims)


def mean(
    x: Tensor, /, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Tensor:
    """The mean. Integers and bools give float32."""
    x, axes = _floats("mean", x, axis)
    wanted = x.dtype if dtype is None else as_dtype("mean", dtype)
    stored = wanted if wanted.kind == "f" else float32
    result = apply(reduction.MEAN, x, axes=axes, dtype=stored, divisor=_count(x, axes))
    return _shaped(converted("mean", result, wanted), axes, keepdims)


def max(x: Tensor, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The largest element, or NaN if there is one."""
    return _reduce(reduction.MAX, x, axis, keepdims)


def min(x: Tensor, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The smallest element, or NaN if there is one."""
    return _reduce(reduction.MIN, x, axis, keepdims)


def all(x: Tensor, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """Whether no element is zero."""
    return _reduce(reduction.ALL, _truth("all", x), axis, keepdims)


def any(x: Tensor, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """Whether some element is not zero."""
    return _reduce(reduction.ANY, _truth("any", x), axis, keepdims)


def count_nonzero(x: Tensor, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """How many elements are not zero, as int64."""
    x, axes = _operand("count_nonzero", x, axis)
    return sum(_truth("count_nonzero", x), axes, keepdims=keepdims)


def var(
    x: Tensor,
    /,
    axis: Axis = None,
    *,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """The variance. `ddof` is NumPy's name for `correction`."""
    x, axes = _floats("var", x, axis)
    _, variance = moments(x, axes, _correction("var", correction, ddof))
    return _shaped(converted("var", variance, x.dtype), axes, keepdims)


def std(
    x: Tensor,
    /,
    axis: Axis = None,
    *,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """The square root of `var`."""
    x, axes = _floats("std", x, axis)
    _, variance = moments(x, axes, _correction("std", correction, ddof))
    return _shaped(converted("std", apply(SQRT, variance), x.dtype), axes, keepdims)


def moments(x: Tensor, axes: Shape, correction: float = 0) -> tuple[Tensor, Tensor]:
    """The float32 mean, and the variance about it: E[x^2] - E[x]^2 would cancel."""
    centre = mean(x, axes, dtype=float32, keepdims=True)
    return centre, mean_square(x, centre, axes, correction)


def mean_square(x: Tensor, centre: Tensor, axes: Shape, correction: float = 0) -> Tensor:
    divisor = builtins.max(_count(x, axes) - correction, 0)
    return apply(reduction.SQUARES, x, centre, axes=axes, dtype=float32, divisor=divisor)


def total_dtype(dtype: DType) -> DType:
    """What NumPy adds and multiplies a dtype's elements up in."""
    return {"f": dtype, "u": uint64}.get(dtype.kind, int64)


def _accumulate(
    op: Op, of_bools: Op, x: Tensor, axis: Axis, dtype: DTypeLike | None, keepdims: bool
) -> Tensor:
    x, axes = _operand(op.name, x, axis)
    wanted = total_dtype(x.dtype) if dtype is None else as_dtype(op.name, dtype)
    if wanted.kind == "b":
        return _reduce(of_bools, _truth(op.name, x), axes, keepdims)
    if (x.dtype.kind == "f") != (wanted.kind == "f"):
        x = converted(op.name, x, float32 if wanted.kind == "f" else wanted)
    return _shaped(apply(op, x, axes=axes, dtype=wanted), axes, keepdims)


def _reduce(op: Op, x: Tensor, axis: Axis, keepdims: bool) -> Tensor:
    x, axes = _operand(op.name, x, axis)
    return _shaped(apply(op, x, axes=axes, dtype=x.dtype), axes, keepdims)


def _operand(op: str, x: Tensor, axis: Axis) -> tuple[Tensor, Shape]:
    (x,) = unified(op, x)
    return x, axes_or_all(op, axis, x.ndim)


def _floats(op: str, x: Tensor, axis: Axis) -> tuple[Tensor, Shape]:
    x, axes = _operand(op, x, axis)
    return x if x.dtype.kind == "f" else converted(op, x, float32), axes


def _truth(op: str, x: Tensor) -> Tensor:
    return converted(op, unified(op, x)[0], bool_)


def _correction(op: str, correction: float, ddof: float) -> float:
    correction, ddof = non_negative(op, "correction", correction), non_negative(op, "ddof", ddof)
    if correction and ddof:
        raise ArgumentError(f"{op}: correction and ddof mean the same. Pass only one.")
    return correction or ddof


def _count(x: Tensor, axes: Shape) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def _shaped(result: Tensor, axes: Shape, keepdims: bool) -> Tensor:
    return result if keepdims else Tensor(result._storage, _without(result._spec, axes))


@lru_cache(maxsize=1024)
def _without(spec: Spec, axes: Shape) -> Spec:
    return spec.permute([axis for axis in range(spec.ndim) if axis not in axes])
