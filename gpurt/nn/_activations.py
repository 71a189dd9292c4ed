"""Activation functions. Each takes a tensor or an image, and gives the same kind."""

from math import inf
from numbers import Real
from typing import Any, Literal

import numpy as np

from gpurt._api.evaluation import as_array, compute, update
from gpurt._api.execute import Array
from gpurt._api.feature_maps import FeatureMap
from gpurt._api.mathematics import clipping
from gpurt._api.operands import as_operand, require_tensor
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float32
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import as_axes, integer
from gpurt._ops import elementwise
from gpurt._ops.elementwise import Elementwise

__all__ = [
    "celu",
    "elu",
    "gelu",
    "glu",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "leaky_relu",
    "logsigmoid",
    "mish",
    "prelu",
    "relu",
    "relu6",
    "selu",
    "sigmoid",
    "silu",
    "softplus",
    "softsign",
    "tanh",
]

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
_LARGEST = float(np.finfo(float32).max)


def _activate(
    op: Elementwise, x: FeatureMap, inplace: bool, *others: Any, **parameters: float
) -> FeatureMap:
    if not inplace:
        return compute(op, x, *others, **parameters)
    if not isinstance(x, Array):
        require_tensor(op.name, x)
    update(op, x, *others, **parameters)
    return x


def _number(op: str, name: str, value: Any, *, divides: bool = False) -> float:
    """As a float32, which an infinity or NaN may be."""
    if not isinstance(value, Real):
        raise ArgumentError(f"{op}: {name} must be a number, but got {value!r}.")
    number = float(value)
    if divides and abs(number) * _LARGEST < 1:
        raise ArgumentError(f"{op}: divides by {name}, so it cannot be {value!r}.")
    return number * inf if abs(number) > _LARGEST else number


def _is_integer(x: object) -> bool:
    return isinstance(x, Array) and x.dtype.kind in "iu"


def relu(input: FeatureMap, inplace: bool = False) -> FeatureMap:
    if _is_integer(input):
        return _activate(elementwise.MAXIMUM, input, inplace, 0)
    return _activate(elementwise.RELU, input, inplace)


def relu6(input: FeatureMap, inplace: bool = False) -> FeatureMap:
    return hardtanh(input, 0, 6, inplace)


def hardtanh(
    input: FeatureMap, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> FeatureMap:
    low, high = _number("hardtanh", "min_val", min_val), _number("hardtanh", "max_val", max_val)
    if low > high:
        raise ArgumentError(f"hardtanh: min_val, {min_val}, cannot be above max_val, {max_val}.")
    x = input if inplace else as_array("hardtanh", input)
    if _is_integer(x):
        low, high = (int(v) if v % 1 == 0 else v for v in (min_val, max_val))
    op, bounds = clipping(x.dtype if isinstance(x, Array) else float32, low, high)
    return _activate(op, x, inplace, *bounds)


def leaky_relu(
    input: FeatureMap, negative_slope: float = 0.01, inplace: bool = False
) -> FeatureMap:
    slope = _number("leaky_relu", "negative_slope", negative_slope)
    return _activate(elementwise.LEAKY_RELU, input, inplace, slope=slope)


def prelu(input: FeatureMap, weight: Tensor) -> FeatureMap:
    """`weight` holds one slope, or one for each channel on axis 1."""
    x = as_array("prelu", input)
    dtype = elementwise.PRELU.dtype_for(x.dtype)
    slopes = as_operand("prelu", weight, x._storage.context, dtype)
    if slopes.ndim > 1 or slopes.size not in (1, *x.shape[1:2]):
        raise ShapeError(
            f"prelu: weight needs one slope, or one for each channel on axis 1, but has shape "
            f"{slopes.shape} for an input of {x.shape}."
        )
    shape = () if slopes.size == 1 else (slopes.size, *[1] * (x.ndim - 2))
    return compute(elementwise.PRELU, x, slopes.reshape(shape))


def elu(input: FeatureMap, alpha: float = 1.0, inplace: bool = False) -> FeatureMap:
    alpha = _number("elu", "alpha", alpha)
    return _activate(elementwise.ELU, input, inplace, above=1.0, below=alpha, rate=1.0)


def selu(input: FeatureMap, inplace: bool = False) -> FeatureMap:
    below = _SELU_SCALE * _SELU_ALPHA
    return _activate(elementwise.ELU, input, inplace, above=_SELU_SCALE, below=below, rate=1.0)


def celu(input: FeatureMap, alpha: float = 1.0, inplace: bool = False) -> FeatureMap:
    alpha = _number("celu", "alpha", alpha, divides=True)
    return _activate(elementwise.ELU, input, inplace, above=1.0, below=alpha, rate=1 / alpha)


def gelu(input: FeatureMap, approximate: Literal["none", "tanh"] = "none") -> FeatureMap:
    if approximate not in ("none", "tanh"):
        raise ArgumentError(f"gelu: approximate must be 'none' or 'tanh', but got {approximate!r}.")
    return compute(elementwise.GELU_TANH if approximate == "tanh" else elementwise.GELU_ERF, input)


def softplus(input: FeatureMap, beta: float = 1.0, threshold: float = 20.0) -> FeatureMap:
    beta = _number("softplus", "beta", beta, divides=True)
    threshold = _number("softplus", "threshold", threshold)
    return compute(elementwise.SOFTPLUS, input, beta=beta, inverse=1 / beta, threshold=threshold)


def glu(input: FeatureMap, dim: int = -1) -> FeatureMap:
    """The first half along `dim`, times the sigmoid of the second."""
    x = as_array("glu", input)
    (axis,) = as_axes("glu", integer("glu", "dim", dim), x.ndim)
    half, odd = divmod(x.shape[axis], 2)
    if odd:
        raise ShapeError(f"glu: halves axis {dim}, so its size must be even, but got {x.shape}.")
    before = (slice(None),) * axis
    return compute(elementwise.GLU, x[*before, :half], x[*before, half:])


def sigmoid(input: FeatureMap) -> FeatureMap:
    return compute(elementwise.SIGMOID, input)


def logsigmoid(input: FeatureMap) -> FeatureMap:
    return compute(elementwise.LOGSIGMOID, input)


def tanh(input: FeatureMap) -> FeatureMap:
    return compute(elementwise.TANH, input)


def softsign(input: FeatureMap) -> FeatureMap:
    return compute(elementwise.SOFTSIGN, input)


def silu(input: FeatureMap, inplace: bool = False) -> FeatureMap:
    return _activate(elementwise.SILU, input, inplace)


def hardswish(input: FeatureMap, inplace: bool = False) -> FeatureMap:
    return _activate(elementwise.HARDSWISH, input, inplace)


def hardsigmoid(input: FeatureMap, inplace: bool = False) -> FeatureMap:
    return _activate(elementwise.HARDSIGMOID, input, inplace)


def mish(input: FeatureMap, inplace: bool = False) -> FeatureMap:
    return _activate(elementwise.MISH, input, inplace)
