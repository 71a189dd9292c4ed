"""Running sums and products.

A long line takes three steps: total each chunk, scan the totals, and scan each chunk from its
carry. No workgroup ever waits for another, which Vulkan does not promise to allow.
"""

from functools import partial

from gpurt._core.dtypes import DType, bool_, float32, int64
from gpurt._core.spec import Spec, dense
from gpurt._ops.lines import Walk, as_lines, choose_walk, dispatch_walk
from gpurt._ops.plan import Op, Operand, Plan, type_macro

_TEMPLATE = "ordering/scan.comp"


def _infer(x: Spec, *, axis: int, dtype: DType, initial: bool) -> Spec:
    """`dtype` is that of `x`, unless it is an integer's and `x` holds integers or bools."""
    shape = tuple(size + (initial and at == axis) for at, size in enumerate(x.shape))
    return dense(shape, dtype, x.memory_order())


def _lower(
    op: str, plan: Plan, out: Operand, x: Operand, *, axis: int, dtype: DType, initial: bool
) -> None:
    x, type_ = as_lines(plan, x, axis), type_macro(dtype)
    outer, size, inner = x.spec.shape
    # Stores that are not whole quads coalesce only if each invocation's share is short.
    ragged_rows = inner < 4 and (inner > 1 or initial or (outer > 1 and size % 4 > 0))
    walk = choose_walk(plan, x.spec.shape, most_steps=1 if ragged_rows else 4)
    carries = _carries(plan, op, x, walk, dtype) if walk.chunks > 1 else x  # Else not read.
    constants = {"INITIAL": initial, "X_IS_BOOL": x.spec.dtype == bool_}
    dispatch_walk(plan, _TEMPLATE, (op, type_), (out, x, carries), walk, constants)


def _carries(plan: Plan, op: str, x: Operand, walk: Walk, dtype: DType) -> Operand:
    """What each line has come to by the end of each chunk but its last."""
    running = type_ = type_macro(dtype)
    if dtype.kind == "f":
        running, dtype = ("SCALED", int64) if op == "PROD" else ("FP32", float32)
    walk = walk._replace(chunks=walk.chunks - 1)
    totals, carries = (plan.temporary(dense(walk.per_chunk, dtype)) for _ in range(2))
    constants = {"X_IS_BOOL": x.spec.dtype == bool_}
    dispatch_walk(plan, _TEMPLATE, (op, "TOTALS", type_), (totals, x), walk, constants)
    whole = choose_walk(plan, walk.per_chunk, may_chunk=False)
    dispatch_walk(plan, _TEMPLATE, (op, running), (carries, totals, totals), whole, {"INITIAL": 0})
    return carries


CUMULATIVE_SUM = Op("cumulative_sum", _infer, partial(_lower, "SUM"))
CUMULATIVE_PROD = Op("cumulative_prod", _infer, partial(_lower, "PROD"))
