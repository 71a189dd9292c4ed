"""a @ b for integers, which wrap around, and for bool. Nothing fuses into it."""

from gpurt._core.dtypes import bool_
from gpurt._core.spec import ceil_div, dense
from gpurt._ops import reduction
from gpurt._ops.copying import packed, reshaped
from gpurt._ops.matrices import as_problem, infer_product, split_sums
from gpurt._ops.plan import Op, Operand, Plan, type_macro
from gpurt._runtime.submissions import UNTILED_SLOWDOWN

_ROWS_EACH = 4


def _lower(plan: Plan, out: Operand, a: Operand, b: Operand) -> None:
    if a.spec.shape[-2] > _ROWS_EACH and b.spec.strides[-1] not in (0, 1):
        b = packed(plan, b)  # It is read many times, so neighbours should read neighbours.
    (batches, rows, columns, depth, _), a, b = as_problem(out, a, b)
    a, b = reshaped(plan, a, (batches, rows, depth)), reshaped(plan, b, (batches, depth, columns))
    dtype, rows_each = out.spec.dtype, 1 if rows == 1 else _ROWS_EACH
    invocations = batches * ceil_div(rows, rows_each) * ceil_div(columns, 4)
    splits, split_depth = split_sums(
        plan.caps,
        depth,
        invocations=invocations,
        part_bytes=out.spec.nbytes,
        step=4,
        loops=6 * (rows_each + 1),
    )
    y = plan.temporary(dense((splits, out.spec.size), dtype)) if splits > 1 else out
    plan.dispatch(
        "products/integer.comp",
        (type_macro(dtype),),
        (y, a, b),
        workgroups=ceil_div(splits * invocations, plan.threads),
        work=UNTILED_SLOWDOWN * out.spec.size * depth,
        constants={
            "ROWS_EACH": rows_each,
            "LOGICAL": dtype == bool_,
            "Y_ALIGNED": columns % 4 == 0,
            "A_ALIGNED": a.spec.has_vectors(4),
            "B_ALIGNED": b.spec.has_vectors(4),
        },
        push={
            "a_view": (*a.spec.strides, a.spec.offset),
            "b_view": (*b.spec.strides, b.spec.offset),
            "batches": batches,
            "rows": rows,
            "columns": columns,
            "depth": depth,
            "splits": splits,
            "split_depth": split_depth,
        },
    )
    if splits > 1:
        total = reduction.MAX if dtype == bool_ else reduction.SUM
        total.lower(plan, out.view(dense((1, out.spec.size), dtype)), y, axes=(0,), dtype=dtype)


INTEGER_MATMUL = Op("matmul", infer_product, _lower)
