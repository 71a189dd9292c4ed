"""Elementwise tests and logic, and choosing elements by them."""

from math import inf
from typing import Any, overload

from gpurt._api.arithmetic import bitwise_invert, equal
from gpurt._api.evaluation import Operand, compute
from gpurt._api.execute import apply
from gpurt._api.operands import as_operands, described
from gpurt._api.searching import nonzero
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import bool_, result_type
from gpurt._core.errors import ArgumentError
from gpurt._ops import elementwise

__all__ = [
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "signbit",
    "where",
]


def isnan(x: Operand, /) -> Tensor:
    """Whether each element is NaN."""
    return compute(elementwise.ISNAN, x)


def isinf(x: Operand, /) -> Tensor:
    """Whether each element is an infinity of either sign."""
    return compute(elementwise.ISINF, x)


def isposinf(x: Operand, /) -> Tensor:
    """Whether each element is positive infinity."""
    return equal(x, inf)


def isneginf(x: Operand, /) -> Tensor:
    """Whether each element is negative infinity."""
    return equal(x, -inf)


def isfinite(x: Operand, /) -> Tensor:
    """Whether each element is neither NaN nor an infinity."""
    return compute(elementwise.ISFINITE, x)


def signbit(x: Operand, /) -> Tensor:
    """Whether each element's sign bit is set, as that of -0 is."""
    return compute(elementwise.SIGNBIT, x)


def _truths(op: str, *values: Any) -> tuple[Tensor, ...]:
    context, operands, _ = described(op, values)
    return as_operands(op, operands, context, bool_)


def logical_not(x: Operand, /) -> Tensor:
    """Whether each element is zero."""
    return bitwise_invert(*_truths("logical_not", x))


def logical_and(x1: Operand, x2: Operand, /) -> Tensor:
    """Where both are nonzero."""
    return apply(elementwise.LOGICAL_AND, *_truths("logical_and", x1, x2))


def logical_or(x1: Operand, x2: Operand, /) -> Tensor:
    """Where either is nonzero."""
    return apply(elementwise.LOGICAL_OR, *_truths("logical_or", x1, x2))


def logical_xor(x1: Operand, x2: Operand, /) -> Tensor:
    """Where just one is nonzero."""
    return apply(elementwise.LOGICAL_XOR, *_truths("logical_xor", x1, x2))


@overload
def where(condition: Tensor, /) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Operand, x1: Operand, x2: Operand, /) -> Tensor: ...
def where(condition: Any, x1: Any = None, x2: Any = None, /) -> Any:
    """`x1` where the condition is not zero, and `x2` elsewhere. With neither, it is `nonzero`."""
    if x1 is None and x2 is None:
        return nonzero(condition)
    if x1 is None or x2 is None:
        raise ArgumentError("where: takes both x1 and x2, or neither, but got only one.")
    context, (chosen, *choices), (_, *kinds) = described("where", (condition, x1, x2))
    return apply(
        elementwise.WHERE,
        *as_operands("where", [chosen], context, bool_),
        *as_operands("where", choices, context, result_type("where", *kinds), mixed=True),
    )
