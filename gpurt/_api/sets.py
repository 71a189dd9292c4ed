"""The distinct elements of a tensor, in ascending order. -0 equals 0, and NaN equals nothing."""

from typing import Any, NamedTuple

from gpurt._api.arithmetic import equal, not_equal
from gpurt._api.creation import full_like, ones_like, zeros
from gpurt._api.cumulative import cumulative_sum, diff
from gpurt._api.gathering import taken
from gpurt._api.logic import where
from gpurt._api.manipulation import moveaxis, ravel, reshape, with_axis
from gpurt._api.operands import unified, unified_as_arrays
from gpurt._api.searching import flatnonzero, searchsorted
from gpurt._api.sorting import sort, topk
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import require_eager
from gpurt._core.dtypes import bool_, int64

__all__ = ["isin", "unique", "unique_all", "unique_counts", "unique_inverse", "unique_values"]


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def unique_all(x: Tensor, /) -> UniqueAllResult:
    """The distinct elements, their first positions, the inverse indices and the counts.

    They are a named tuple of `values`, `indices`, `inverse_indices` and `counts`.
    """
    runs = _Runs("unique_all", x, indexed=True)
    return UniqueAllResult(runs.values, runs.indices(), runs.inverse(), runs.counts())


def unique_counts(x: Tensor, /) -> UniqueCountsResult:
    """The distinct elements, and how often each occurs: `values` and `counts`."""
    runs = _Runs("unique_counts", x)
    return UniqueCountsResult(runs.values, runs.counts())


def unique_inverse(x: Tensor, /) -> UniqueInverseResult:
    """The distinct `values`, and `inverse_indices`: where among them each element of `x` is."""
    runs = _Runs("unique_inverse", x)
    return UniqueInverseResult(runs.values, runs.inverse())


def unique_values(x: Tensor, /) -> Tensor:
    """The distinct elements, in ascending order. Each NaN is distinct."""
    return _Runs("unique_values", x).values


def unique(
    x: Tensor,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
) -> Any:
    """The distinct elements or slices, or a tuple with what else is asked for, as NumPy's."""
    (x,) = unified("unique", x)
    if axis is not None:
        axis = with_axis("unique", x, axis)[1]
    if axis is not None and x.ndim > 1:
        runs = _Runs("unique", _slice_ranks(x, axis, equal_nan), indexed=True)
        values = taken("unique", x, runs.indices(), axis, checked=False)
    else:
        runs = _Runs("unique", x, indexed=return_index, equal_nan=equal_nan)
        values = runs.values
    parts = (
        (runs.indices, return_index),
        (runs.inverse, return_inverse),
        (runs.counts, return_counts),
    )
    extras = [part() for part, wanted in parts if wanted]
    return (values, *extras) if extras else values


def _slice_ranks(x: Tensor, axis: int, equal_nan: bool) -> Tensor:
    """Integers in the lexicographic order of the slices. Each round ranks pairs of neighbours."""
    count = x.shape[axis]
    if not x.size:
        return zeros((count,), int64, x.device)
    ranks = reshape(moveaxis(x, axis, 0), (count, -1))
    while True:
        ranks = _Runs("unique", ranks, equal_nan=equal_nan).inverse()
        if ranks.shape[1] == 1:
            return ranks[:, 0]
        pairs = ranks[:, ::2] * ranks.size
        pairs[:, : ranks.shape[1] // 2] += ranks[:, 1::2]
        ranks = pairs


def isin(x1: Any, x2: Any, /, *, invert: bool = False) -> Tensor:
    """Whether each element of `x1` is among those of `x2`."""
    x, members = unified_as_arrays("isin", x1, x2)
    if not members.size:
        return full_like(x, invert, dtype=bool_)
    ordered = sort(members, axis=None)
    nearest = taken("isin", ordered, searchsorted(ordered[:-1], x), 0, checked=False)
    return (not_equal if invert else equal)(nearest, x)


class _Runs:
    """The runs of equal elements in a tensor, once it is flattened and sorted."""

    def __init__(
        self, op: str, x: Tensor, *, indexed: bool = False, equal_nan: bool = False
    ) -> None:
        require_eager(op)
        (x,) = unified(op, x)
        self._op, self._x = op, x
        self._distinct_nans = x.dtype.kind == "f" and not equal_nan
        if indexed:
            ordered, self._order = topk(x, x.size, axis=None, largest=False)
        else:
            ordered = sort(x, axis=None)
        later, earlier, begins = ordered[1:], ordered[:-1], ones_like(ordered, dtype=bool_)
        begins[1:] = later != earlier
        if x.dtype.kind == "f" and equal_nan:
            begins[1:] &= earlier == earlier
        self._starts = flatnonzero(begins)
        self.values = self._at_starts(ordered)

    def indices(self) -> Tensor:
        return self._at_starts(self._order)

    def counts(self) -> Tensor:
        return diff(self._starts, append=self._x.size)

    def inverse(self) -> Tensor:
        found = searchsorted(self.values, self._x)
        if not self._distinct_nans:
            return found
        # Each NaN has found the first of them, and its own is as many on as NaNs came before it.
        nans = self._x != self._x
        before = cumulative_sum(ravel(nans), include_initial=True)[:-1]
        return where(nans, found + reshape(before, nans.shape), found)

    def _at_starts(self, ordered: Tensor) -> Tensor:
        return taken(self._op, ordered, self._starts, 0, checked=False)
