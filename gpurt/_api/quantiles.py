"""Quantiles, which are NaN wherever an element is, or where there are none."""

from math import nan, prod
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from gpurt._api.creation import full
from gpurt._api.gathering import taken
from gpurt._api.logic import isfinite, isnan, where
from gpurt._api.manipulation import permute_dims, reshape
from gpurt._api.operands import as_operand, converted, host_array, rounded_like, unified
from gpurt._api.sorting import sort
from gpurt._api.statistics import mean
from gpurt._api.tensor import Axis, Tensor
from gpurt._core.choices import require_choice
from gpurt._core.dtypes import float32
from gpurt._core.errors import ArgumentError
from gpurt._core.shapes import axes_or_all
from gpurt._core.spec import Shape

__all__ = ["median", "percentile", "quantile"]

Method = Literal["linear", "lower", "higher", "nearest", "midpoint"]
_PICKS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}


def median(x: Tensor, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The mean of the middle one or two in sorted order. Integers give float32."""
    ordered, shape = _sorted_rows("median", x, axis, keepdims)
    size = ordered.shape[1]
    middle = mean(ordered[:, (size - 1) // 2 : size // 2 + 1], 1)
    return reshape(_unless_nan(ordered, middle), shape)


def quantile(
    x: Tensor, /, q: Any, axis: Axis = None, *, method: Method = "linear", keepdims: bool = False
) -> Tensor:
    """The values below which the shares `q`, from 0 to 1, of the elements lie.

    The host reads `q`, whose axes come first in the result. `method` is "linear", "lower",
    "higher", "nearest" or "midpoint".
    """
    return _quantiles("quantile", x, q, 1, axis, method, keepdims)


def percentile(
    x: Tensor, /, q: Any, axis: Axis = None, *, method: Method = "linear", keepdims: bool = False
) -> Tensor:
    """As `quantile`, with `q` from 0 to 100."""
    return _quantiles("percentile", x, q, 100, axis, method, keepdims)


def _quantiles(
    op: str, x: Tensor, q: Any, whole: int, axis: Axis, method: Method, keepdims: bool
) -> Tensor:
    require_choice(op, "method", method, get_args(Method))
    shares = host_array(op, q, float32)[0].astype(float) / whole
    if not np.all((shares >= 0) & (shares <= 1)):
        raise ArgumentError(f"{op}: q must be from 0 to {whole}, but got {q}.")
    ordered, shape = _sorted_rows(op, x, axis, keepdims)
    if not ordered.shape[1]:
        return rounded_like(ordered, full((*shares.shape, *shape), nan, device=ordered.device))
    ranks = shares.ravel() * (ordered.shape[1] - 1)
    if method in _PICKS:
        found = _at_ranks(op, ordered, _PICKS[method](ranks))
    else:
        ranks = (np.floor(ranks) + np.ceil(ranks)) / 2 if method == "midpoint" else ranks
        found = _between_ranks(op, ordered, ranks)
        found = rounded_like(ordered, found) if type(q) in (int, float) else found  # As promoted.
    return reshape(_unless_nan(ordered, found), (*shares.shape, *shape))


def _sorted_rows(op: str, x: Tensor, axis: Axis, keepdims: bool) -> tuple[Tensor, Shape]:
    """A row for each element of the reduction's result, and that result's shape."""
    (x,) = unified(op, x)
    axes = axes_or_all(op, axis, x.ndim)
    others = tuple(at for at in range(x.ndim) if at not in axes)
    shape = tuple(x.shape[at] for at in others)
    rows = reshape(permute_dims(x, others + axes), (prod(shape), prod(x.shape[at] for at in axes)))
    kept = tuple(1 if at in axes else size for at, size in enumerate(x.shape))
    return sort(rows), kept if keepdims else shape


def _at_ranks(op: str, ordered: Tensor, ranks: NDArray[Any]) -> Tensor:
    return taken(op, ordered.T, ranks.astype(int), 0)


def _between_ranks(op: str, ordered: Tensor, ranks: NDArray[Any]) -> Tensor:
    """Steps from the nearer element, so that a whole rank gives that element exactly."""
    nearer = np.rint(ranks)
    near, far = (
        converted(op, _at_ranks(op, ordered, at), float32)
        for at in (nearer, nearer + np.sign(ranks - nearer))
    )
    step = as_operand(op, abs(ranks - nearer)[:, None], ordered._storage.context, float32)
    gap = far - near
    # Beside an infinity, or across more than the range of float32, there is no finite gap.
    return where(
        isfinite(gap), near + gap * step, where(far == near, near, near * (1 - step) + far * step)
    )


def _unless_nan(ordered: Tensor, found: Tensor) -> Tensor:
    if ordered.dtype.kind != "f" or not ordered.size:
        return found
    return where(isnan(ordered[:, -1]), nan, found)
