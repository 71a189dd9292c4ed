"""Dtypes are NumPy's own objects, so they compare equal to NumPy's and to their names."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpurt._core.errors import ArgumentError, UnsupportedError

DType = np.dtype[Any]

float16, float32 = FLOATS = np.dtype("float16"), np.dtype("float32")
bool_: DType = np.dtype("bool")
int8, int16, int32, int64 = _SIGNED = tuple(np.dtype(f"int{n}") for n in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = _UNSIGNED = tuple(np.dtype(f"uint{n}") for n in (8, 16, 32, 64))
_ALL: tuple[DType, ...] = (*FLOATS, bool_, *_SIGNED, *_UNSIGNED)
_BY_KIND_AND_SIZE = {(dtype.kind, dtype.itemsize): dtype for dtype in _ALL}  # Any byte order.
_ZEROS = {kind: kind() for kind in (bool, int, float, complex)}


def as_dtype(op: str, dtype: DTypeLike) -> DType:
    if dtype is float:
        return float32
    try:
        given = np.dtype(dtype)
    except (TypeError, ValueError):
        raise ArgumentError(f"{op}: {dtype!r} is not a dtype. Use gpurt.float32, say.") from None
    if (native := _BY_KIND_AND_SIZE.get((given.kind, given.itemsize))) is None:
        names = ", ".join(map(str, _ALL))
        raise UnsupportedError(f"{op}: {given.name} is not supported. Use one of {names}.")
    return native


def require_float(op: str, dtype: DType) -> None:
    if dtype not in FLOATS:
        raise UnsupportedError(
            f"{op}: takes float32 or float16, but got {dtype}. Convert it with "
            "x.astype(gpurt.float32)."
        )


def result_type(op: str, *operands: DType | complex) -> DType:
    """NumPy's promotion, with float32 for float64. Python's numbers count only by their kind."""
    dtypes = [x for x in operands if isinstance(x, np.dtype)]
    kinds = [_ZEROS[type(x)] for x in operands if not isinstance(x, np.dtype)]
    promoted = np.result_type(*dtypes, *kinds)
    if promoted != np.float64:
        return as_dtype(op, promoted)
    if float not in map(type, kinds) and all(dtype.kind != "f" for dtype in dtypes):
        signed = next(dtype for dtype in dtypes if dtype.kind == "i")
        raise UnsupportedError(
            f"{op}: no integer dtype holds both uint64 and {signed}. Convert one with astype."
        )
    return float32
