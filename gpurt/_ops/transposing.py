"""Copies between views whose fastest axes differ, which a plain gather would read piecemeal."""

from math import prod

from gpurt._core.spec import Spec, ceil_div, merge_axes, power_of_two
from gpurt._ops.plan import Operand, Plan, bits_macro

_BATCH_RANK = 4  # As in the shader.
# With shorter rows, a gather reads few enough streams to keep each of them coalesced.
_SHORTEST_ROW = 8
_FEWEST_ELEMENTS = 1024
_ACROSS = 8


def as_matrices(out: Spec, x: Spec) -> tuple[Spec, Spec] | None:
    """Both as [batch..., row, column], if `out` is adjacent along rows and `x` down columns."""
    if out.dtype != x.dtype or out.size < _FEWEST_ELEMENTS:
        return None
    order = out.memory_order()
    out, x = merge_axes([out.permute(order), x.broadcast(out.shape).permute(order)])
    if out.strides[-1] != 1 or x.strides[-1] in (0, 1, -1) or 1 not in x.strides:
        return None
    # Rows that are not whole quads would have narrow elements stored one by one, atomically.
    if out.dtype.itemsize < 4 and not out.has_vectors(4):
        return None
    if out.shape[-1] < _SHORTEST_ROW or out.ndim > _BATCH_RANK + 2:
        return None
    down = x.strides.index(1)
    axes = (*(axis for axis in range(out.ndim - 1) if axis != down), down, out.ndim - 1)
    return out.permute(axes), x.permute(axes)


def transpose_into(plan: Plan, out: Operand, x: Operand) -> None:
    """Takes the views that `as_matrices` gave."""
    *batch, rows, columns = out.spec.shape
    across = min(_ACROSS, power_of_two(ceil_div(columns, 4)))
    across = max(across, plan.threads // power_of_two(ceil_div(rows, 4)))
    tiles = ceil_div(columns, 4 * across), ceil_div(rows, 4 * plan.threads // across)
    spare = _BATCH_RANK - len(batch)
    batch_strides = list(zip(out.spec.strides[:-2], x.spec.strides[:-2], strict=True))
    plan.dispatch(
        "copy/transpose.comp",
        (bits_macro(x.spec.dtype),),
        (out, x),
        workgroups=prod((*batch, *tiles)),
        constants={
            "RANK": max(len(batch), 1),  # A batch of one needs no pipeline of its own.
            "Y_ALIGNED": out.spec.has_vectors(4),
            "X_ALIGNED": x.spec.permute((*range(len(batch)), -1, -2)).has_vectors(4),
        },
        push={
            "size": (columns, rows),
            "tiles": tiles,
            "offsets": (out.spec.offset, x.spec.offset),
            "line_strides": (out.spec.strides[-2], x.spec.strides[-1]),
            "batch_strides": batch_strides[::-1] + [(0, 0)] * spare,
            "batch_sizes": batch[::-1] + [1] * spare,
            "blocks": (across, plan.threads // across),
        },
    )
