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
STORABLE = {dtype.name: dtype for dtype in _ALL}


def as_dtype(op: str, dtype: DTypeLike) -> DType:
    if dtype is float:
        return float32
    try:
        name = np.dtype(dtype).name
    except (TypeError, ValueError):
        raise ArgumentError(f"{op}: {dtype!r} is not a dtype. Use gpurt.float32, say.") from None
    if name not in STORABLE:
        raise UnsupportedError(f"{op}: {name} is not supported. Use one of {', '.join(STORABLE)}.")
    return STORABLE[name]


def require_float(op: str, dtype: DType) -> None:
    if dtype not in FLOATS:
        raise UnsupportedError(
            f"{op}: takes float32 or float16, but got {dtype}. Convert on the way to the device: "
            "gpurt.asarray(host, dtype=gpurt.float32)."
        )
