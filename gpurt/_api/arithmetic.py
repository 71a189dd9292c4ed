"""The elementwise functions behind a tensor's operators. They broadcast and promote."""

from gpurt._api.comparison import compare
from gpurt._api.evaluation import Operand, binary, compute, unary
from gpurt._api.operands import unified
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import bool_
from gpurt._ops import elementwise

__all__ = [
    "abs",
    "absolute",
    "add",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "divide",
    "divmod",
    "equal",
    "floor_divide",
    "greater",
    "greater_equal",
    "invert",
    "left_shift",
    "less",
    "less_equal",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "negative",
    "not_equal",
    "positive",
    "pow",
    "power",
    "remainder",
    "right_shift",
    "subtract",
    "true_divide",
]

add = binary(elementwise.ADD, "x1 + x2")
subtract = binary(elementwise.SUBTRACT, "x1 - x2")
multiply = binary(elementwise.MULTIPLY, "x1 * x2")
divide = true_divide = binary(elementwise.DIVIDE, "x1 / x2. Integers give float32.")
floor_divide = binary(elementwise.FLOOR_DIVIDE, "x1 // x2. An integer divided by zero gives 0.")
remainder = mod = binary(elementwise.REMAINDER, "x1 % x2, which has the sign of `x2`.")
pow = power = binary(elementwise.POW, "x1 ** x2. Integers' negative powers are truncated.")
positive = unary(elementwise.POSITIVE, "+x, which is a copy.")
negative = unary(elementwise.NEGATIVE, "-x")
abs = absolute = unary(elementwise.ABS, "The absolute value.")
maximum = binary(elementwise.MAXIMUM, "The larger of each pair, or NaN if either is.")
minimum = binary(elementwise.MINIMUM, "The smaller of each pair, or NaN if either is.")

bitwise_and = binary(elementwise.BITWISE_AND, "x1 & x2")
bitwise_or = binary(elementwise.BITWISE_OR, "x1 | x2")
bitwise_xor = binary(elementwise.BITWISE_XOR, "x1 ^ x2")
bitwise_left_shift = left_shift = binary(elementwise.BITWISE_LEFT_SHIFT, "x1 << x2")
bitwise_right_shift = right_shift = binary(elementwise.BITWISE_RIGHT_SHIFT, "x1 >> x2")


def divmod(x1: Operand, x2: Operand, /) -> tuple[Tensor, Tensor]:
    """`floor_divide` and `remainder`."""
    return floor_divide(x1, x2), remainder(x1, x2)


def bitwise_invert(x: Operand, /) -> Tensor:
    """Flips every bit. For bools, it is `logical_not`."""
    (x,) = unified("bitwise_invert", x)
    return bitwise_xor(x, True) if x.dtype == bool_ else compute(elementwise.BITWISE_INVERT, x)


invert = bitwise_not = bitwise_invert


def equal(x1: Operand, x2: Operand, /) -> Tensor:
    """Elementwise `x1 == x2`."""
    return compare(elementwise.EQUAL, x1, x2)


def not_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """Elementwise `x1 != x2`."""
    return compare(elementwise.NOT_EQUAL, x1, x2)


def less(x1: Operand, x2: Operand, /) -> Tensor:
    """Elementwise `x1 < x2`."""
    return compare(elementwise.LESS, x1, x2)


def less_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """Elementwise `x1 <= x2`."""
    return compare(elementwise.LESS_EQUAL, x1, x2)


def greater(x1: Operand, x2: Operand, /) -> Tensor:
    """Elementwise `x1 > x2`."""
    return compare(elementwise.GREATER, x1, x2)


def greater_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """Elementwise `x1 >= x2`."""
    return compare(elementwise.GREATER_EQUAL, x1, x2)
