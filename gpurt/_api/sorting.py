"""Sorts. All are stable, -0 equals 0, and NaN counts as larger than any number."""

from typing import NamedTuple

from gpurt._api.execute import apply_into, new_tensor
from gpurt._api.manipulation import with_axis
from gpurt._api.operands import unified
from gpurt._api.tensor import Tensor
from gpurt._core.choices import require_choice
from gpurt._core.dtypes import int64
from gpurt._core.errors import ShapeError
from gpurt._core.shapes import integer
from gpurt._core.spec import dense
from gpurt._ops.sorting import SORT

__all__ = ["argsort", "sort", "topk"]


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


def sort(
    x: Tensor,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Tensor:
    """A copy that is sorted along an axis.

    With `axis=None`, of the flattened tensor. Every `kind` of NumPy's is the one stable sort.
    """
    _require_kind("sort", kind)
    return _first("sort", x, None, axis, descending, indexed=False)[0]


def argsort(
    x: Tensor,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Tensor:
    """The indices that `sort` would take the elements from."""
    _require_kind("argsort", kind)
    return _first("argsort", x, None, axis, descending, indexed=True)[1]


def topk(x: Tensor, /, k: int, axis: int | None = -1, *, largest: bool = True) -> TopK:
    """The `k` largest elements, largest first, or the smallest: `values` and `indices`."""
    return TopK(*_first("topk", x, integer("topk", "k", k), axis, largest, indexed=True))


def _require_kind(op: str, kind: str | None) -> None:
    if kind is not None:
        require_choice(op, "kind", kind, ("stable", "quicksort", "mergesort", "heapsort"))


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
