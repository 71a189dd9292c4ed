"""Activations. The rarer ones are expanded from their ONNX functions."""

from typing import Any, Literal

import numpy as np

from gpurt import _api as xp
from gpurt import nn
from gpurt._api.evaluation import compute
from gpurt._api.tensor import Tensor
from gpurt._onnx.definition import operator
from gpurt._ops import elementwise

_PLAIN = {
    "HardSwish": nn.hardswish,
    "Mish": nn.mish,
    "Relu": nn.relu,
    "Sigmoid": nn.sigmoid,
    "Softplus": nn.softplus,
    "Softsign": nn.softsign,
    "Tanh": nn.tanh,
}


def _define(name: str) -> None:
    @operator(name)
    def plain(x: Tensor) -> Tensor:
        return _PLAIN[name](x)


for _name in _PLAIN:
    _define(_name)


@operator("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return nn.leaky_relu(x, alpha)


@operator("PRelu")
def parametric_relu(x: Tensor, slope: Tensor) -> Tensor:
    """The slope broadcasts from the last axis, unlike PyTorch's, and both ways."""
    if x.dtype.kind == "f":
        return compute(elementwise.PRELU, x, slope)
    return xp.where(x < 0, x * slope, x)


@operator("Elu")
def elu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return nn.elu(x, alpha)


@operator("Celu")
def celu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return nn.celu(x, alpha)


@operator("Selu")
def selu(
    x: Tensor, *, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805
) -> Tensor:
    return compute(elementwise.ELU, x, above=gamma, below=gamma * alpha, rate=1.0)


@operator("Gelu")
def gelu(x: Tensor, *, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    return nn.gelu(x, approximate)


@operator("Swish")
def swish(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return nn.silu(x) if alpha == 1 else x * nn.sigmoid(x * alpha)


@operator("HardSigmoid")
def hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    if beta != 0.5:
        return xp.clip(x * alpha + beta, 0, 1)
    # Paddle writes a sixth as 0.1666667.
    return nn.hardsigmoid(x if abs(6 * alpha - 1) < 1e-6 else x * (6 * alpha))


@operator("Shrink")
def shrink(x: Tensor, *, bias: float = 0.0, lambd: float = 0.5) -> Tensor:
    """ONNX's own function refuses unsigned integers, and truncates the attributes for others."""
    is_exact = x.dtype.kind != "f" and bias.is_integer()
    shift: Any = np.int64(bias).astype(x.dtype) if is_exact else np.float32(bias)
    shrunk = xp.where(x < -lambd, x + shift, xp.where(x > lambd, x - shift, 0))
    return shrunk.astype(x.dtype, copy=False)
