"""Compares views, and carries one over from a tensor to another of its shape."""

from collections.abc import Sequence

from gpurt._core.spec import Spec, merge_axes


def plain(spec: Spec) -> Spec:
    """With no stride on axes of size 1, so that equal views compare equal."""
    steps = zip(spec.shape, spec.strides, strict=True)
    return spec._replace(strides=tuple(stride if size > 1 else 0 for size, stride in steps))


def distinct(spec: Spec) -> Spec:
    """Undoes broadcasting."""
    steps = zip(spec.shape, spec.strides, strict=True)
    return spec._replace(shape=tuple(size if stride else 1 for size, stride in steps))


def seen_through(whole: Spec, view: Spec, other: Spec) -> Spec | None:
    """What `view` is to `whole`, for another spec of that shape. None if strides cannot express it.

    `whole` fills its storage, so a place in that has one index, which `other` has a place for.
    """
    order = whole.memory_order()
    whole, other = merge_axes([whole.permute(order), other.permute(order)])

    def index_of(place: int) -> list[int]:
        return [place // step % size for size, step in zip(whole.shape, whole.strides, strict=True)]

    def distance(index: Sequence[int]) -> int:
        return sum(at * step for at, step in zip(index, other.strides, strict=True))

    start = index_of(view.offset)
    lowest, highest, strides = list(start), list(start), []
    for size, stride in zip(view.shape, view.strides, strict=True):
        move = index_of(abs(stride) if size > 1 else 0)
        sign, furthest = (-1, lowest) if stride < 0 else (1, highest)
        for axis, steps in enumerate(move):
            furthest[axis] += sign * steps * (size - 1)
        strides.append(sign * distance(move))
    # An index that leaves its axis would carry into the next.
    if min(lowest) < 0 or any(at >= size for at, size in zip(highest, whole.shape, strict=True)):
        return None
    return Spec(view.shape, tuple(strides), other.offset + distance(start), other.dtype)
