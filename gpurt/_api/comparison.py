"""Comparisons, which are exact for integers where promotion would round them or fail."""

import math
import operator
from typing import Any, cast

import numpy as np

from gpurt._api.execute import apply
from gpurt._api.operands import (
    as_operand,
    as_operands,
    converted,
    described,
    floats_and_number,
    scalar,
    share_dtype,
)
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import bool_, result_type, uint64
from gpurt._ops import elementwise
from gpurt._ops.elementwise import Elementwise

_ON_HOST = {
    elementwise.EQUAL: operator.eq,
    elementwise.NOT_EQUAL: operator.ne,
    elementwise.LESS: operator.lt,
    elementwise.LESS_EQUAL: operator.le,
    elementwise.GREATER: operator.gt,
    elementwise.GREATER_EQUAL: operator.ge,
}


def compare(op: Elementwise, *values: Any) -> Tensor:
    if share_dtype(values):
        return cast(Tensor, apply(op, *values))
    if pair := floats_and_number(op.name, *values):
        return apply(op, *pair)
    context, operands, kinds = described(op.name, values)
    integers = {
        side: as_operand(op.name, x, context, dtype)
        for side, (x, dtype) in enumerate(zip(operands, kinds, strict=True))
        if isinstance(dtype, np.dtype) and dtype.kind != "f" and not isinstance(x, int)
    }
    for side, x in integers.items():
        if isinstance(number := operands[1 - side], int | float):
            return _with_number(op, x, number, step=-1 if side else 1)
        other = integers.get(1 - side)
        if other is not None and x.dtype.kind == "i" and other.dtype == uint64:
            return _across_signs(op, x, other, step=-1 if side else 1)
    dtype = result_type(op.name, *kinds)
    operands = [integers.get(side, x) for side, x in enumerate(operands)]
    return apply(op, *as_operands(op.name, operands, context, dtype, mixed=True))


def _with_number(op: Elementwise, x: Tensor, number: float, step: int) -> Tensor:
    """`step` is 1 if `x` is on the left, and -1 if it is on the right."""
    low, high = (0, 1) if x.dtype == bool_ else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)

    def holds(element: int, other: float) -> bool:
        return bool(_ON_HOST[op](*(element, other)[::step]))

    # A whole number can stand in, if the elements on both sides of it compare alike.
    neighbours = (math.floor(number), math.ceil(number)) if low <= number <= high else ()
    for whole in neighbours:
        if all(holds(element, whole) == holds(element, number) for element in neighbours):
            return apply(op, *(x, scalar(op.name, x._storage.context, whole, x.dtype))[::step])
    return apply(elementwise.EQUAL if holds(low, number) else elementwise.NOT_EQUAL, x, x)


def _across_signs(op: Elementwise, signed: Tensor, unsigned: Tensor, step: int) -> Tensor:
    if_negative = scalar(op.name, signed._storage.context, _ON_HOST[op](*(-1, 0)[::step]), bool_)
    otherwise = apply(op, *(converted(op.name, signed, uint64), unsigned)[::step])
    return apply(elementwise.WHERE, compare(elementwise.LESS, signed, 0), if_negative, otherwise)
