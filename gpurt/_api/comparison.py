"""Comparisons, which are exact for integers where promotion would round them or fail."""

import math
import operator
from typing import Any

import numpy as np

from gpurt._api.execute import apply
from gpurt._api.operands import as_operand, as_operands, converted, described, scalar, share_dtype
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import bool_, result_type, uint64
from gpurt._ops.elementwise import EQUAL, LESS, LESS_EQUAL, NOT_EQUAL, WHERE, Elementwise

_ON_HOST = {EQUAL: operator.eq, NOT_EQUAL: operator.ne, LESS: operator.lt, LESS_EQUAL: operator.le}


def compare(name: str, op: Elementwise, *values: Any) -> Tensor:
    if share_dtype(values):
        return apply(op, *values)
    context, operands, kinds = described(name, values)
    integers = {
        side: as_operand(name, x, context, dtype)
        for side, (x, dtype) in enumerate(zip(operands, kinds, strict=True))
        if isinstance(dtype, np.dtype) and dtype.kind != "f" and not isinstance(x, int)
    }
    for side, x in integers.items():
        if isinstance(number := operands[1 - side], int | float):
            return _with_number(op, x, number, step=-1 if side else 1)
        other = integers.get(1 - side)
        if other is not None and x.dtype.kind == "i" and other.dtype == uint64:
            return _across_signs(op, x, other, step=-1 if side else 1)
    dtype = result_type(name, *kinds)
    operands = [integers.get(side, x) for side, x in enumerate(operands)]
    return apply(op, *as_operands(name, operands, context, dtype, mixed=True))


def _with_number(op: Elementwise, x: Tensor, number: float, step: int) -> Tensor:
    """`step` is 1 if `x` is on the left, and -1 if it is on the right."""
    low, high = (0, 1) if x.dtype == bool_ else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    if low <= number <= high:
        floor = scalar(op.name, x._storage.context, math.floor(number), x.dtype)
        if number == math.floor(number):
            return apply(op, *(x, floor)[::step])
        if op in (LESS, LESS_EQUAL):
            return apply(LESS_EQUAL, x, floor) if step == 1 else apply(LESS, floor, x)
    always = _ON_HOST[op](*(low, number)[::step])
    return apply(EQUAL if always else NOT_EQUAL, x, x)


def _across_signs(op: Elementwise, signed: Tensor, unsigned: Tensor, step: int) -> Tensor:
    if_negative = scalar(op.name, signed._storage.context, _ON_HOST[op](*(-1, 0)[::step]), bool_)
    otherwise = apply(op, *(converted(op.name, signed, uint64), unsigned)[::step])
    return apply(WHERE, _with_number(LESS, signed, 0, 1), if_negative, otherwise)
