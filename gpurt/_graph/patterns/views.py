"""Finds the elements that a view shows of one layout in another."""

from collections.abc import Sequence
from functools import lru_cache

from gpurt._core.spec import Shape, Spec, merge_axes
from gpurt._ops.views import seen_through


def restored(permuted: Spec, order: Sequence[int]) -> Spec:
    """Undoes `permute(order)`."""
    return permuted.permute([*map(order.index, range(len(order)))])


def merges(spec: Spec, leading: int) -> bool:
    """Whether so many of the first axes can be viewed as one."""
    return merge_axes([spec.permute(range(leading))])[0].ndim == 1


@lru_cache(maxsize=4096)
def carried(view: Spec, whole: Spec, other: Spec) -> Spec | None:
    """The view of `other` that shows what `view` does of `whole`, if strides can express it.

    `whole` fills the storage that `view` lies in, and `other` broadcasts to its shape.
    """
    if view.dtype != whole.dtype:
        return None
    return seen_through(whole, view, other.broadcast(whole.shape))


def refined(view: Spec, whole: Spec, other: Spec) -> list[Shape]:
    """For each axis of `view`, the axes to split it into so that `carried` has its best chance."""
    order, axes = whole.memory_order(), []
    runs, _ = merge_axes([whole.permute(order), other.broadcast(whole.shape).permute(order)])
    for size, stride in zip(view.shape, view.strides, strict=True):
        parts, reach = [], size * stride
        for unit in runs.strides:
            if 0 < stride < unit < reach and unit % stride == reach % unit == 0:
                parts.append(reach // unit)
                reach = unit
        axes.append((*parts, reach // stride) if parts else (size,))
    return axes
