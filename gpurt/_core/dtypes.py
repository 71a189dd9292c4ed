"""Dtypes are NumPy's own objects, so they compare equal to NumPy's and to their names."""

from functools import lru_cache
from math import copysign, inf
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpurt._core.errors import ArgumentError, UnsupportedError

DType = np.dtype[Any]

float16, float32 = FLOATS = np.dtype("float16"), np.dtype("float32")
bool_: DType = np.dtype("bool")
int8, int16, int32, int64 = _SIGNED = tuple(np.dtype(f"int{n}") for n in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = _UNSIGNED = tuple(np.dtype(f"uint{n}") for n in (8, 16, 32, 64))
DTYPES: tuple[DType, ...] = (*FLOATS, bool_, *_SIGNED, *_UNSIGNED)
_BY_KIND_AND_SIZE = {(dtype.kind, dtype.itemsize): dtype for dtype in DTYPES}  # Any byte order.
_LARGEST = float(np.finfo(float32).max)


def as_dtype(op: str, dtype: DTypeLike) -> DType:
    if dtype is float:
        return float32
    try:
        given = np.dtype(dtype)
    except (TypeError, ValueError):
        raise ArgumentError(f"{op}: {dtype!r} is not a dtype. Use gpurt.float32, say.") from None
    if (native := _BY_KIND_AND_SIZE.get((given.kind, given.itemsize))) is None:
        names = ", ".join(map(str, DTYPES))
        raise UnsupportedError(f"{op}: {given.name} is not supported. Use one of {names}.")
    return native


def as_float64(value: Real) -> float:
    try:
        return float(value)
    except OverflowError:  # Python's integers have no limit.
        return -inf if value < 0 else inf


class _MinusZero(float):
    """Hashes apart from 0.0, or an op would take the program that was made for that option."""

    def __hash__(self) -> int:
        return 1


_MINUS_ZERO = _MinusZero(-0.0)


def as_float32(op: str, name: str, value: object) -> float:
    """A number that a float32 can take: past its range, an infinity."""
    if not isinstance(value, Real):
        raise ArgumentError(f"{op}: {name} must be a number, but got {value!r}.")
    number = as_float64(value)
    if number == 0 and copysign(1, number) < 0:
        return _MINUS_ZERO
    return number * inf if abs(number) > _LARGEST else number


def require_float(op: str, dtype: DType) -> None:
    if dtype not in FLOATS:
        raise UnsupportedError(
            f"{op}: takes float32 or float16, but got {dtype}. Convert it with "
            "x.astype(gpurt.float32)."
        )


def result_type(op: str, *operands: DType | complex) -> DType:
    """NumPy's promotion, with float32 for float64. Python's numbers count only by their kind."""
    kinds: list[Any] = [x if isinstance(x, np.dtype) else type(x) for x in operands]
    return _promoted(op, *kinds)


@lru_cache(maxsize=4096, typed=True)  # Typed, since a dtype equals the Python type that it is for.
def _promoted(op: str, *kinds: DType | type) -> DType:
    promoted = np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds))
    if promoted != np.float64:
        return as_dtype(op, promoted)
    if all(np.dtype(kind).kind != "f" for kind in kinds):
        signed = next(kind for kind in kinds if isinstance(kind, np.dtype) and kind.kind == "i")
        raise UnsupportedError(
            f"{op}: no integer dtype holds both uint64 and {signed}. Convert one with astype."
        )
    return float32
