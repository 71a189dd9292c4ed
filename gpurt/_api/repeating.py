"""Repeats a tensor, or each of its elements."""

from collections.abc import Sequence
from typing import Any

from gpurt._api.cumulative import cumulative_sum
from gpurt._api.execute import shared_context
from gpurt._api.gathering import taken
from gpurt._api.manipulation import copied, reshape, with_axis
from gpurt._api.operands import as_operand, beside, require_tensor
from gpurt._api.ranges import arange
from gpurt._api.searching import searchsorted
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import download, is_readable, require_eager
from gpurt._core.dtypes import int64
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.indexing import host_indices, with_new_axes
from gpurt._core.shapes import integers

__all__ = ["repeat", "tile"]


def tile(x: Tensor, /, reps: int | Sequence[int]) -> Tensor:
    """Repeats the whole of `x` along each axis, counting from the last."""
    require_tensor("tile", x)
    counts = integers("tile", "repetitions", reps)
    if any(count < 0 for count in counts):
        raise ArgumentError(f"tile: repetitions cannot be negative, but got {counts}.")
    spec = with_new_axes(x._spec, 0, (1,) * (len(counts) - x.ndim))
    counts = (1,) * (x.ndim - len(counts)) + counts
    shape = tuple(size * count for size, count in zip(spec.shape, counts, strict=True))
    for axis, count in enumerate(counts):
        spec = with_new_axes(spec, 2 * axis, (count,))
    return reshape(copied(Tensor(x._storage, spec)), shape)


def repeat(x: Tensor, /, repeats: Any, axis: int | None = None) -> Tensor:
    """Repeats each element: `repeats` is one count, or one for each along `axis`."""
    x, axis = with_axis("repeat", beside("repeat", x, repeats), axis)
    if isinstance(repeats, Tensor):
        shared_context("repeat", (x, repeats))
        if not is_readable(repeats):
            require_eager("repeat")
    counts = download(repeats) if isinstance(repeats, Tensor) else host_indices(repeats)
    if counts.dtype.kind not in "biu" or (counts < 0).any():
        raise ArgumentError(f"repeat: repeats must be integers, zero or more, but got {counts}.")
    if counts.shape in ((), (1,)):
        spread = Tensor(x._storage, with_new_axes(x._spec, axis + 1, (int(counts.item()),)))
        size = x.shape[axis] * counts.item()
        return reshape(copied(spread), (*x.shape[:axis], size, *x.shape[axis + 1 :]))
    if counts.shape != (x.shape[axis],):
        raise ShapeError(
            f"repeat: give one count, or one for each along axis {axis} of {x.shape}, but repeats "
            f"has shape {counts.shape}."
        )
    positions = arange(counts.sum(dtype=object), device=x.device)
    ends = cumulative_sum(as_operand("repeat", repeats, x._storage.context, int64))
    return taken("repeat", x, searchsorted(ends, positions, side="right"), axis, checked=False)
