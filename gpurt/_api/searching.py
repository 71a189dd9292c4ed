"""Positions of extremes, of true elements, and in sorted tensors. All are int64."""

from math import prod
from typing import Any, Literal

from numpy.typing import NDArray

from gpurt._api.cumulative import cumulative_sum
from gpurt._api.execute import apply
from gpurt._api.gathering import taken
from gpurt._api.joining import stack
from gpurt._api.manipulation import ravel, reshape, with_axis
from gpurt._api.operands import beside, converted, unified, unified_as_arrays
from gpurt._api.places import as_indices
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import require_eager, verify
from gpurt._core.choices import require_choice
from gpurt._core.dtypes import bool_, int64, uint32
from gpurt._core.errors import IndexingError, ShapeError
from gpurt._core.shapes import as_shape
from gpurt._core.spec import Shape
from gpurt._ops.plan import Op
from gpurt._ops.searching import ARGMAX, ARGMIN, COORDINATES, SEARCH_SORTED

__all__ = [
    "argmax",
    "argmin",
    "argwhere",
    "flatnonzero",
    "nonzero",
    "searchsorted",
    "unravel_index",
]


def argmax(x: Tensor, /, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The position of the largest element. The first of equals wins, and NaN beats all."""
    return _extreme(ARGMAX, x, axis, keepdims)


def argmin(x: Tensor, /, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The position of the smallest element. The first of equals wins, and NaN beats all."""
    return _extreme(ARGMIN, x, axis, keepdims)


def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """For each axis, the coordinates of the nonzero elements, in row-major order."""
    (x,) = unified("nonzero", x)
    if not x.ndim:
        raise ShapeError("nonzero: a 0-D tensor has no axes to index. Pass x.reshape(1).")
    return _coordinates("nonzero", x)


def flatnonzero(x: Tensor, /) -> Tensor:
    """The positions of the nonzero elements in the flattened tensor."""
    return _coordinates("flatnonzero", with_axis("flatnonzero", x, None)[0])[0]


def argwhere(x: Tensor, /) -> Tensor:
    """A row of coordinates for each nonzero element."""
    (x,) = unified("argwhere", x)
    return stack(_coordinates("argwhere", x if x.ndim else x[None]), axis=1)[:, : x.ndim]


def searchsorted(
    x1: Tensor, x2: Any, /, side: Literal["left", "right"] = "left", sorter: Any = None
) -> Tensor:
    """Where in the ascending `x1`, or `x1[sorter]`, each of `x2` belongs. NaNs come last."""
    require_choice("searchsorted", "side", side, ("left", "right"))
    x1 = beside("searchsorted", x1, x2, sorter)
    ordered, values = unified_as_arrays("searchsorted", x1, x2)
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


def unravel_index(indices: Any, shape: int | Shape) -> tuple[Tensor, ...]:
    """The coordinates of row-major positions, such as `argmax` gives. Waits to check them."""
    op = "unravel_index"
    (given,), sizes = unified(op, indices), as_shape(op, shape)
    as_indices(op, given)

    def check(ends: NDArray[Any]) -> None:
        for end in ends.tolist():
            if not 0 <= end < prod(sizes):
                raise IndexingError(f"{op}: index {end} is out of range for shape {sizes}.")

    if given.size:
        verify(stack([given.min(), given.max()]), check)
    flat = converted(op, given, int64)
    return tuple(flat // prod(sizes[axis + 1 :]) % size for axis, size in enumerate(sizes))


def _extreme(op: Op, x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    (x,) = unified(op.name, x)
    lines, at = with_axis(op.name, x, axis)
    if not lines.shape[at]:
        where = "" if axis is None else f"axis {axis} of "
        raise ShapeError(f"{op.name}: needs an element to pick, but {where}{x.shape} is empty.")
    found = apply(op, lines, axis=at)
    if not keepdims:
        return Tensor(
            found._storage, found._spec.permute([a for a in range(lines.ndim) if a != at])
        )
    return found if lines is x else reshape(found, (1,) * x.ndim)


def _coordinates(op: str, x: Tensor) -> tuple[Tensor, ...]:
    require_eager(op)
    counts = cumulative_sum(ravel(converted(op, x, bool_)), dtype=uint32)
    found = int(counts[-1]) if x.size else 0
    return tuple(
        apply(COORDINATES, counts, found=found, stride=prod(x.shape[axis + 1 :]), size=size)
        for axis, size in enumerate(x.shape)
    )
