"""Joins tensors of one dtype along an axis."""

from collections.abc import Sequence
from itertools import accumulate
from math import gcd

from gpurt._core.dtypes import uint8, uint16, uint32
from gpurt._core.errors import ShapeError
from gpurt._core.spec import Spec, ceil_div, dense, merge_axes
from gpurt._ops.copying import copy_into
from gpurt._ops.plan import Op, Operand, Plan

_PARTS, _ROW_AXES = 4, 3  # As in the shader.


def _infer(*inputs: Spec, axis: int) -> Spec:
    first = inputs[0]
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for x in inputs:
        if x.ndim != first.ndim or (x.shape[:axis], x.shape[axis + 1 :]) != (before, after):
            raise ShapeError(
                f"concat: shapes may differ only on axis {axis}, but got {first.shape} and "
                f"{x.shape}."
            )
    # As with elementwise ops, a channels-last input gives a channels-last result.
    order = max((x.size, x.memory_order()) for x in inputs)[1]
    return dense((*before, sum(x.shape[axis] for x in inputs), *after), first.dtype, order)


def _lower(plan: Plan, out: Operand, *inputs: Operand, axis: int) -> None:
    parts = [x for x in inputs if x.spec.size]
    starts = [*accumulate((x.spec.shape[axis] * out.spec.strides[axis] for x in parts), initial=0)]
    places = [
        out.view(out.spec._replace(shape=x.spec.shape, offset=start))
        for x, start in zip(parts, starts, strict=False)
    ]
    for first in range(0, len(parts), _PARTS):
        group = parts[first : first + _PARTS]
        if not _join(plan, out, starts[first], group, axis):
            for place, x in zip(places[first:], group, strict=False):
                copy_into(plan, place, x)


def _join(plan: Plan, out: Operand, start: int, parts: Sequence[Operand], axis: int) -> bool:
    """Copies the parts to `start` in each row of `out` in one dispatch, if their layouts allow."""
    order = out.spec.memory_order()
    outer, inner = order[: order.index(axis)], order[order.index(axis) :]
    rows = merge_axes([x.spec.permute(outer) for x in (out, *parts)])
    runs = [x.spec.permute(inner) for x in parts]
    if len(parts) < 2 or plan.caps.max_bindings <= _PARTS or rows[0].ndim > _ROW_AXES:
        return False
    if not all(run.is_contiguous for run in runs):
        return False
    spare, pitch = _ROW_AXES - rows[0].ndim, out.spec.permute(inner).size
    ends = [*accumulate(run.size for run in runs)]
    views = [
        (*(s if x.size > 1 else 0 for s in x.strides[::-1]), *[0] * spare, x.offset)
        for x in rows[1:]
    ]
    itemsize = out.spec.dtype.itemsize
    alignment = itemsize * gcd(start, pitch, *ends, *(n for view in views for n in view))
    unit = next((x for x in (uint32, uint16, uint8) if alignment % (4 * x.itemsize) == 0), None)
    if unit is None:
        return False

    def in_units(counts: Sequence[int]) -> list[int]:
        return [count * itemsize // unit.itemsize for count in counts]

    filled = [min(at, len(parts) - 1) for at in range(_PARTS)]
    y_pitch, y_offset, length = in_units((pitch, start, ends[-1]))
    plan.dispatch(
        "copy/join.comp",
        (),
        [x.view(x.spec._replace(dtype=unit)) for x in (out, *(parts[at] for at in filled))],
        workgroups=ceil_div(rows[0].size * length, 4 * plan.threads),
        constants={},
        push={
            "ends": in_units([ends[at] for at in filled]),
            "views": [in_units(views[at]) for at in filled],
            "sizes": (*rows[0].shape[::-1], *[1] * spare),
            "y_pitch": y_pitch,
            "y_offset": y_offset,
        },
    )
    return True


CONCAT = Op("concat", _infer, _lower)
