"""Sorts. All are stable, -0 equals 0, and NaN counts as larger than any number."""

from math import prod
from typing import NamedTuple

from gpurt._api.cumulative import with_axis
from gpurt._api.execute import apply_into, new_tensor
from gpurt._api.logic import where
from gpurt._api.manipulation import expand_dims, permute_dims, reshape
from gpurt._api.operands import unified
from gpurt._api.statistics import mean
from gpurt._api.tensor import Axis, Tensor
from gpurt._core.dtypes import int64
from gpurt._core.errors import ShapeError
from gpurt._core.shapes import as_axes, integer
from gpurt._core.spec import dense
from gpurt._ops.sorting import SORT

__all__ = ["argsort", "median", "sort", "topk"]


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


def sort(
    x: Tensor, /, axis: int | None = -1, *, descending: bool = False, stable: bool | None = True
) -> Tensor:
    """With `axis=None`, of the flattened tensor."""
    return _first("sort", x, None, axis, descending, indexed=False)[0]


def argsort(
    x: Tensor, /, axis: int | None = -1, *, descending: bool = False, stable: bool | None = True
) -> Tensor:
    return _first("argsort", x, None, axis, descending, indexed=True)[1]


def topk(x: Tensor, /, k: int, axis: int | None = -1, *, largest: bool = True) -> TopK:
    """The `k` largest elements, largest first, or the smallest, smallest first."""
    return TopK(*_first("topk", x, integer("topk", "k", k), axis, largest, indexed=True))


def median(x: Tensor, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """As NumPy's: the mean of the middle one or two, or NaN where there is a NaN."""
    (x,) = unified("median", x)
    axes = tuple(range(x.ndim)) if axis is None else as_axes("median", axis, x.ndim)
    others = tuple(other for other in range(x.ndim) if other not in axes)
    size = prod(x.shape[at] for at in axes)
    rows = reshape(permute_dims(x, others + axes), (*(x.shape[at] for at in others), size))
    ordered = sort(rows)
    middle = mean(ordered[..., (size - 1) // 2 : size // 2 + 1], -1)
    if size and x.dtype.kind == "f":
        last = ordered[..., -1]
        middle = where(last != last, last, middle)
    return expand_dims(middle, axes) if keepdims else middle


def _first(
    op: str, x: Tensor, k: int | None, axis: int | None, descending: bool, *, indexed: bool
) -> list[Tensor]:
    """The first `k` values in sorted order, or all, and perhaps their indices."""
    (x,) = unified(op, x)
    if not x.ndim and axis is not None and k in (None, 1):
        return [each[0] for each in _first(op, x[None], k, axis, descending, indexed=indexed)]
    x, axis = with_axis(op, x, axis)
    size = x.shape[axis]
    if k is not None and not 0 <= k <= size:
        raise ShapeError(
            f"{op}: k must be from 0 to {size}, the size of axis {axis} of shape {x.shape}, but "
            f"got {k}."
        )
    shape = (*x.shape[:axis], size if k is None else k, *x.shape[axis + 1 :])
    order = (*(other for other in x._spec.memory_order() if other != axis), axis)
    results = [
        new_tensor(op, x._storage.context, dense(shape, dtype, order))
        for dtype in ((x.dtype, int64) if indexed else (x.dtype,))
    ]
    *outputs, rows = (Tensor(each._storage, each._spec.permute(order)) for each in (*results, x))
    apply_into(SORT, outputs, (rows,), descending=bool(descending))
    return results
