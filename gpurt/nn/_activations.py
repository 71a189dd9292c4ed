"""Activation functions."""

from gpurt._api.arithmetic import compute, update
from gpurt._api.operands import require_tensor
from gpurt._api.tensor import Tensor
from gpurt._ops import elementwise
from gpurt._ops.elementwise import Elementwise

__all__ = ["relu", "relu6"]


def _activate(op: Elementwise, x: Tensor, inplace: bool) -> Tensor:
    if not inplace:
        return compute(op, x)
    require_tensor(op.name, x)
    update(op, x)
    return x


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    return _activate(elementwise.RELU, input, inplace)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    return _activate(elementwise.RELU6, input, inplace)
