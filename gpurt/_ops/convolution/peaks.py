"""The largest magnitudes in many float16 buffers, for the host to read in one go."""

from gpurt._core.dtypes import uint32
from gpurt._core.spec import Spec, ceil_div, dense
from gpurt._ops.plan import Op, Operand, Plan

_QUADS_EACH = 256


def peak_count(x: Spec) -> int:
    """How many of the result's words are for `x`. The largest is the bits of its peak."""
    return 4 * ceil_div(x.size, 4 * _QUADS_EACH)


def _infer(*inputs: Spec) -> Spec:
    """Each input fills its buffer, and has elements."""
    return dense((sum(map(peak_count, inputs)),), uint32)


def _lower(plan: Plan, out: Operand, *inputs: Operand) -> None:
    offset = 0
    for x in inputs:
        shares = peak_count(x.spec) // 4
        plan.dispatch(
            "conv/peaks.comp",
            (),
            (out, x),
            workgroups=ceil_div(shares, plan.threads),
            constants={},
            push={"count": x.spec.size, "shares": shares, "y_offset": offset},
        )
        offset += 4 * shares


PEAKS = Op("peaks", _infer, _lower)
