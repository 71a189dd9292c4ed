"""The elementwise functions behind a tensor's operators. They broadcast and promote."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpurt._api.comparison import compare
from gpurt._api.execute import apply, apply_into
from gpurt._api.manipulation import apart_from, assign, copied
from gpurt._api.operands import as_operands, described, share_dtype, unified
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DType, bool_, result_type
from gpurt._core.errors import ArgumentError
from gpurt._core.shapes import require_broadcast
from gpurt._ops import elementwise
from gpurt._ops.elementwise import Elementwise

__all__ = [
    "abs",
    "add",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "divide",
    "equal",
    "exp",
    "floor_divide",
    "greater",
    "greater_equal",
    "less",
    "less_equal",
    "log",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "not_equal",
    "positive",
    "pow",
    "remainder",
    "sqrt",
    "square",
    "subtract",
]

Operand = Tensor | float


def compute(op: Elementwise, *values: Any) -> Tensor:
    if share_dtype(values) and values[0]._spec.dtype.kind in op.kinds:
        return apply(op, *values)
    return apply(op, *_inputs(op, values)[0])


def update(op: Elementwise, target: Tensor, *others: Any) -> None:
    """target = op(target, *others), in place."""
    (first, *rest), dtype = _inputs(op, (target, *others))
    for other in rest:
        require_broadcast(f"{op.name} in place", other.shape, target.shape)
    if dtype == target.dtype:
        apply_into(op, (target,), (target, *(apart_from(target, other) for other in rest)))
    elif np.can_cast(dtype, target.dtype, "same_kind"):
        assign(target, apply(op, first, *rest))
    else:
        raise ArgumentError(
            f"{op.name} in place: the result is {dtype}, which a tensor of {target.dtype} cannot "
            "take. Make a new tensor instead, or convert with astype."
        )


def _inputs(op: Elementwise, values: Sequence[Any]) -> tuple[Sequence[Tensor], DType]:
    """What `op` takes for these values, and the dtype that it computes in."""
    context, operands, kinds = described(op.name, values)
    promoted = result_type(op.name, *kinds)
    dtype = op.dtype_for(promoted)
    if op is elementwise.POW and dtype.kind == "i":
        _refuse_negative_power(operands[1])
    return as_operands(op.name, operands, context, dtype, mixed=dtype == promoted), dtype


def _refuse_negative_power(power: Any) -> None:
    if not isinstance(power, Tensor) and np.any(power < 0):
        raise ArgumentError(
            f"pow: an integer to a negative power, {np.min(power)}, is not an integer. Make the "
            "base or the power a float."
        )


def add(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.ADD, x1, x2)


def subtract(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.SUBTRACT, x1, x2)


def multiply(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.MULTIPLY, x1, x2)


def divide(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.DIVIDE, x1, x2)


def floor_divide(x1: Operand, x2: Operand, /) -> Tensor:
    """An integer divided by zero gives 0."""
    return compute(elementwise.FLOOR_DIVIDE, x1, x2)


def remainder(x1: Operand, x2: Operand, /) -> Tensor:
    """Has the sign of `x2`, as Python's % has."""
    return compute(elementwise.REMAINDER, x1, x2)


def pow(x1: Operand, x2: Operand, /) -> Tensor:
    """An integer to a negative power that is on the device is truncated toward zero."""
    return compute(elementwise.POW, x1, x2)


def positive(x: Operand, /) -> Tensor:
    return copied(*unified("positive", x))


def negative(x: Operand, /) -> Tensor:
    return compute(elementwise.NEGATIVE, x)


def abs(x: Operand, /) -> Tensor:
    return compute(elementwise.ABS, x)


def equal(x1: Operand, x2: Operand, /) -> Tensor:
    return compare("equal", elementwise.EQUAL, x1, x2)


def not_equal(x1: Operand, x2: Operand, /) -> Tensor:
    return compare("not_equal", elementwise.NOT_EQUAL, x1, x2)


def less(x1: Operand, x2: Operand, /) -> Tensor:
    return compare("less", elementwise.LESS, x1, x2)


def less_equal(x1: Operand, x2: Operand, /) -> Tensor:
    return compare("less_equal", elementwise.LESS_EQUAL, x1, x2)


def greater(x1: Operand, x2: Operand, /) -> Tensor:
    return compare("greater", elementwise.LESS, x2, x1)


def greater_equal(x1: Operand, x2: Operand, /) -> Tensor:
    return compare("greater_equal", elementwise.LESS_EQUAL, x2, x1)


def bitwise_invert(x: Operand, /) -> Tensor:
    (x,) = unified("bitwise_invert", x)
    return bitwise_xor(x, True) if x.dtype == bool_ else compute(elementwise.BITWISE_INVERT, x)


def bitwise_and(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.BITWISE_AND, x1, x2)


def bitwise_or(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.BITWISE_OR, x1, x2)


def bitwise_xor(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.BITWISE_XOR, x1, x2)


def bitwise_left_shift(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.BITWISE_LEFT_SHIFT, x1, x2)


def bitwise_right_shift(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.BITWISE_RIGHT_SHIFT, x1, x2)


def maximum(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.MAXIMUM, x1, x2)


def minimum(x1: Operand, x2: Operand, /) -> Tensor:
    return compute(elementwise.MINIMUM, x1, x2)


def square(x: Operand, /) -> Tensor:
    return compute(elementwise.SQUARE, x)


def sqrt(x: Operand, /) -> Tensor:
    return compute(elementwise.SQRT, x)


def exp(x: Operand, /) -> Tensor:
    return compute(elementwise.EXP, x)


def log(x: Operand, /) -> Tensor:
    return compute(elementwise.LOG, x)
