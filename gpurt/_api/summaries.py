"""NumPy's weighted means, ranges and tallies."""

from typing import Any

from gpurt._api import statistics
from gpurt._api.advanced_indexing import index_put
from gpurt._api.creation import zeros
from gpurt._api.manipulation import moveaxis
from gpurt._api.operands import as_operand, beside, converted, rounded_like, unified
from gpurt._api.tensor import Axis, Tensor
from gpurt._api.transfer import require_eager
from gpurt._core.dtypes import float32, int64
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import axes_or_all, integer

__all__ = ["amax", "amin", "average", "bincount", "ptp"]

amax, amin = statistics.max, statistics.min


def ptp(x: Tensor, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The largest element less the smallest, in their own dtype."""
    (x,) = unified("ptp", x)
    return amax(x, axis, keepdims=keepdims) - amin(x, axis, keepdims=keepdims)


def average(
    x: Tensor, /, axis: Axis = None, weights: Any = None, *, keepdims: bool = False
) -> Tensor:
    """The mean, weighted by a tensor with the shape of `x` or of its `axis`.

    Weights that sum to zero give NaN or an infinity, since an error would have to wait for them.
    """
    if weights is None:
        return statistics.mean(unified("average", x)[0], axis, keepdims=keepdims)
    x, given = unified("average", x, weights)
    axes = axes_or_all("average", axis, x.ndim)
    spread = converted("average", given, float32)
    if given.shape != x.shape:
        if given.shape != tuple(x.shape[at] for at in axes):
            raise ShapeError(
                f"average: weights must have the shape of x, {x.shape}, or of the axes that are "
                f"averaged, but have {given.shape} with axis={axis}."
            )
        spread = moveaxis(
            spread[(..., *[None] * (x.ndim - len(axes)))], tuple(range(len(axes))), axes
        )
    total, weight = (statistics.sum(y, axes, keepdims=keepdims) for y in (x * spread, spread))
    return rounded_like(x, total / weight)


def bincount(x: Tensor, /, weights: Any = None, minlength: int = 0) -> Tensor:
    """How often 0, 1, 2 and so on occur, or the float32 sums of their weights. Waits."""
    require_eager("bincount")
    (x,) = unified("bincount", beside("bincount", x, weights))
    length = integer("bincount", "minlength", minlength)
    if x.ndim != 1:
        raise ShapeError(f"bincount: takes a vector, but the shape is {x.shape}. Pass x.ravel().")
    if x.dtype.kind == "f" and x.size:
        raise ArgumentError(
            f"bincount: counts integers, but got {x.dtype}. Convert it with astype."
        )
    x = x if x.dtype.kind in "iu" else converted("bincount", x, int64)
    lowest, highest = (int(amin(x)), int(amax(x))) if x.size else (0, -1)
    if min(lowest, length) < 0:
        raise ArgumentError(
            f"bincount: neither x nor minlength can be negative, but got {min(lowest, length)}."
        )
    values: Any = 1
    if weights is not None:
        values = as_operand("bincount", weights, x._storage.context, float32)
        if values.shape != x.shape:
            raise ShapeError(f"bincount: weights of {values.shape} do not match x of {x.shape}.")
    bins = zeros(max(highest + 1, length), int64 if weights is None else float32, x.device)
    return index_put(bins, (x,), values, accumulate=True)
