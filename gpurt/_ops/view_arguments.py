"""Describes strided views of one shape to the shaders that are built on `lib/views.glsl`."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import Any

from gpurt._core.errors import UnsupportedError
from gpurt._core.spec import Spec

# How a view's next four elements lie in memory.
ADJACENT, REPEATED, SCATTERED = range(3)
MAX_RANK = 5  # As in the shader, unless its includer chooses another.
_MOST_PARTS = 1 << 16


def within_rank(op: str, specs: Sequence[Spec], rank: int = MAX_RANK) -> Iterator[list[Spec]]:
    """Splits views of too many axes along the shortest ones, other than the last."""
    shape = specs[0].shape
    looped = sorted(range(len(shape) - 1), key=shape.__getitem__)[: max(len(shape) - rank, 0)]
    if (parts := prod(shape[axis] for axis in looped)) > _MOST_PARTS:
        raise UnsupportedError(
            f"{op}: these views have {len(shape)} axes that do not merge, so they would take "
            f"{parts:,} dispatches, and the limit is {_MOST_PARTS:,}. Permute or broadcast fewer "
            "axes at a time, with a copy between."
        )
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
