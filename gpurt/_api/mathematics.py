"""Elementwise mathematics. Floats are computed in float32, whatever their dtype."""

from typing import Any, cast

import numpy as np

from gpurt._api.creation import zeros_like
from gpurt._api.evaluation import Operand, as_array, binary, compute, unary
from gpurt._api.feature_maps import FeatureMap
from gpurt._api.logic import isfinite, where
from gpurt._api.operands import beside, converted, unified
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DType, as_float32, float32
from gpurt._core.errors import UnsupportedError
from gpurt._core.shapes import integer
from gpurt._ops import elementwise
from gpurt._ops.elementwise import Elementwise

__all__ = [
    "acos",
    "acosh",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "ceil",
    "clip",
    "conj",
    "conjugate",
    "copysign",
    "cos",
    "cosh",
    "erf",
    "exp",
    "exp2",
    "expm1",
    "floor",
    "fmod",
    "hypot",
    "imag",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "nan_to_num",
    "nextafter",
    "real",
    "reciprocal",
    "rint",
    "round",
    "rsqrt",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "squared_difference",
    "tan",
    "tanh",
    "trunc",
]

_KINDS = {"b": 0, "u": 1, "i": 1, "f": 2}

sign = unary(elementwise.SIGN, "-1, 0 or 1, by the sign.")
square = unary(elementwise.SQUARE, "x * x")
squared_difference = binary(elementwise.SQUARED_DIFFERENCE, "(x1 - x2) ** 2")
fmod = binary(elementwise.FMOD, "The remainder that has the sign of `x1`, as C's has.")
reciprocal = unary(elementwise.RECIPROCAL, "1 / x. Integers give float32.")
sqrt = unary(elementwise.SQRT, "The square root.")
rsqrt = unary(elementwise.RSQRT, "1 / sqrt(x)")
hypot = binary(elementwise.HYPOT, "sqrt(x1 ** 2 + x2 ** 2)")
copysign = binary(elementwise.COPYSIGN, "The magnitude of `x1`, with the sign of `x2`.")
nextafter = binary(elementwise.NEXTAFTER, "The next float from `x1` towards `x2`.")

exp = unary(elementwise.EXP, "e ** x")
exp2 = unary(elementwise.EXP2, "2 ** x")
expm1 = unary(elementwise.EXPM1, "exp(x) - 1, which stays accurate near 0.")
log = unary(elementwise.LOG, "The natural logarithm.")
log2 = unary(elementwise.LOG2, "The logarithm to base 2.")
log10 = unary(elementwise.LOG10, "The logarithm to base 10.")
log1p = unary(elementwise.LOG1P, "log(1 + x), which stays accurate near 0.")
logaddexp = binary(elementwise.LOGADDEXP, "log(exp(x1) + exp(x2))")
erf = unary(elementwise.ERF, "The error function.")

sin = unary(elementwise.SIN, "The sine of radians.")
cos = unary(elementwise.COS, "The cosine of radians.")
tan = unary(elementwise.TAN, "The tangent of radians.")
sinh = unary(elementwise.SINH, "The hyperbolic sine.")
cosh = unary(elementwise.COSH, "The hyperbolic cosine.")
tanh = unary(elementwise.TANH, "The hyperbolic tangent.")
asin = arcsin = unary(elementwise.ASIN, "The inverse of `sin`.")
acos = arccos = unary(elementwise.ACOS, "The inverse of `cos`.")
atan = arctan = unary(elementwise.ATAN, "The inverse of `tan`.")
asinh = arcsinh = unary(elementwise.ASINH, "The inverse of `sinh`.")
acosh = arccosh = unary(elementwise.ACOSH, "The inverse of `cosh`.")
atanh = arctanh = unary(elementwise.ATANH, "The inverse of `tanh`.")
atan2 = arctan2 = binary(elementwise.ATAN2, "The angle of the point (x2, x1), in radians.")

ceil = unary(elementwise.CEIL, "Rounds up.")
floor = unary(elementwise.FLOOR, "Rounds down.")
trunc = unary(elementwise.TRUNC, "Rounds towards zero.")
rint = unary(elementwise.RINT, "As `round`, but it makes floats of integers.")


def round(x: FeatureMap, /, decimals: int = 0) -> FeatureMap:
    """Rounds, with ties to even. As in NumPy, decimals are found by scaling, and are not exact."""
    decimals, x = integer("round", "decimals", decimals), as_array("round", x)
    if decimals == 0 or (decimals > 0 and x.dtype.kind != "f"):
        return compute(elementwise.ROUND, x)
    if x.dtype.kind != "f":
        raise UnsupportedError(
            f"round: takes no negative decimals for {x.dtype}, but got {decimals}. Use "
            "floor_divide, or convert it to a float."
        )
    wide = converted("round", unified("round", x)[0], float32)
    scale = 10.0 ** min(abs(decimals), 38)
    rounded = rint(wide * scale) / scale if decimals > 0 else rint(wide / scale) * scale
    kept: Any = where(isfinite(rounded), rounded, wide)  # Scaling may have overflowed.
    return cast(FeatureMap, kept.astype(x.dtype, copy=False))


def clip(x: FeatureMap, /, min: Operand | None = None, max: Operand | None = None) -> FeatureMap:
    """Limits each element to a range.

    Keeps the dtype of `x`, unless a bound is of a higher kind. Where they cross, `max` wins.
    """
    x = as_array("clip", beside("clip", x, min, max))
    op, bounds = clipping(x.dtype, min, max)
    y = compute(op, x, *bounds)
    return y.astype(x.dtype, copy=False) if _KINDS[y.dtype.kind] == _KINDS[x.dtype.kind] else y


def clipping(dtype: DType, low: Any, high: Any) -> tuple[Elementwise, list[Any]]:
    """The cheapest op that clips a tensor of this dtype, and its other operands."""
    if dtype.kind in "iu":  # As in NumPy, a Python integer past the dtype's end is no bound.
        low = None if type(low) is int and low < np.iinfo(dtype).min else low
        high = None if type(high) is int and high > np.iinfo(dtype).max else high
    if dtype.kind == "f" and {type(low), type(high)} <= {int, float} and (low, high) == (0, 6):
        return elementwise.RELU6, []  # Which a convolution can take in.
    if high is None:
        return (elementwise.POSITIVE, []) if low is None else (elementwise.MAXIMUM, [low])
    return (elementwise.MINIMUM, [high]) if low is None else (elementwise.CLIP, [low, high])


def nan_to_num(
    x: FeatureMap, /, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> FeatureMap:
    """Replaces NaNs and infinities with numbers.

    By default, the infinities become the dtype's largest and lowest finite values.
    """
    x = as_array("nan_to_num", x)
    if x.dtype.kind != "f":
        return x.copy()
    largest = float(np.finfo(x.dtype).max)
    return compute(
        elementwise.NAN_TO_NUM,
        x,
        nan=as_float32("nan_to_num", "nan", nan),
        above=largest if posinf is None else as_float32("nan_to_num", "posinf", posinf),
        below=-largest if neginf is None else as_float32("nan_to_num", "neginf", neginf),
    )


def real(x: Tensor, /) -> Tensor:
    """`x` itself, as no dtype is complex."""
    return unified("real", x)[0]


def imag(x: Tensor, /) -> Tensor:
    """Zeros, as no dtype is complex."""
    return zeros_like(unified("imag", x)[0])


def conj(x: Tensor, /) -> Tensor:
    """A copy, as no dtype is complex."""
    return unified("conj", x)[0].copy()


conjugate = conj
