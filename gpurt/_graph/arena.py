"""Packs a graph's intermediate values into arenas. Values that never live together share bytes."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple, TypeVar

from gpurt._core.capabilities import Capabilities
from gpurt._core.spec import round_up
from gpurt._runtime.gaps import Gaps, add_gap, take_from_gap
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
    """The arenas' sizes, and each value's place. Goes stage by stage, largest value first."""
    whole_only = caps.binding_alignment is None
    arenas = _Whole() if whole_only else _Divided(caps.max_allocation_bytes)
    sizes: dict[int, int] = {}
    places: dict[Key, Place] = {}
    alive: list[tuple[int, Place, int]] = []  # A heap, by last stage.
    for key, life in sorted(lifetimes.items(), key=lambda item: (item[1].first, -item[1].nbytes)):
        while alive and alive[0][0] < life.first:
            arenas.give_back(*heappop(alive)[1:])
        place = places[key] = arenas.take(life.nbytes)
        heappush(alive, (life.last, place, life.nbytes))
        sizes[place.arena] = max(sizes.get(place.arena, 0), place.offset + life.nbytes)
    return list(sizes.values()), places


class _Divided:
    """Gives the lowest place that is free."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._gaps: list[Gaps] = []

    def take(self, nbytes: int) -> Place:
        needed = round_up(nbytes, ALIGNMENT)
        for arena, gaps in enumerate(self._gaps):
            for index, (start, end) in enumerate(gaps):
                if end - start >= needed:
                    return Place(arena, take_from_gap(gaps, index, needed))
        self._gaps.append([(needed, self._capacity)])
        return Place(len(self._gaps) - 1, 0)

    def give_back(self, place: Place, nbytes: int) -> None:
        add_gap(self._gaps[place.arena], place.offset, round_up(nbytes, ALIGNMENT))


class _Whole:
    """Where only whole buffers bind, values of one size take turns."""

    def __init__(self) -> None:
        self._idle: defaultdict[int, list[Place]] = defaultdict(list)
        self._arenas = count()

    def take(self, nbytes: int) -> Place:
        idle = self._idle[nbytes]
        return idle.pop() if idle else Place(next(self._arenas), 0)

    def give_back(self, place: Place, nbytes: int) -> None:
        self._idle[nbytes].append(place)
