"""Elementwise tests and logic, and choosing elements by them."""

from typing import Any

from gpurt._api.arithmetic import bitwise_invert
from gpurt._api.evaluation import Operand, compute
from gpurt._api.execute import apply
from gpurt._api.operands import as_operands, described
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import bool_, result_type
from gpurt._ops import elementwise

__all__ = [
    "isfinite",
    "isinf",
    "isnan",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "signbit",
    "where",
]


def isnan(x: Operand, /) -> Tensor:
    return compute(elementwise.ISNAN, x)


def isinf(x: Operand, /) -> Tensor:
    return compute(elementwise.ISINF, x)


def isfinite(x: Operand, /) -> Tensor:
    return compute(elementwise.ISFINITE, x)


def signbit(x: Operand, /) -> Tensor:
    return compute(elementwise.SIGNBIT, x)


def _truths(op: str, *values: Any) -> tuple[Tensor, ...]:
    context, operands, _ = described(op, values)
    return as_operands(op, operands, context, bool_)


def logical_not(x: Operand, /) -> Tensor:
    return bitwise_invert(*_truths("logical_not", x))


def logical_and(x1: Operand, x2: Operand, /) -> Tensor:
    return apply(elementwise.LOGICAL_AND, *_truths("logical_and", x1, x2))


def logical_or(x1: Operand, x2: Operand, /) -> Tensor:
    return apply(elementwise.LOGICAL_OR, *_truths("logical_or", x1, x2))


def logical_xor(x1: Operand, x2: Operand, /) -> Tensor:
    return apply(elementwise.LOGICAL_XOR, *_truths("logical_xor", x1, x2))


def where(condition: Operand, x1: Operand, x2: Operand, /) -> Tensor:
    """`x1` where the condition is not zero, and `x2` elsewhere."""
    context, (chosen, *choices), (_, *kinds) = described("where", (condition, x1, x2))
    return apply(
        elementwise.WHERE,
        *as_operands("where", [chosen], context, bool_),
        *as_operands("where", choices, context, result_type("where", *kinds), mixed=True),
    )
