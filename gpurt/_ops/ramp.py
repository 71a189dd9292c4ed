"""Evenly spaced numbers, worked out in 64-bit integers so that no error builds up."""

from fractions import Fraction
from math import frexp

import numpy as np

from gpurt._core.dtypes import DType
from gpurt._core.spec import Spec, ceil_div, dense
from gpurt._ops.plan import Op, Operand, Plan, type_macro

_FIXED_POINT_BITS = 62
_LEAST_EXPONENT = -220  # Far below every float32, and within the shader's two ldexps.


def _infer(*, count: int, dtype: DType, **_values: float) -> Spec:
    return dense((count,), dtype)


def _lower(
    plan: Plan, out: Operand, *, count: int, dtype: DType, start: float, step: float, last: float
) -> None:
    """`last` is the last element. All three are integers if the dtype is."""
    push = {}
    if dtype.kind == "f":
        exponent = max(frexp(max(abs(start), abs(last)))[1] - _FIXED_POINT_BITS, _LEAST_EXPONENT)
        nearest = round(min(max(-start / step, 0), count - 1)) if step else 0
        value = last if nearest == count - 1 else start + nearest * step
        unit = Fraction(2) ** exponent
        step = round(Fraction(step) / unit)
        start = round(Fraction(value) / unit) - nearest * step
        bits = int(np.float32(value).view(np.uint32))
        push = {"exponent": exponent, "nearest": nearest, "nearest_bits": bits}
    plan.dispatch(
        "elementwise/ramp.comp",
        (type_macro(dtype) if dtype.kind == "f" else "INT64",),
        (out,),
        workgroups=ceil_div(count, 4 * plan.threads),
        constants={"SIGNED": True},
        push={"start": _words(int(start)), "step": _words(int(step)), "count": count, **push},
    )


def _words(value: int) -> tuple[int, int]:
    return value % 2**32, (value >> 32) % 2**32


RAMP = Op("arange", _infer, _lower)
