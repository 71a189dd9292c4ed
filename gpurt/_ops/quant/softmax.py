"""Softmax of stored integers, along the last axis."""

from gpurt._core.dtypes import DType
from gpurt._core.spec import Spec, ceil_div, dense, power_of_two
from gpurt._ops.axis_walk import Lines, dispatch_walk
from gpurt._ops.copying import contiguous
from gpurt._ops.plan import Op, Operand, Plan

_PASSES = 3
_BURST = 4  # For rows that give each invocation several of them.


def _infer(x: Spec, _table: Spec, *, dtype: DType) -> Spec:
    return dense(x.shape, dtype)


def _lower(plan: Plan, out: Operand, x: Operand, table: Operand, *, dtype: DType) -> None:
    """`table` is int32, fills its storage, and is as `quant/softmax.comp` describes it."""
    size = x.spec.shape[-1] if x.spec.ndim else 1
    lines = Lines(x.spec.size // size, size, 1)
    team = min(power_of_two(lines.invocations_wanted(plan)), plan.threads)
    burst = _BURST if lines.steps > 4 * _BURST * team else 1
    if limit := plan.caps.max_loop_iterations:  # Each pass also takes one to end.
        burst = max(burst, power_of_two(ceil_div(lines.steps, team * (limit // _PASSES - 1))))
    dispatch_walk(
        plan,
        "quant/softmax.comp",
        (x.spec.dtype.name.upper(),),
        (out, contiguous(plan, x), table),
        lines,
        team=team,
        chunk_size=size,
        burst=burst,
    )


SOFTMAX = Op("quant.softmax", _infer, _lower)
