"""Arithmetic, comparisons, logic and casts."""

from functools import reduce
from typing import Any, Literal

import numpy as np

from gpurt import _api as xp
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DType, float32, int64, uint64
from gpurt._onnx.definition import Array, Host, Operand, dtype_of, namespace, operator

# Each is the function of that name in NumPy and in gpurt.
_UNARY = {
    **{name: name.lower() for name in ("Abs", "Ceil", "Floor", "Round", "Sign", "IsNaN")},
    **{name: name.lower() for name in ("Exp", "Expm1", "Log", "Log1p", "Reciprocal", "Sqrt")},
    **{name: name.lower() for name in ("Sin", "Cos", "Tan", "Asin", "Acos", "Atan")},
    **{name: name.lower() for name in ("Sinh", "Cosh", "Asinh", "Acosh", "Atanh")},
    "Neg": "negative",
    "Not": "logical_not",
    "BitwiseNot": "bitwise_invert",
}
_COMBINING = {
    "Add": "add",
    "Sum": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Max": "maximum",
    "Min": "minimum",
    "Equal": "equal",
    "Less": "less",
    "LessOrEqual": "less_equal",
    "Greater": "greater",
    "GreaterOrEqual": "greater_equal",
    **{name: f"logical_{name.lower()}" for name in ("And", "Or", "Xor")},
    **{f"Bitwise{name}": f"bitwise_{name.lower()}" for name in ("And", "Or", "Xor")},
}


def _define_unary(name: str, function: str) -> None:
    @operator(name)
    def unary(x: Array) -> Any:
        return getattr(namespace(x), function)(x)


def _define_combining(name: str, function: str) -> None:
    @operator(name)
    def combining(*inputs: Array) -> Any:
        return reduce(getattr(namespace(inputs[0]), function), inputs)


for _row in _UNARY.items():
    _define_unary(*_row)
for _row in _COMBINING.items():
    _define_combining(*_row)


@operator("Div")
def divide(a: Array, b: Array) -> Any:
    """Integers round toward zero."""
    if a.dtype.kind == "i":
        return (a - namespace(a).fmod(a, b)) // b
    return a // b if a.dtype.kind == "u" else a / b


@operator("Mod")
def modulo(a: Array, b: Array, *, fmod: int = 0) -> Any:
    return namespace(a).fmod(a, b) if fmod else a % b


@operator("Pow")
def power(x: Array, y: Operand) -> Any:
    """The result has the base's dtype, whatever the exponent's is."""
    if isinstance(y, np.ndarray):
        if y.size == 1 and y.ndim <= x.ndim and y.item() in (1, 2):
            return x if y == 1 else namespace(x).square(x)
        y = alike if np.array_equal(alike := y.astype(x.dtype), y) else y
        y = xp.constant(y, device=x.device) if isinstance(x, Tensor) else y
    return x**y if x.dtype == y.dtype else _converted(_mixed_power(x, y), x.dtype)


def _mixed_power(x: Tensor, y: Tensor) -> Any:
    if x.dtype.kind in "iu" and y.dtype.kind in "iu":
        return x ** _converted(y, int64)
    result = _converted(x, float32) ** _converted(y, float32)
    if x.dtype.kind not in "iu":
        return result
    # Past 2**24 float32 skips integers, so whole powers are taken exactly.
    space = namespace(x)
    whole = (y == space.floor(y)) & (y >= 0)
    return space.where(whole, x ** _converted(abs(y), int64), _converted(result, int64))


@operator("Mean")
def mean(*inputs: Tensor) -> Tensor:
    total = reduce(xp.add, (x.astype(float32, copy=False) for x in inputs))
    return (total / len(inputs)).astype(inputs[0].dtype, copy=False)


@operator("BitShift")
def shift(x: Tensor, y: Tensor, *, direction: Literal["LEFT", "RIGHT"]) -> Tensor:
    return x << y if direction == "LEFT" else x >> y


@operator("Clip")
def clip(x: Array, min: Operand = None, max: Operand = None) -> Any:
    """Known bounds go in as numbers, which lets 0 to 6 fuse as a ReLU6."""
    if x.dtype.kind == "f":  # An absent bound still stops an infinity.
        limit = float(np.finfo(x.dtype).max)
        min, max = -limit if min is None else min, limit if max is None else max
    low, high = (None if bound is None else _bound(x, bound) for bound in (min, max))
    return x if low is None and high is None else namespace(x).clip(x, low, high)


def _bound(x: Tensor, bound: Tensor | Host | float) -> Any:
    if isinstance(bound, float):  # An attribute may be past the range of float16.
        return x.dtype.type(bound).item()
    return bound.reshape(()) if isinstance(bound, Tensor) else bound.item()


@operator("Where")
def where(condition: Array, x: Array, y: Array) -> Any:
    return namespace(x).where(condition, x, y)


@operator("IsInf")
def is_infinite(x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    if detect_negative and detect_positive:
        return xp.isinf(x)
    return x == (np.inf if detect_positive else -np.inf if detect_negative else np.nan)


@operator("Erf")
def erf(x: Tensor) -> Tensor:
    wide = x if x.dtype.kind == "f" else x.astype(float32)
    return xp.erf(wide).astype(x.dtype, copy=False)


@operator("Cast")
def cast(x: Array, *, to: int, saturate: int = 1, round_mode: str = "up") -> Any:
    """The last two concern only 8-bit floats."""
    return _converted(x, dtype_of(to))


def _converted(x: Any, dtype: DType) -> Any:
    """A float wraps around on the host as on a device. NaN, and what is past 64 bits, gives 0."""
    if not isinstance(x, Tensor) and x.dtype.kind == "f" and dtype.kind in "iu":
        size = np.where(abs(x) < np.float64(2**64), abs(x), 0).astype(uint64)
        x = np.where(x < 0, -size, size)
    return x.astype(dtype, copy=False)


@operator("BitCast")
def bit_cast(x: Tensor, *, to: int) -> Tensor:
    dtype = dtype_of(to)
    return x.view("uint8") != 0 if dtype.kind == "b" else x.view(dtype)
