"""Describes strided views of one shape to the shaders that are built on `lib/views.glsl`."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from gpurt._core.spec import Spec, merge_axes

# How a view's next four elements lie in memory.
ADJACENT, REPEATED, SCATTERED = range(3)
MAX_RANK = 5  # As in the shader, unless its includer chooses another.


def within_rank(specs: Sequence[Spec], rank: int = MAX_RANK) -> Iterator[list[Spec]]:
    """Splits views of too many axes along the shortest ones, other than the last."""
    shape = specs[0].shape
    looped = sorted(range(len(shape) - 1), key=shape.__getitem__)[: max(len(shape) - rank, 0)]
    kept = [axis for axis in range(len(shape)) if axis not in looped]
    for index in product(*(range(shape[axis]) for axis in looped)):
        yield [
            spec.permute(kept)._replace(
                offset=spec.offset
                + sum(at * spec.strides[axis] for at, axis in zip(index, looped, strict=True))
            )
            for spec in specs
        ]


def access(spec: Spec) -> int:
    if spec.has_vectors(4) or (spec.is_contiguous and spec.offset % 4 == 0):
        return ADJACENT
    if spec.strides[-1] == 0 and (spec.ndim == 1 or spec.shape[-1] % 4 == 0):
        return REPEATED
    return SCATTERED


def view_constants(specs: Sequence[Spec], accesses: Sequence[int]) -> dict[str, int]:
    inputs = {f"X{index}_ACCESS": each for index, each in enumerate(accesses[1:])}
    return {"RANK": specs[0].ndim, "Y_ACCESS": accesses[0], **inputs}


def view_push(specs: Sequence[Spec], rank: int = MAX_RANK) -> dict[str, Any]:
    spare = (0,) * (rank - specs[0].ndim)
    return {
        "count": specs[0].size,
        "sizes": specs[0].shape[:0:-1] + spare,
        "offsets": [spec.offset % 2**32 for spec in specs],  # One to be displaced may be negative.
        "strides": [spec.strides[::-1] + spare for spec in specs],
    }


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
