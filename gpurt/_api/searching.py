"""Positions of extremes, of true elements, and in sorted tensors. All are int64."""

from math import prod
from typing import Any, Literal

from gpurt._api.cumulative import cumulative_sum, with_axis
from gpurt._api.execute import apply
from gpurt._api.gathering import taken
from gpurt._api.joining import stack
from gpurt._api.manipulation import ravel, reshape, squeeze
from gpurt._api.operands import converted, unified
from gpurt._api.places import as_indices
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import bool_, uint32
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._graph.capture import active_recorder
from gpurt._ops.plan import Op
from gpurt._ops.searching import ARGMAX, ARGMIN, COORDINATES, SEARCH_SORTED

__all__ = ["argmax", "argmin", "argwhere", "flatnonzero", "nonzero", "searchsorted"]


def argmax(x: Tensor, /, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The first of equals wins, and NaN beats every number."""
    return _extreme(ARGMAX, x, axis, keepdims)


def argmin(x: Tensor, /, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The first of equals wins, and NaN beats every number."""
    return _extreme(ARGMIN, x, axis, keepdims)


def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """For each axis, the coordinates of the nonzero elements, in row-major order."""
    (x,) = unified("nonzero", x)
    if not x.ndim:
        raise ShapeError("nonzero: a 0-D tensor has no axes to index. Pass x.reshape(1).")
    return _coordinates("nonzero", x)


def flatnonzero(x: Tensor, /) -> Tensor:
    return _coordinates("flatnonzero", with_axis("flatnonzero", x, None)[0])[0]


def argwhere(x: Tensor, /) -> Tensor:
    """A row of coordinates for each nonzero element."""
    (x,) = unified("argwhere", x)
    return stack(_coordinates("argwhere", x if x.ndim else x[None]), axis=1)[:, : x.ndim]


def searchsorted(
    x1: Tensor, x2: Any, /, side: Literal["left", "right"] = "left", sorter: Any = None
) -> Tensor:
    """Where in the ascending `x1`, or `x1[sorter]`, each of `x2` belongs. NaNs come last."""
    if side not in ("left", "right"):
        raise ArgumentError(f"searchsorted: side must be 'left' or 'right', but got {side!r}.")
    ordered, values = unified("searchsorted", x1, x2)
    if ordered.ndim != 1:
        raise ShapeError(f"searchsorted: x1 must have one axis, but has shape {ordered.shape}.")
    if sorter is not None:
        order = as_indices("searchsorted", sorter)
        if order.shape != ordered.shape:
            raise ShapeError(
                f"searchsorted: sorter must have the shape of x1, {ordered.shape}, but has "
                f"{order.shape}."
            )
        ordered = taken("searchsorted", ordered, order, 0)
    return apply(SEARCH_SORTED, ordered, values, after_equals=side == "right")


def require_eager(op: str) -> None:
    if active_recorder():
        raise ArgumentError(
            f"{op}: the shape of its result depends on the data, but a compiled function replays "
            "fixed shapes. Call it outside gpurt.compile, or keep the shape with gpurt.where."
        )


def _extreme(op: Op, x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    (x,) = unified(op.name, x)
    lines, at = with_axis(op.name, x, axis)
    if not lines.shape[at]:
        where = "" if axis is None else f"axis {axis} of "
        raise ShapeError(f"{op.name}: needs an element to pick, but {where}{x.shape} is empty.")
    found = apply(op, lines, axis=at)
    if not keepdims:
        return squeeze(found, at)
    return found if lines is x else reshape(found, (1,) * x.ndim)


def _coordinates(op: str, x: Tensor) -> tuple[Tensor, ...]:
    require_eager(op)
    counts = cumulative_sum(ravel(converted(op, x, bool_)), dtype=uint32)
    found = int(counts[-1]) if x.size else 0
    return tuple(
        apply(COORDINATES, counts, found=found, stride=prod(x.shape[axis + 1 :]), size=size)
        for axis, size in enumerate(x.shape)
    )
