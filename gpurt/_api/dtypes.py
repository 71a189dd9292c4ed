"""The dtypes, and questions about them."""

import builtins
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpurt._core import dtypes
from gpurt._core.dtypes import (
    DType,
    as_dtype,
    bool_,
    float16,
    float32,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from gpurt._core.dtypes import bool_ as bool
from gpurt._core.errors import ArgumentError

__all__ = [
    "bool",
    "bool_",
    "can_cast",
    "finfo",
    "float16",
    "float32",
    "iinfo",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
    "result_type",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]


@dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType

    @property
    def tiny(self) -> float:
        return self.smallest_normal


@dataclass(frozen=True)
class IntegerInfo:
    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(op: str, x: Any) -> DType:
    """A dtype, or the one that an array has or would get on a device."""
    if isinstance(x, type) or not hasattr(x, "dtype"):
        return as_dtype(op, x)
    return float32 if x.dtype == np.float64 else as_dtype(op, x.dtype)


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype that these promote to. Python's numbers count only by their kind."""
    if not arrays_and_dtypes:
        raise ArgumentError("result_type: needs at least one tensor, dtype or number.")
    kinds = [
        x if type(x) in (builtins.bool, int, float, complex) else _dtype_of("result_type", x)
        for x in arrays_and_dtypes
    ]
    return dtypes.result_type("result_type", *kinds)


def can_cast(from_: Any, to: Any, /, casting: Any = "safe") -> builtins.bool:
    """By default, whether `to` holds every value. `casting` is as NumPy's."""
    source, target = _dtype_of("can_cast", from_), as_dtype("can_cast", to)
    try:
        return np.can_cast(source, target, casting)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"can_cast: {error}.") from None


def isdtype(dtype: Any, kind: Any) -> builtins.bool:
    """Whether a dtype is of a `kind`: a dtype, a name such as "integral", or a tuple of those."""
    given = as_dtype("isdtype", dtype)
    try:
        return np.isdtype(given, kind)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"isdtype: {error}") from None


def finfo(type: Any, /) -> FloatInfo:
    """The limits of a float dtype, or of a tensor's.

    They are `bits`, `eps`, `max`, `min`, `smallest_normal` (or `tiny`) and `dtype`.
    """
    dtype = _dtype_of("finfo", type)
    if dtype.kind != "f":
        raise ArgumentError(f"finfo: takes a float dtype, but got {dtype}. Integers have iinfo.")
    info = np.finfo(dtype)
    eps, largest, smallest = float(info.eps), float(info.max), float(info.smallest_normal)
    return FloatInfo(info.bits, eps, largest, -largest, smallest, dtype)


def iinfo(type: Any, /) -> IntegerInfo:
    """The limits of an integer dtype, or of a tensor's: `bits`, `max`, `min` and `dtype`."""
    dtype = _dtype_of("iinfo", type)
    if dtype.kind not in "iu":
        raise ArgumentError(f"iinfo: takes an integer dtype, but got {dtype}. Floats have finfo.")
    info = np.iinfo(dtype)
    return IntegerInfo(info.bits, info.max, info.min, dtype)
