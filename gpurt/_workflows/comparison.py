"""Compares the device's results with a reference's."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Comparison:
    # For floats, a share of the largest finite magnitude expected, as sums that cancel make errors
    # relative to each element meaningless. For integers, the difference itself. It is infinite
    # where a shape, a dtype, a NaN or an infinity differs.
    largest_error: float
    fault: str | None = None  # What is wrong, or None if the arrays agree.


def compare(got: NDArray[Any], want: NDArray[Any], tolerance: float) -> Comparison:
    """Floats may have an error of `tolerance`. Integers, bools, NaN and infinities must match."""
    if got.shape != want.shape:
        return Comparison(inf, f"the shape is {got.shape}, but should be {want.shape}")
    if got.dtype != want.dtype:
        return Comparison(inf, f"the dtype is {got.dtype}, but should be {want.dtype}")
    is_float = want.dtype.kind == "f"
    errors = _float_errors(got, want) if is_float else _integer_errors(got, want)
    largest = float(errors.max(initial=0))
    if not (count := np.count_nonzero(errors > (tolerance if is_float else 0))):
        return Comparison(largest)
    at = tuple(map(int, np.unravel_index(errors.argmax(), want.shape)))
    worst = f"{got[at]!s} at {list(at)}, which should be {want[at]!s}"
    return Comparison(largest, f"{count:,} of {want.size:,} values differ; the worst is {worst}")


def compare_all(
    got: Sequence[NDArray[Any]], want: Sequence[NDArray[Any]], tolerance: float
) -> Comparison:
    """The worst of several outputs' comparisons."""
    if len(got) != len(want):
        return Comparison(inf, f"there are {len(got)} outputs, but should be {len(want)}")
    each = [compare(*pair, tolerance) for pair in zip(got, want, strict=True)]
    faults = (f"output {at}: {one.fault}" for at, one in enumerate(each) if one.fault)
    return Comparison(max((one.largest_error for one in each), default=0), next(faults, None))


def _float_errors(got: NDArray[Any], want: NDArray[Any]) -> NDArray[Any]:
    got, want = got.astype(np.float64), want.astype(np.float64)
    scale = np.abs(want[np.isfinite(want)]).max(initial=0) or 1.0
    with np.errstate(invalid="ignore"):
        errors = np.nan_to_num(np.abs(got - want) / scale, nan=inf, posinf=inf)
    return np.where((got == want) | np.isnan(got) & np.isnan(want), 0, errors)


def _integer_errors(got: NDArray[Any], want: NDArray[Any]) -> NDArray[Any]:
    """Unsigned subtraction is exact for any two integers, where float64 would hide a low bit."""
    high, low = np.maximum(got, want), np.minimum(got, want)
    return np.asarray(np.subtract(high.astype(np.uint64), low.astype(np.uint64)))
