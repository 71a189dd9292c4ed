"""The elementwise functions of floats: each with a float64 reference and its error bound."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import gpurt
from gpurt import nn
from tests.support import assert_identical, assert_rounded, in_float64, random_bits

TINY = np.finfo("float32").tiny


class Function(NamedTuple):
    """Before its last rounding, a result is within `ulps` * 2^-23 of its size, plus `error`.

    Either bound may be a function of the arguments.
    """

    call: Callable
    reference: Callable
    ulps: float | Callable = 0
    error: float | Callable = 0
    arity: int = 1

    def check(self, execute, *xs):
        got = execute(self.call, *xs)
        with np.errstate(all="ignore"):
            if got.dtype == bool:
                assert_identical(got, self.reference(*xs))
                return got
            want = self.want(*xs)
        ulps, error = (in_float64(b, *xs) if callable(b) else b for b in (self.ulps, self.error))
        if got.dtype == "float16" and self.ulps:
            ulps = ulps + 80  # With the device's own exponential: 0.01 of a half's step.
        assert_rounded(got, want, xs[0].dtype, ulps=ulps, error=error)
        return got

    @np.errstate(all="ignore")
    def want(self, *xs):
        if self.reference is np.nextafter:
            return np.nextafter(*xs).astype("float64")
        if self.reference is np.floor_divide:
            return np.floor_divide(*(x.astype("float32") for x in xs)).astype("float64")
        return in_float64(self.reference, *xs)


_binary = partial(Function, arity=2)
_erf, _erfc = (np.vectorize(f, otypes=[float]) for f in (math.erf, math.erfc))


def flushed(x):
    """Without float32's denormals, which a device may take for zeros."""
    return np.where((x != 0) & (np.abs(x) < TINY), np.zeros_like(x), x)


def _sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def _gated(gate):
    """At minus infinity, the product's limit."""
    return lambda x: np.where(x == -np.inf, -0.0, x * gate(x))


def _gelu_argument(x):
    return 2 * np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)


def _ramp(x):
    return np.clip(x + 3, 0, 6) / 6


def elu(x, alpha=1.0, scale=1.0, rate=1.0):
    return scale * np.where(x > 0, x, alpha * np.expm1(rate * x))


def softplus(x, beta=1.0, threshold=20.0):
    return np.where(beta * x > threshold, x, np.logaddexp(0, beta * x) / beta)


def _prelu(x, slopes):
    """With every element as a channel, or for an image, the slopes of its first pixel."""
    if isinstance(x, gpurt.Image):
        return nn.prelu(x, slopes.to_tensor()[0, :, 0, 0])
    return nn.prelu(x.reshape(1, -1), slopes.reshape(-1)).reshape(x.shape)


def _glu(x, gate):
    join = gpurt.Image.concat if isinstance(x, gpurt.Image) else gpurt.concat
    return nn.glu(join([x, gate], axis=0), 0)


_LOST = 1e-35  # A gate may be a denormal, and so zero, where the product is not.

# By their labels in variants.json.
FUNCTIONS = {
    "NEG": Function(gpurt.negative, np.negative),
    "ABS": Function(gpurt.abs, np.abs),
    "SIGN": Function(gpurt.sign, np.sign),
    "SQUARE": Function(gpurt.square, np.square, 0.5),
    "CEIL": Function(gpurt.ceil, np.ceil),
    "FLOOR": Function(gpurt.floor, np.floor),
    "ROUND": Function(gpurt.round, np.round),
    "TRUNC": Function(gpurt.trunc, np.trunc),
    "RECIPROCAL": Function(gpurt.reciprocal, np.reciprocal, 2.5),
    "SQRT": Function(gpurt.sqrt, np.sqrt, 3),
    "RSQRT": Function(gpurt.rsqrt, lambda x: 1 / np.sqrt(x), 2),
    "EXP": Function(gpurt.exp, np.exp, 1),
    "EXP2": Function(gpurt.exp2, np.exp2, 1),
    "EXPM1": Function(gpurt.expm1, np.expm1, 2),
    "LOG": Function(gpurt.log, np.log, 2),
    "LOG2": Function(gpurt.log2, np.log2, 2),
    "LOG10": Function(gpurt.log10, np.log10, 2),
    "LOG1P": Function(gpurt.log1p, np.log1p, 2),
    "SIN": Function(gpurt.sin, np.sin, 3),
    "COS": Function(gpurt.cos, np.cos, 3),
    "TAN": Function(gpurt.tan, np.tan, 6),
    "ASIN": Function(gpurt.asin, np.arcsin, 3),
    "ACOS": Function(gpurt.acos, np.arccos, 3),
    "ATAN": Function(gpurt.atan, np.arctan, 4),
    "SINH": Function(gpurt.sinh, np.sinh, 3),
    "COSH": Function(gpurt.cosh, np.cosh, 3),
    "TANH": Function(gpurt.tanh, np.tanh, 4),
    "ASINH": Function(gpurt.asinh, np.arcsinh, 4),
    "ACOSH": Function(gpurt.acosh, np.arccosh, 3),
    "ATANH": Function(gpurt.atanh, np.arctanh, 5),
    "ERF": Function(gpurt.erf, _erf, 2),
    "IS_NAN": Function(gpurt.isnan, np.isnan),
    "IS_INF": Function(gpurt.isinf, np.isinf),
    "IS_FINITE": Function(gpurt.isfinite, np.isfinite),
    "SIGNBIT": Function(gpurt.signbit, np.signbit),
    "ADD": _binary(gpurt.add, np.add),
    "SUB": _binary(gpurt.subtract, np.subtract),
    "MUL": _binary(gpurt.multiply, np.multiply),
    "DIV": _binary(gpurt.divide, np.divide, 2.5),
    "POW": _binary(gpurt.pow, np.power, 8),
    "VMAX": _binary(gpurt.maximum, np.maximum),
    "VMIN": _binary(gpurt.minimum, np.minimum),
    "SQUDIFF": _binary(gpurt.squared_difference, lambda a, b: np.square(a - b), 1.5),
    "FLOOR_DIV": _binary(
        gpurt.floor_divide, np.floor_divide, lambda a, b: 2.5 * (abs(a / b) > 2**22)
    ),
    "REMAINDER": _binary(gpurt.remainder, np.remainder),
    "FMOD": _binary(gpurt.fmod, np.fmod),
    "ATAN2": _binary(gpurt.atan2, np.arctan2, 4),
    "HYPOT": _binary(gpurt.hypot, np.hypot, 2),
    "LOGADDEXP": _binary(gpurt.logaddexp, np.logaddexp, 1, 2e-7),
    "COPYSIGN": _binary(gpurt.copysign, np.copysign),
    "NEXTAFTER": _binary(gpurt.nextafter, np.nextafter),
    "EQUAL": _binary(gpurt.equal, np.equal),
    "NOT_EQUAL": _binary(gpurt.not_equal, np.not_equal),
    "LESS": _binary(gpurt.less, np.less),
    "LESS_EQUAL": _binary(gpurt.less_equal, np.less_equal),
    "CLIP": Function(gpurt.clip, np.clip, arity=3),
    "NAN_TO_NUM": Function(
        partial(gpurt.nan_to_num, nan=1, posinf=2, neginf=-3),
        partial(np.nan_to_num, nan=1, posinf=2, neginf=-3),
    ),
    "RELU": Function(nn.relu, lambda x: np.maximum(x, 0)),
    "RELU6": Function(nn.relu6, lambda x: np.clip(x, 0, 6)),
    "LEAKY_RELU": Function(nn.leaky_relu, lambda x: np.where(x < 0, 0.01 * x, x), 1),
    "PRELU": _binary(_prelu, lambda x, slope: np.where(x < 0, slope * x, x)),
    "ELU": Function(nn.elu, elu, 2),
    "SIGMOID": Function(nn.sigmoid, _sigmoid, 5),
    "HARDSIGMOID": Function(nn.hardsigmoid, _ramp, 2),
    "LOGSIGMOID": Function(nn.logsigmoid, lambda x: -np.logaddexp(0, -x), 3),
    "SOFTPLUS": Function(nn.softplus, softplus, 3),
    "SOFTSIGN": Function(nn.softsign, lambda x: np.sign(x) / (1 + 1 / abs(x)), 3),
    "SILU": Function(nn.silu, _gated(_sigmoid), 5, _LOST),
    "HARDSWISH": Function(nn.hardswish, _gated(_ramp), 2),
    "MISH": Function(nn.mish, _gated(lambda x: np.tanh(np.logaddexp(0, x))), 6, _LOST),
    "GLU": _binary(
        _glu,
        lambda x, gate: np.where(np.isinf(x) & np.isfinite(gate), x, x * flushed(_sigmoid(gate))),
        5,
        lambda x, _: TINY * abs(x),
    ),
    "GELU": Function(
        partial(nn.gelu, approximate="tanh"),
        _gated(lambda x: _sigmoid(_gelu_argument(x))),
        lambda x: 5 + 2 * np.maximum(-_gelu_argument(x), 0),
        _LOST,
    ),
    "GELU_ERF": Function(
        nn.gelu,
        _gated(lambda x: _erfc(-x / np.sqrt(2)) / 2),
        lambda x: 3 + 2 * np.minimum(x, 0) ** 2,
        lambda x: 6e-9 * (x <= -6),
    ),
}


def _integer_pow(base, power):
    """NumPy refuses a negative power, which on the device truncates the result."""
    result = base ** np.where(power < 0, power & 1, power)
    return np.where((power < 0) & (base != 1) & (base != -1), np.zeros_like(result), result)


def _as_numpy(name, arity=2):
    return Function(getattr(gpurt, name), getattr(np, name), arity=arity)


# These are exact.
INTEGER_FUNCTIONS = {
    **{
        label: FUNCTIONS[label]
        for label in (
            *("NEG", "ABS", "SIGN", "SQUARE", "ADD", "SUB", "MUL", "SQUDIFF", "VMAX", "VMIN"),
            *("CLIP", "FLOOR_DIV", "REMAINDER", "FMOD", "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL"),
        )
    },
    "POW": _binary(gpurt.pow, _integer_pow),
    "NOT": _as_numpy("bitwise_invert", 1),
    "AND": _as_numpy("bitwise_and"),
    "OR": _as_numpy("bitwise_or"),
    "XOR": _as_numpy("bitwise_xor"),
    "SHIFT_LEFT": _as_numpy("bitwise_left_shift"),
    "SHIFT_RIGHT": _as_numpy("bitwise_right_shift"),
    "WHERE": _as_numpy("where", 3),
}


def integers(rng, dtype):
    """Both ends of the dtype, counts around each width, and some of every length."""
    if dtype == "bool":
        return np.array([False, True])
    info = np.iinfo(dtype)
    small = np.array([0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 33, 63, 64, -1, -2, -7, 2**32, -(2**31)])
    lengths = np.arange(0, info.bits, info.bits // 8, dtype=dtype)
    ends = np.array([info.min, info.min + 1, info.max - 1, info.max], dtype)
    return np.concatenate([small.astype(dtype), ends, random_bits(rng, 8, dtype) >> lengths])


def check_exactly(execute, function, *xs):
    with np.errstate(all="ignore"):
        assert_identical(execute(function.call, *xs), function.reference(*xs))
