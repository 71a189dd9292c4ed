"""Dtypes are NumPy's own objects, so they compare equal to NumPy's and to their names."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpurt._core.errors import ArgumentError, UnsupportedError

DType = np.dtype[Any]

float16, float32 = FLOATS = np.dtype("float16"), np.dtype("float32")
# Tensors of these can be stored, viewed, copied and given to a Kernel, but not computed with.
bool_: DType = np.dtype("bool")
int8, int16, int32, int64 = _SIGNED = tuple(np.dtype(f"int{n}") for n in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = _UNSIGNED = tuple(np.dtype(f"uint{n}") for n in (8, 16, 32, 64))
_ALL: tuple[DType, ...] = (*FLOATS, bool_, *_SIGNED, *_UNSIGNED)
_BY_KIND_AND_SIZE = {(dtype.kind, dtype.itemsize): dtype for dtype in _ALL}  # Any byte order.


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
            f"{op}: takes float32 or float16, but got {dtype}. Convert on the way to the device: "
            "gpurt.asarray(host, dtype=gpurt.float32)."
        )
