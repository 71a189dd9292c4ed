"""Picks elements by their indices along one axis. Negative indices count from the end."""

from typing import Any, Literal

from gpurt._api.manipulation import with_axis
from gpurt._api.operands import as_operand, beside, require_tensor
from gpurt._api.places import Indices, along, as_indices, locate
from gpurt._api.tensor import Tensor
from gpurt._core.choices import require_choice
from gpurt._core.dtypes import int64, uint64
from gpurt._core.errors import IndexingError, ShapeError
from gpurt._core.indexing import with_new_axes
from gpurt._core.shapes import as_axis, broadcast_shapes, require_rank
from gpurt._core.spec import Spec

__all__ = ["gather", "take", "take_along_axis"]


def take(
    x: Tensor,
    /,
    indices: Any,
    axis: int | None = None,
    *,
    mode: Literal["raise", "wrap", "clip"] = "raise",
) -> Tensor:
    """Picks along an axis, or from the flattened tensor.

    The axes of `indices` replace `axis`. `mode` is "raise", "wrap" or "clip", and only the first
    waits to check indices on the device.
    """
    x, axis = with_axis("take", beside("take", x, indices), axis)
    indices, size = as_indices("take", indices), x.shape[axis]
    require_choice("take", "mode", mode, ("raise", "wrap", "clip"))
    checked = mode == "raise" or not size
    if not checked:
        wide = uint64 if indices.dtype.kind == "u" else int64
        indices = as_operand("take", indices, x._storage.context, wide)
        indices = indices % size if mode == "wrap" else indices.clip(0, size - 1)
    return taken("take", x, indices, axis, checked=checked)


def take_along_axis(x: Tensor, /, indices: Any, axis: int | None = -1) -> Tensor:
    """Picks along an axis, with indices of its own for each line.

    `indices` has as many axes as `x`, and broadcasts with it on all but `axis`.
    """
    op = "take_along_axis"
    x, axis = with_axis(op, beside(op, x, indices), axis)
    return taken_along(op, x, as_indices(op, indices), axis)


def gather(x: Tensor, /, dim: int, index: Any) -> Tensor:
    """PyTorch's `gather`: picks along `dim`, with indices of its own for each line.

    The result has the shape of `index`, which may cover only a corner of `x`.
    """
    require_tensor("gather", x)
    axis, indices = as_axis("gather", dim, x.ndim), as_indices("gather", index)
    return taken_along("gather", corner("gather", x, indices, axis), indices, axis)


def taken(op: str, x: Tensor, indices: Indices, axis: int, *, checked: bool = True) -> Tensor:
    require_rank(op, x.ndim - 1 + indices.ndim)
    spread = indices[(..., *[None] * (x.ndim - axis - 1))]
    view = x._spec.permute([a for a in range(x.ndim) if a != axis])
    index = along(x, axis, spread, checked=checked)
    return locate(op, x, with_new_axes(view, axis, indices.shape), [index]).gather()


def taken_along(op: str, x: Tensor, indices: Indices, axis: int, *, checked: bool = True) -> Tensor:
    index = along(x, axis, indices, checked=checked)
    return locate(op, x, view_across(op, x, indices, axis), [index]).gather()


def view_across(op: str, x: Tensor, indices: Indices, axis: int) -> Spec:
    """`x` held at the start of `axis`, and broadcast with `indices`."""
    _require_same_ndim(op, x, indices)
    held = x._spec._replace(shape=(*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    try:
        return held.broadcast(broadcast_shapes(op, held.shape, indices.shape))
    except ShapeError:
        raise IndexingError(
            f"{op}: indices of shape {indices.shape} must broadcast with shape {x.shape} on every "
            f"axis but {axis}."
        ) from None


def corner(op: str, x: Tensor, indices: Indices, whole_axis: int | None = None) -> Tensor:
    """The start of `x`, in the shape of `indices` on all but one axis."""
    _require_same_ndim(op, x, indices)
    sizes = [x.shape[axis] if axis == whole_axis else n for axis, n in enumerate(indices.shape)]
    part = x[tuple(map(slice, sizes))]
    if list(part.shape) != sizes:
        raise ShapeError(f"{op}: an index of shape {indices.shape} reaches past shape {x.shape}.")
    return part


def _require_same_ndim(op: str, x: Tensor, indices: Indices) -> None:
    if indices.ndim != x.ndim:
        raise ShapeError(
            f"{op}: the indices need as many axes as shape {x.shape}, but have shape "
            f"{indices.shape}."
        )
