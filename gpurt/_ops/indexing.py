"""Gathers and scatters. Indices first become offsets: uint32 positions in a tensor's storage."""

from gpurt._core.dtypes import uint32
from gpurt._core.spec import Spec, ceil_div, dense, merge_axes
from gpurt._ops.copying import reshaped
from gpurt._ops.plan import Op, Operand, Plan, Update, bits_macro, type_macro
from gpurt._ops.view_arguments import (
    ADJACENT,
    REPEATED,
    SCATTERED,
    access,
    view_constants,
    view_push,
    within_rank,
)

SKIP = 2**32 - 1  # The offset of an element that a scatter leaves out.
_LOCATE_THREADS = 128  # Which every device has, so that the number of faults is known without one.
_FOLD_RADIX = 64


def fault_count(indices: int) -> int:
    return ceil_div(indices, 4 * _LOCATE_THREADS)


def _lower_locate(
    plan: Plan, offsets: Operand, faults: Operand, indices: Operand, **axis: int
) -> None:
    """`axis` is size, wrap, base and stride. `faults` gets indices out of range, else 0."""
    count = indices.spec.size
    line = reshaped(plan, indices, (count,))
    plan.dispatch(
        "indexing/locate.comp",
        (),
        (offsets, line, faults),
        workgroups=faults.spec.size,
        constants={"THREADS": _LOCATE_THREADS},
        push={
            "count": count,
            "first_index": line.spec.offset,
            "index_step": line.spec.strides[0],
            **axis,
        },
    )


def _infer_gather(x: Spec, _offsets: Spec, *, view: Spec, aligned: bool) -> Spec:
    return dense(view.shape, x.dtype)


def _lower_gather(
    plan: Plan, out: Operand, x: Operand, offsets: Operand, *, view: Spec, aligned: bool
) -> None:
    _move(plan, "GATHER", (out, x.view(view), offsets), aligned)


def _lower_scatter(
    plan: Plan, out: Operand, values: Operand, offsets: Operand, *, view: Spec, aligned: bool
) -> None:
    _move(plan, "SCATTER", (out.view(view), values, offsets), aligned)


def _move(plan: Plan, direction: str, operands: tuple[Operand, ...], aligned: bool) -> None:
    """`aligned` tells that every offset is a multiple of 4."""
    out, displaced = operands[0].spec, int(direction == "GATHER")
    specs = merge_axes([o.spec.broadcast(out.shape) for o in operands])
    for part in within_rank(plan.op, specs):
        accesses = list(map(access, part))
        if not (aligned and accesses[displaced] == ADJACENT and accesses[2] == REPEATED):
            accesses[displaced] = SCATTERED
        plan.dispatch(
            "indexing/move.comp",
            (direction, bits_macro(out.dtype)),
            operands,
            workgroups=ceil_div(part[0].size, 4 * plan.threads),
            constants=view_constants(part, accesses),
            push=view_push(part),
        )


def _lower_keep_last(plan: Plan, kept: Operand, offsets: Operand) -> None:
    count = offsets.spec.size
    table = plan.temporary(dense((2, count), uint32))
    for prepares in (True, False):
        plan.dispatch(
            "indexing/keep_last.comp",
            (),
            (kept, offsets, table),
            workgroups=ceil_div(count, plan.threads),
            constants={"PREPARES": prepares},
            push={"count": count},
        )


def _lower_fold(plan: Plan, values: Operand, keys: Operand, *, macro: str) -> None:
    rows, span = keys.spec.size, 1
    columns = values.spec.size // rows
    while span < rows:
        plan.dispatch(
            "indexing/fold.comp",
            (macro, type_macro(values.spec.dtype)),
            (values, values, keys),
            workgroups=ceil_div(rows * ceil_div(columns, 4), plan.threads),
            constants={"RADIX": _FOLD_RADIX},
            push={"rows": rows, "columns": columns, "span": span},
        )
        span *= _FOLD_RADIX


LOCATE = Update("indexing", _lower_locate)
# These two move between a plain tensor and the elements of `view`, each displaced by its offset.
GATHER = Op("gather", _infer_gather, _lower_gather)
SCATTER = Update("scatter", _lower_scatter)
# These two take fresh, row-major operands. The first skips each offset that occurs again later.
# The second folds each run of rows with equal keys into its first row.
KEEP_LAST = Op("scatter", lambda offsets: offsets, _lower_keep_last)
FOLD = Update("scatter", _lower_fold)
