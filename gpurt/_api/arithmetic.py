"""Elementwise functions. They broadcast, and compute in float32 whatever the dtype."""

from typing import Any

from gpurt._api.execute import apply, apply_into
from gpurt._api.manipulation import apart_from, assign
from gpurt._api.operands import promoted
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import require_float
from gpurt._core.shapes import require_broadcast
from gpurt._ops import elementwise
from gpurt._ops.plan import Op

__all__ = [
    "abs",
    "add",
    "divide",
    "exp",
    "log",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "pow",
    "sqrt",
    "square",
    "subtract",
]

Operand = Tensor | float


def compute(op: Op, *operands: Any) -> Tensor:
    return apply(op, *promoted(op.name, *operands))


def update(op: Op, target: Tensor, *others: Any) -> None:
    """target = op(target, *others), in place."""
    require_float(op.name, target.dtype)
    first, *rest = promoted(op.name, target, *others)
    for other in rest:
        require_broadcast(f"{op.name} in place", other.shape, target.shape)
    if first is target:
        apply_into(op, (target,), (target, *(apart_from(target, other) for other in rest)))
    else:
        assign(target, apply(op, first, *rest))


def add(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.ADD, x1, x2)


def subtract(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.SUBTRACT, x1, x2)


def multiply(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.MULTIPLY, x1, x2)


def divide(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.DIVIDE, x1, x2)


def pow(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.POW, x1, x2)


def maximum(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.MAXIMUM, x1, x2)


def minimum(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.MINIMUM, x1, x2)


def negative(x: Tensor, /) -> Tensor:
    return compute(elementwise.NEGATIVE, x)


def abs(x: Tensor, /) -> Tensor:
    return compute(elementwise.ABS, x)


def square(x: Tensor, /) -> Tensor:
    (x,) = promoted("square", x)
    return multiply(x, x)


def sqrt(x: Tensor, /) -> Tensor:
    return compute(elementwise.SQRT, x)


def exp(x: Tensor, /) -> Tensor:
    return compute(elementwise.EXP, x)


def log(x: Tensor, /) -> Tensor:
    return compute(elementwise.LOG, x)
