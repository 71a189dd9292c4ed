"""Running sums and products.

A long line takes three steps: total each chunk, scan the totals, and scan each chunk from its
carry. No workgroup ever waits for another, which Vulkan does not promise to allow.
"""

from functools import partial

from gpurt._core.dtypes import DType, float32, int64
from gpurt._core.spec import Spec, dense
from gpurt._ops.lines import as_lines, choose_walk, dispatch_walk
from gpurt._ops.plan import Op, Operand, Plan, type_macro

_TEMPLATE = "ordering/scan.comp"


def _infer(x: Spec, *, axis: int, dtype: DType, initial: bool) -> Spec:
    """`dtype` is that of `x`, unless it is an integer's and `x` holds integers or bools."""
    shape = tuple(size + (initial and at == axis) for at, size in enumerate(x.shape))
    return dense(shape, dtype, x.memory_order())


def _lower(
    op: str, plan: Plan, out: Operand, x: Operand, *, axis: int, dtype: DType, initial: bool
) -> None:
    _scan(plan, op, type_macro(dtype), out, as_lines(plan, x, axis), initial)


def _scan(plan: Plan, op: str, type_: str, y: Operand, x: Operand, initial: bool) -> None:
    outer, size, inner = x.spec.shape
    # Stores that are not whole quads coalesce only if each invocation's share is short.
    ragged_rows = inner < 4 and (inner > 1 or initial or (outer > 1 and size % 4 > 0))
    walk = choose_walk(plan, x.spec.shape, most_steps=1 if ragged_rows else 4)
    carries = x  # Not read if a line is one chunk.
    if walk.chunks > 1:
        running_type, running_dtype = _running(op, type_, y.spec.dtype)
        all_but_last = walk._replace(chunks=walk.chunks - 1)
        totals, carries = (
            plan.temporary(dense(all_but_last.per_chunk, running_dtype)) for _ in range(2)
        )
        dispatch_walk(plan, _TEMPLATE, (op, "TOTALS", type_), (totals, x), all_but_last, {})
        _scan(plan, op, running_type, carries, totals, initial=False)
    dispatch_walk(plan, _TEMPLATE, (op, type_), (y, x, carries), walk, {"INITIAL": initial})


def _running(op: str, type_: str, dtype: DType) -> tuple[str, DType]:
    """The type in which totals are kept, and a dtype of its size."""
    if dtype.kind != "f":
        return type_, dtype
    return ("SCALED", int64) if op == "PROD" else ("FP32", float32)


CUMULATIVE_SUM = Op("cumulative_sum", _infer, partial(_lower, "SUM"))
CUMULATIVE_PROD = Op("cumulative_prod", _infer, partial(_lower, "PROD"))
