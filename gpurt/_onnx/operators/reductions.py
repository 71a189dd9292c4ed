"""Reductions and running totals."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from gpurt import _api as xp
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float16, float32, int64
from gpurt._core.shapes import as_axis
from gpurt._core.spec import Shape
from gpurt._onnx.definition import Array, Ints, namespace, operator
from gpurt._onnx.operators.elementwise import divide


def _extreme(x: Tensor, axes: Shape, largest: bool) -> Any:
    """Of no elements, the value that any other would beat."""
    if all(x.shape[axis] for axis in axes):
        return (x.max if largest else x.min)(axes, keepdims=True)
    kind = x.dtype.kind
    limits = np.iinfo(x.dtype) if kind in "iu" else None
    low, high = (limits.min, limits.max) if limits else (-np.inf, np.inf) if kind == "f" else (0, 1)
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return np.broadcast_to(x.dtype.type(low if largest else high), shape)


def _accumulable(x: Any) -> Any:
    """A device keeps totals of float16 in float32. NumPy would round them at every step."""
    return x.astype(float32) if isinstance(x, np.ndarray) and x.dtype == float16 else x


def _sum(x: Tensor, axes: Shape) -> Any:
    return _accumulable(x).sum(axes, keepdims=True)


def _mean(x: Tensor, axes: Shape) -> Any:
    if x.dtype.kind == "f":
        return x.mean(axes, keepdims=True)
    total = _sum(x, axes)
    return divide(total, xp.full_like(total, prod(x.shape[axis] for axis in axes)))


def _wide(x: Tensor) -> Tensor:
    """Squares and exponentials leave float16's range long before their results do."""
    return x.astype(float32, copy=False) if x.dtype.kind == "f" else x.astype(int64, copy=False)


def _log_sum_exp(x: Tensor, axes: Shape) -> Any:
    x = x.astype(float32, copy=False)
    peak = xp.nan_to_num(x.max(axes, keepdims=True), posinf=0, neginf=0) if x.size else 0
    return xp.log(_sum(xp.exp(x - peak), axes)) + peak


Reduction = Callable[[Tensor, Shape], Any]
_FOLDING: dict[str, Reduction] = {
    "ReduceSum": _sum,
    "ReduceProd": lambda x, axes: _accumulable(x).prod(axes, keepdims=True),
    "ReduceMax": lambda x, axes: _extreme(x, axes, True),
    "ReduceMin": lambda x, axes: _extreme(x, axes, False),
}
_ON_DEVICE: dict[str, Reduction] = {
    "ReduceMean": _mean,
    "ReduceL1": lambda x, axes: _sum(abs(x), axes),
    "ReduceSumSquare": lambda x, axes: _sum(xp.square(_wide(x)), axes),
    "ReduceL2": lambda x, axes: xp.sqrt(_sum(xp.square(x.astype(float32, copy=False)), axes)),
    "ReduceLogSum": lambda x, axes: xp.log(_sum(_wide(x), axes)),
    "ReduceLogSumExp": _log_sum_exp,
}


def _define(name: str, reduction: Reduction, annotation: Any) -> None:
    @operator(name)
    def reduce(
        x: annotation, axes: Ints = (), *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Any:
        if not axes and not noop_with_empty_axes:
            axes = tuple(range(x.ndim))
        axes = tuple({as_axis(name, axis, x.ndim) for axis in axes})
        result = reduction(x, axes).astype(x.dtype, copy=False)
        return result if keepdims else result.squeeze(axes)


for _row in _FOLDING.items():
    _define(*_row, Array)
for _row in _ON_DEVICE.items():
    _define(*_row, Tensor)


def _define_running(name: str, function: str) -> None:
    @operator(name)
    def running(x: Array, axis: int, *, exclusive: int = 0, reverse: int = 0) -> Any:
        axis = as_axis(name, axis, x.ndim)
        before = (slice(None),) * axis
        order = (*before, slice(None, None, -1 if reverse else 1))
        terms = _accumulable(x[order])
        totals = getattr(namespace(x), function)(
            terms, axis=axis, dtype=terms.dtype, include_initial=bool(exclusive)
        )
        return totals[(*before, slice(x.shape[axis]))][order].astype(x.dtype, copy=False)


_define_running("CumSum", "cumulative_sum")
_define_running("CumProd", "cumulative_prod")


@operator("LogCumSumExp")
def running_log_sum_exp(x: Tensor, *, axis: int = 0) -> Tensor:
    """Each round doubles the terms that a total holds. ONNX's own function takes one a round."""
    axis, reach = as_axis("LogCumSumExp", axis, x.ndim), 1
    totals = xp.moveaxis(x.astype(float32), axis, 0)
    while reach < len(totals):
        totals[reach:] = xp.logaddexp(totals[reach:], totals[:-reach])
        reach *= 2
    return xp.moveaxis(totals, 0, axis).astype(x.dtype, copy=False)
