"""Functions that pass over NaNs. Where nothing else is left, all but a sum or product give NaN."""

from collections.abc import Callable
from math import inf, nan

from numpy.typing import DTypeLike

from gpurt._api import arithmetic, statistics
from gpurt._api.evaluation import Operand
from gpurt._api.logic import isnan, where
from gpurt._api.mathematics import sqrt
from gpurt._api.operands import rounded_like, unified
from gpurt._api.tensor import Axis, Tensor
from gpurt._core.dtypes import float32
from gpurt._core.shapes import non_negative

__all__ = ["fmax", "fmin", "nanmax", "nanmean", "nanmin", "nanprod", "nanstd", "nansum", "nanvar"]


def fmax(x1: Operand, x2: Operand, /) -> Tensor:
    """As `maximum`, but a number beats NaN."""
    return arithmetic.maximum(*_filling_each_other("fmax", x1, x2))


def fmin(x1: Operand, x2: Operand, /) -> Tensor:
    """As `minimum`, but a number beats NaN."""
    return arithmetic.minimum(*_filling_each_other("fmin", x1, x2))


def nansum(
    x: Tensor, /, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Tensor:
    """As `sum`, of the elements that are not NaN."""
    return statistics.sum(_filled("nansum", x, 0), axis, dtype=dtype, keepdims=keepdims)


def nanprod(
    x: Tensor, /, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Tensor:
    """As `prod`, of the elements that are not NaN."""
    return statistics.prod(_filled("nanprod", x, 1), axis, dtype=dtype, keepdims=keepdims)


def nanmax(x: Tensor, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """As `max`, of the elements that are not NaN."""
    return _extreme("nanmax", statistics.max, -inf, x, axis, keepdims)


def nanmin(x: Tensor, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """As `min`, of the elements that are not NaN."""
    return _extreme("nanmin", statistics.min, inf, x, axis, keepdims)


def nanmean(x: Tensor, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """As `mean`, of the elements that are not NaN."""
    (x,) = unified("nanmean", x)
    return rounded_like(x, _mean(x, ~isnan(x), axis, keepdims))


def nanvar(x: Tensor, /, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
    """As `var`, of the elements that are not NaN."""
    (x,) = unified("nanvar", x)
    return rounded_like(x, _variance(x, axis, non_negative("nanvar", "ddof", ddof), keepdims))


def nanstd(x: Tensor, /, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
    """As `std`, of the elements that are not NaN."""
    (x,) = unified("nanstd", x)
    return rounded_like(x, sqrt(_variance(x, axis, non_negative("nanstd", "ddof", ddof), keepdims)))


def _filled(op: str, x: Tensor, value: Operand) -> Tensor:
    (x,) = unified(op, x)
    return where(isnan(x), value, x) if x.dtype.kind == "f" else x


def _filling_each_other(op: str, x1: Operand, x2: Operand) -> tuple[Tensor, Tensor]:
    a, b = unified(op, x1, x2)
    return _filled(op, a, b), _filled(op, b, a)


def _extreme(
    op: str, reduce: Callable[..., Tensor], loser: float, x: Tensor, axis: Axis, keepdims: bool
) -> Tensor:
    (x,) = unified(op, x)
    found = reduce(_filled(op, x, loser), axis, keepdims=keepdims)
    if x.dtype.kind != "f":
        return found
    return where(statistics.all(isnan(x), axis, keepdims=keepdims), nan, found)


def _mean(x: Tensor, present: Tensor, axis: Axis, keepdims: bool, ddof: float = 0) -> Tensor:
    total = statistics.sum(where(present, x, 0), axis, dtype=float32, keepdims=keepdims)
    count = statistics.sum(present, axis, keepdims=keepdims)
    return where(count > ddof, total / (count - ddof), nan)


def _variance(x: Tensor, axis: Axis, ddof: float, keepdims: bool) -> Tensor:
    present = ~isnan(x)
    deviations = x - _mean(x, present, axis, keepdims=True)
    return _mean(deviations * deviations, present, axis, keepdims, ddof)
