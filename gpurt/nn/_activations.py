"""Activation functions. Each takes a tensor or an image, and gives the same kind."""

from typing import Any, Literal

from gpurt._api.evaluation import as_array, compute, update
from gpurt._api.feature_maps import FeatureMap
from gpurt._api.image import Image
from gpurt._api.mathematics import clipping
from gpurt._api.operands import as_operand, beside, require_tensor
from gpurt._api.tensor import Tensor
from gpurt._core.choices import require_choice
from gpurt._core.dtypes import as_float32
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import as_axis, integer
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


def _checked(op: str, x: FeatureMap, inplace: bool) -> FeatureMap:
    if inplace and not isinstance(x, Image):
        require_tensor(op, x)
    return as_array(op, x)


def _activate(
    op: Elementwise, x: FeatureMap, inplace: bool, *others: Any, **parameters: float
) -> FeatureMap:
    if not inplace:
        return compute(op, x, *others, **parameters)
    update(op, _checked(op.name, x, inplace), *others, **parameters)
    return x


def _inverse(op: str, name: str, value: float) -> float:
    if value == 0:
        raise ArgumentError(f"{op}: divides by {name}, so it cannot be 0.")
    return as_float32(op, name, 1 / value)


def relu(input: FeatureMap, inplace: bool = False) -> FeatureMap:
    """max(x, 0)."""
    x = _checked("relu", input, inplace)
    if x.dtype.kind in "iu":
        return _activate(elementwise.MAXIMUM, x, inplace, 0)
    return _activate(elementwise.RELU, x, inplace)


def relu6(input: FeatureMap, inplace: bool = False) -> FeatureMap:
    """x, limited to the range from 0 to 6."""
    return _clipped(_checked("relu6", input, inplace), 0, 6, inplace)


def hardtanh(
    input: FeatureMap, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> FeatureMap:
    """x, limited to the range from `min_val` to `max_val`."""
    x = _checked("hardtanh", input, inplace)
    low = as_float32("hardtanh", "min_val", min_val)
    high = as_float32("hardtanh", "max_val", max_val)
    if low > high:
        raise ArgumentError(f"hardtanh: min_val, {min_val}, cannot be above max_val, {max_val}.")
    if x.dtype.kind in "iu" and low.is_integer() and high.is_integer():
        low, high = int(min_val), int(max_val)
    return _clipped(x, low, high, inplace)


def _clipped(x: FeatureMap, low: float, high: float, inplace: bool) -> FeatureMap:
    op, bounds = clipping(x.dtype, low, high)
    return _activate(op, x, inplace, *bounds)


def leaky_relu(
    input: FeatureMap, negative_slope: float = 0.01, inplace: bool = False
) -> FeatureMap:
    """x, times `negative_slope` where it is negative."""
    slope = as_float32("leaky_relu", "negative_slope", negative_slope)
    return _activate(elementwise.LEAKY_RELU, input, inplace, slope=slope)


def prelu(input: FeatureMap, weight: Tensor) -> FeatureMap:
    """As `leaky_relu`, with one slope in `weight`, or one for each channel on axis 1."""
    x: FeatureMap = as_array("prelu", beside("prelu", input, weight))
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
    """x, or alpha * (exp(x) - 1) where it is negative."""
    alpha = as_float32("elu", "alpha", alpha)
    return _activate(elementwise.ELU, input, inplace, above=1.0, below=alpha, rate=1.0)


def selu(input: FeatureMap, inplace: bool = False) -> FeatureMap:
    """`elu`, with the alpha and the scale of self-normalizing networks."""
    below = _SELU_SCALE * _SELU_ALPHA
    return _activate(elementwise.ELU, input, inplace, above=_SELU_SCALE, below=below, rate=1.0)


def celu(input: FeatureMap, alpha: float = 1.0, inplace: bool = False) -> FeatureMap:
    """x, or alpha * (exp(x / alpha) - 1) where it is negative."""
    alpha = as_float32("celu", "alpha", alpha)
    rate = _inverse("celu", "alpha", alpha)
    return _activate(elementwise.ELU, input, inplace, above=1.0, below=alpha, rate=rate)


def gelu(input: FeatureMap, approximate: Literal["none", "tanh"] = "none") -> FeatureMap:
    """x times the standard normal distribution function of x, or its approximation by tanh."""
    require_choice("gelu", "approximate", approximate, ("none", "tanh"))
    return compute(elementwise.GELU_TANH if approximate == "tanh" else elementwise.GELU_ERF, input)


def softplus(input: FeatureMap, beta: float = 1.0, threshold: float = 20.0) -> FeatureMap:
    """log(1 + exp(beta * x)) / beta, or x where beta * x is past `threshold`."""
    beta = as_float32("softplus", "beta", beta)
    threshold = as_float32("softplus", "threshold", threshold)
    inverse = _inverse("softplus", "beta", beta)
    return compute(elementwise.SOFTPLUS, input, beta=beta, inverse=inverse, threshold=threshold)


def glu(input: FeatureMap, dim: int = -1) -> FeatureMap:
    """The first half along `dim`, times the sigmoid of the second."""
    x = as_array("glu", input)
    axis = as_axis("glu", integer("glu", "dim", dim), x.ndim)
    half, odd = divmod(x.shape[axis], 2)
    if odd:
        raise ShapeError(f"glu: halves axis {dim}, so its size must be even, but got {x.shape}.")
    first, second = ((slice(None),) * axis + (part,) for part in (slice(half), slice(half, None)))
    return compute(elementwise.GLU, x[first], x[second])


def sigmoid(input: FeatureMap) -> FeatureMap:
    """1 / (1 + exp(-x))."""
    return compute(elementwise.SIGMOID, input)


def logsigmoid(input: FeatureMap) -> FeatureMap:
    """log(sigmoid(x))."""
    return compute(elementwise.LOGSIGMOID, input)


def tanh(input: FeatureMap) -> FeatureMap:
    """The hyperbolic tangent."""
    return compute(elementwise.TANH, input)


def softsign(input: FeatureMap) -> FeatureMap:
    """x / (1 + abs(x))."""
    return compute(elementwise.SOFTSIGN, input)


def silu(input: FeatureMap, inplace: bool = False) -> FeatureMap:
    """x * sigmoid(x)."""
    return _activate(elementwise.SILU, input, inplace)


def hardswish(input: FeatureMap, inplace: bool = False) -> FeatureMap:
    """x * hardsigmoid(x)."""
    return _activate(elementwise.HARDSWISH, input, inplace)


def hardsigmoid(input: FeatureMap, inplace: bool = False) -> FeatureMap:
    """relu6(x + 3) / 6."""
    return _activate(elementwise.HARDSIGMOID, input, inplace)


def mish(input: FeatureMap, inplace: bool = False) -> FeatureMap:
    """x * tanh(softplus(x))."""
    return _activate(elementwise.MISH, input, inplace)
