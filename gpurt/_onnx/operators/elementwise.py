"""Arithmetic, comparisons, logic and casts."""

from collections.abc import Callable
from functools import reduce
from typing import Any, Literal

import numpy as np

from gpurt import _api as xp
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float32, int64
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
_POWERS: dict[float, Callable[[Tensor], Tensor]] = {1: xp.positive, 2: xp.square}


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
    if isinstance(x, Tensor) and isinstance(y, np.ndarray):
        if y.size == 1 and y.ndim <= x.ndim and (simple := _POWERS.get(y.item())):
            return simple(x)
        y = xp.constant(y, device=x.device)
    if x.dtype != y.dtype and "f" in (x.dtype.kind, y.dtype.kind) and isinstance(x, Tensor):
        return _mixed_power(x, y)
    return (x ** y.astype(x.dtype if x.dtype.kind == y.dtype.kind else y.dtype)).astype(
        x.dtype, copy=False
    )


def _mixed_power(x: Tensor, y: Tensor) -> Tensor:
    result = x.astype(float32, copy=False) ** y.astype(float32, copy=False)
    if x.dtype.kind != "f":  # Past 2**24 float32 skips integers, so whole powers are taken exactly.
        whole = (y == xp.floor(y)) & (y >= 0)
        return xp.where(whole, (x ** y.astype(int64)).astype(x.dtype), result.astype(x.dtype))
    return result.astype(x.dtype, copy=False)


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
    low, high = (_bound(x, bound) for bound in (min, max))
    return x if low is None and high is None else namespace(x).clip(x, low, high)


def _bound(x: Tensor, bound: Tensor | Host | float | None) -> Any:
    if isinstance(bound, float):  # An attribute, whose default is float32's limit.
        with np.errstate(over="ignore"):
            return x.dtype.type(bound).item()
    if isinstance(bound, Tensor):
        return bound.reshape(())
    return None if bound is None else bound.item()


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
    return x.astype(dtype_of(to), copy=False)


@operator("BitCast")
def bit_cast(x: Tensor, *, to: int) -> Tensor:
    dtype = dtype_of(to)
    return x.view("uint8") != 0 if dtype.kind == "b" else x.view(dtype)
