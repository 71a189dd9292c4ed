"""NumPy's tests of closeness and equality."""

from typing import Any

from gpurt._api import arithmetic, statistics
from gpurt._api.evaluation import Operand
from gpurt._api.logic import isfinite, isnan
from gpurt._api.operands import beside, converted, described, unified_as_arrays
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float32

__all__ = ["allclose", "array_equal", "isclose"]


def isclose(
    a: Operand, b: Operand, rtol: Operand = 1e-5, atol: Operand = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether |a - b| <= atol + rtol * |b|, in float32. Integers are subtracted exactly."""
    x, y = unified_as_arrays("isclose", a, b)
    if x.dtype.kind in "iu":
        gap = (arithmetic.maximum(x, y) - arithmetic.minimum(x, y)).astype(f"u{x.dtype.itemsize}")
        return gap <= atol + rtol * abs(converted("isclose", y, float32))
    x, y = converted("isclose", x, float32), converted("isclose", y, float32)
    close = (abs(x - y) <= atol + rtol * abs(y)) & isfinite(y) | (x == y)
    return close | isnan(x) & isnan(y) if equal_nan else close


def allclose(
    a: Operand, b: Operand, rtol: Operand = 1e-5, atol: Operand = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere. Waits for the device."""
    return bool(statistics.all(isclose(a, b, rtol, atol, equal_nan)))


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Whether the shapes and all the elements are equal. Waits for the device."""
    _, (x, y), _ = described("array_equal", (a1, a2))
    if getattr(x, "shape", ()) != getattr(y, "shape", ()):
        return False
    same = arithmetic.equal(a1, a2)
    if equal_nan:
        a, b = (beside("array_equal", each, same) for each in (a1, a2))
        same |= arithmetic.not_equal(a, a) & arithmetic.not_equal(b, b)
    return bool(statistics.all(same))
