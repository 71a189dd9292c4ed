"""Packs a graph's intermediate values into arenas. Values that never live together share bytes."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple, TypeVar

from gpurt._core.capabilities import Capabilities
from gpurt._core.spec import round_up
from gpurt._runtime.pool import ALIGNMENT

Key = TypeVar("Key", bound=Hashable)


class Lifetime(NamedTuple):
    nbytes: int
    first: int  # Stages, both included.
    last: int


class Place(NamedTuple):
    arena: int
    offset: int


def pack(
    lifetimes: Mapping[Key, Lifetime], caps: Capabilities
) -> tuple[list[int], dict[Key, Place]]:
    """The arenas' sizes, and each value's place: the lowest that is free, largest value first."""
    divisible = caps.binding_alignment is not None
    sizes: list[int] = []
    places: dict[Key, Place] = {}
    taken: dict[tuple[int, int], list[tuple[int, int]]] = {}  # Spans, by arena and stage.
    for key, (nbytes, first, last) in sorted(lifetimes.items(), key=lambda item: -item[1].nbytes):
        stages = range(first, last + 1)
        for arena, size in enumerate(sizes):
            spans = {span for stage in stages for span in taken.get((arena, stage), ())}
            offset = _lowest_free(spans, nbytes)
            if divisible and offset + nbytes <= caps.max_allocation_bytes:
                break
            if offset == 0 and nbytes == size:  # Where only whole buffers bind, equals take turns.
                break
        else:
            arena, offset = len(sizes), 0
            sizes.append(0)
        sizes[arena] = max(sizes[arena], offset + nbytes)
        places[key] = Place(arena, offset)
        for stage in stages:
            taken.setdefault((arena, stage), []).append((offset, offset + nbytes))
    return sizes, places


def _lowest_free(spans: set[tuple[int, int]], nbytes: int) -> int:
    offset = 0
    for start, end in sorted(spans):
        if offset + nbytes <= start:
            break
        offset = max(offset, round_up(end, ALIGNMENT))
    return offset
