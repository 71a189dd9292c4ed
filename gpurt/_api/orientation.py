"""NumPy's shorthands for views that add, flip and turn axes."""

from typing import Any

from gpurt._api.creation import asarray
from gpurt._api.manipulation import at_least, flip, swapaxes
from gpurt._api.operands import require_tensor
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ShapeError
from gpurt._core.shapes import as_axes, as_axis, integer

__all__ = ["atleast_1d", "atleast_2d", "atleast_3d", "fliplr", "flipud", "rot90"]


def atleast_1d(*arrays: Any) -> Any:
    """Each with one axis or more: a tensor for one argument, else a tuple."""
    return _each_at_least(arrays, 1)


def atleast_2d(*arrays: Any) -> Any:
    """As `atleast_1d`. A vector becomes a row."""
    return _each_at_least(arrays, 2)


def atleast_3d(*arrays: Any) -> Any:
    """As `atleast_2d`. A matrix then gets a last axis of size 1."""
    return _each_at_least(arrays, 3)


def fliplr(x: Tensor, /) -> Tensor:
    """A view with the columns, which are axis 1, in reverse."""
    require_tensor("fliplr", x)
    return flip(x, as_axis("fliplr", 1, x.ndim))


def flipud(x: Tensor, /) -> Tensor:
    """A view with the rows, which are axis 0, in reverse."""
    require_tensor("flipud", x)
    return flip(x, as_axis("flipud", 0, x.ndim))


def rot90(x: Tensor, /, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Tensor:
    """A view turned by `k` right angles, from the first of `axes` towards the second."""
    require_tensor("rot90", x)
    turns, plane = integer("rot90", "k", k) % 4, as_axes("rot90", axes, x.ndim)
    if len(plane) != 2:
        raise ShapeError(f"rot90: turns in the plane of two axes, but got {axes}.")
    flipped = flip(x, ((), plane[1], plane, plane[0])[turns])
    return swapaxes(flipped, *plane) if turns % 2 else flipped


def _each_at_least(arrays: tuple[Any, ...], ndim: int) -> Any:
    results = tuple(at_least(asarray(x), ndim) for x in arrays)
    return results[0] if len(results) == 1 else results
