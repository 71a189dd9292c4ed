"""Moves elements between blocked layouts, as strided copies where it can and else by a table."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise, product
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpurt._core.layout import Digit, Layout, digits
from gpurt._core.spec import Shape, Spec, ceil_div, dense, merge_axes
from gpurt._ops.copying import copy_into
from gpurt._ops.plan import Op, Operand, Plan, bits_macro

# Past these, strided copies take several small dispatches, and the general kernel's one is faster.
_MOST_COPIES, _MOST_AXES = 2, 5


class Reordering(NamedTuple):
    """A layout of None is a tensor of the logical shape; any other is a 1-D buffer."""

    source: Layout | None
    target: Layout | None
    shape: Shape


class _Axis(NamedTuple):
    size: int
    source: list[Digit]  # From the least significant, without those that are always 0.
    target: list[Digit]

    @property
    def is_padded(self) -> bool:
        return prod(digit.extent for digit in self.target) > self.size


def _infer(x: Spec, *_table: Spec, how: Reordering) -> Spec:
    return dense(how.shape if how.target is None else (how.target.size(how.shape),), x.dtype)


def _axes(x: Spec, how: Reordering) -> list[_Axis]:
    source = _digits(x, how.source, how.shape)
    target = _digits(_infer(x, how=how), how.target, how.shape)
    return [
        _Axis(
            size,
            [d for d in source if d.axis == axis and d.extent > 1 and d.weight < size],
            [d for d in target if d.axis == axis and d.extent > 1],
        )
        for axis, size in enumerate(how.shape)
    ]


def _digits(spec: Spec, layout: Layout | None, shape: Shape) -> list[Digit]:
    if layout is None:
        return [Digit(axis, 1, size, spec.strides[axis]) for axis, size in enumerate(shape)]
    return [d._replace(stride=d.stride * spec.strides[0]) for d in digits(layout, shape)]


# As strided copies.


def _offset(places: Iterable[Digit], index: int) -> int:
    return sum(index // digit.weight % digit.extent * digit.stride for digit in places)


def _copies(x: Spec, how: Reordering) -> list[tuple[Spec, Spec]] | None:
    """Pairs of views of the output and of `x`, if a few of them make up the whole output."""
    axes = _axes(x, how)
    weights = [sorted({1, *(d.weight for d in axis.source + axis.target)}) for axis in axes]
    nested = all(large % small == 0 for each in weights for small, large in pairwise(each))
    if not nested or any(axis.is_padded for axis in axes):
        return None
    boxes = [_boxes(axis.size, each) for axis, each in zip(axes, weights, strict=True)]
    if prod(map(len, boxes)) > _MOST_COPIES:
        return None

    def view(side: Sequence[list[Digit]], box: Sequence[_Box], offset: int) -> Spec:
        parts = list(zip(side, box, strict=True))
        shape = tuple(extent for _, part in parts for extent in part.extents)
        strides = tuple(_offset(places, step) for places, part in parts for step in part.steps)
        offset += sum(_offset(places, part.start) for places, part in parts)
        return Spec(shape, strides, offset, x.dtype)

    copies = []
    for box in product(*boxes):
        to = view([axis.target for axis in axes], box, 0)
        origin = view([axis.source for axis in axes], box, x.offset)
        to, origin = merge_axes([spec.permute(to.memory_order()) for spec in (to, origin)])
        copies.append((to, origin))
    return copies if all(to.ndim <= _MOST_AXES for to, _ in copies) else None


class _Box(NamedTuple):
    """The indices of an axis that are `start` plus less than `extents` of each of `steps`."""

    start: int
    steps: Sequence[int]
    extents: Sequence[int]


def _boxes(size: int, weights: Sequence[int]) -> list[_Box]:
    """The axis's whole blocks, then the whole smaller blocks of what is left, and so on."""
    boxes, start = [], 0
    for level in reversed(range(len(weights))):
        steps = weights[: level + 1]
        if count := (size - start) // steps[-1]:
            boxes.append(_Box(start, steps, [*(b // a for a, b in pairwise(steps)), count]))
            start += count * steps[-1]
    return boxes


# By table.

_Sum = Counter[int]  # Of `factor * (x // divisor)`, as each divisor's factor.


def _sum(terms: Iterable[tuple[int, int, int]], bound: int) -> _Sum:
    """Of `x // divisor % extent * factor` over `terms`, for any x below `bound`."""
    total: _Sum = Counter()
    for divisor, extent, factor in terms:
        total[divisor] += factor
        if divisor * extent < bound:
            total[divisor * extent] -= factor * extent
    return total


def _rows(total: _Sum, bound: int = 0) -> list[tuple[int, ...]]:
    terms = [(*_reciprocal(d), factor, 0) for d, factor in total.items() if factor and d > 1]
    return [(len(terms), total[1], bound, 0), *terms]


def _reciprocal(divisor: int) -> tuple[int, int]:
    """The multiplier and the shift of the shader's `divide`."""
    bits = (divisor - 1).bit_length()
    return (2**bits - divisor) * 2**32 // divisor + 1, bits - 1


def _needs_index(axis: _Axis) -> bool:
    return axis.is_padded or len(axis.source) > 1


def table(x: Spec, how: Reordering) -> NDArray[np.uint32] | None:
    """The sums of `layout/reorder.comp`, unless that kernel is not needed."""
    if x.size == 0 or _copies(x, how):
        return None
    axes, count = _axes(x, how), _infer(x, how=how).size
    direct = [
        (d.stride, d.extent, d.weight * source.stride)
        for axis in axes
        if not _needs_index(axis)
        for d, source in product(axis.target, axis.source)
    ]
    rows = _rows(_sum(direct, count))
    for size, source, target in filter(_needs_index, axes):
        rows += _rows(_sum([(d.stride, d.extent, d.weight) for d in target], count), size)
        rows += _rows(_sum([(d.weight, d.extent, d.stride) for d in source], size))
    return np.array([[value % 2**32 for value in row] for row in rows], np.uint32)


def _lower(plan: Plan, out: Operand, x: Operand, *table: Operand, how: Reordering) -> None:
    if copies := _copies(x.spec, how):
        for to, origin in copies:
            copy_into(plan, out.view(to), x.view(origin))
        return
    axes = _axes(x.spec, how)
    fastest = next(d for axis in axes for d in axis.target if d.stride == 1)
    plan.dispatch(
        "layout/reorder.comp",
        (bits_macro(x.spec.dtype),),
        (out, x, *table),
        workgroups=ceil_div(out.spec.size, 4 * plan.threads),
        constants={"ALIGNED": fastest.extent % 4 == 0},
        push={
            "count": out.spec.size,
            "x_offset": x.spec.offset,
            "axes": sum(map(_needs_index, axes)),
        },
    )


# Each takes `x`, and its `table` if it has one.
PACK, UNPACK, REORDER = (Op(name, _infer, _lower) for name in ("pack", "unpack", "reorder"))
