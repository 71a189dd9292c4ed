"""Packs a graph's intermediate values into arenas. Values that never live together share bytes."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from heapq import heappop, heappush
from typing import NamedTuple, TypeGuard, TypeVar

from gpurt._core.capabilities import Capabilities
from gpurt._core.spec import Footprint, bytes_of, round_up
from gpurt._runtime.gaps import Gaps, add_gap, take_from_gap
from gpurt._runtime.pool import ALIGNMENT

Key = TypeVar("Key", bound=Hashable)
_GAPS_TRIED = 16  # At each end of an arena, so that thousands of small ones slow nothing down.


class Lifetime(NamedTuple):
    footprint: Footprint
    first: int  # Stages, both included.
    last: int


class Place(NamedTuple):
    arena: int
    offset: int


def is_divisible(size: Footprint, caps: Capabilities) -> TypeGuard[int]:
    return isinstance(size, int) and caps.binding_alignment is not None


def pack(
    lifetimes: Mapping[Key, Lifetime], caps: Capabilities
) -> tuple[list[Footprint], dict[Key, Place]]:
    """The arenas, and each value's place. Goes stage by stage, largest value first."""
    arenas: list[Footprint] = []
    whole, divided = _Whole(arenas), _Divided(arenas, caps.max_allocation_bytes)
    places: dict[Key, Place] = {}
    alive: list[tuple[int, Place, Footprint]] = []  # A heap, by last stage.
    for key, (size, first, last) in sorted(
        lifetimes.items(), key=lambda item: (item[1].first, -bytes_of(item[1].footprint))
    ):
        while alive and alive[0][0] < first:
            _, place, freed = heappop(alive)
            if is_divisible(freed, caps):
                divided.give_back(place, freed)
            else:
                whole.give_back(place)
        places[key] = divided.take(size) if is_divisible(size, caps) else whole.take(size)
        heappush(alive, (last, places[key], size))
    return arenas, places


class _Divided:
    """Gives the lowest place that is free."""

    def __init__(self, arenas: list[Footprint], capacity: int) -> None:
        self._arenas = arenas
        self._capacity = capacity
        self._gaps: dict[int, Gaps] = {}

    def take(self, nbytes: int) -> Place:
        arena, offset = place = self._lowest(round_up(nbytes, ALIGNMENT))
        self._arenas[arena] = max(bytes_of(self._arenas[arena]), offset + nbytes)
        return place

    def give_back(self, place: Place, nbytes: int) -> None:
        add_gap(self._gaps[place.arena], place.offset, round_up(nbytes, ALIGNMENT))

    def _lowest(self, needed: int) -> Place:
        for arena, gaps in self._gaps.items():
            places = range(len(gaps))
            for index in (*places[:_GAPS_TRIED], *places[_GAPS_TRIED:][-_GAPS_TRIED:]):
                start, end = gaps[index]
                if end - start >= needed:
                    return Place(arena, take_from_gap(gaps, index, needed))
        self._gaps[len(self._arenas)] = [(needed, self._capacity)]
        self._arenas.append(0)
        return Place(len(self._arenas) - 1, 0)


class _Whole:
    """For images, and where only whole buffers bind: values of one size take turns."""

    def __init__(self, arenas: list[Footprint]) -> None:
        self._arenas = arenas
        self._idle: defaultdict[Footprint, list[Place]] = defaultdict(list)

    def take(self, size: Footprint) -> Place:
        if idle := self._idle[size]:
            return idle.pop()
        self._arenas.append(size)
        return Place(len(self._arenas) - 1, 0)

    def give_back(self, place: Place) -> None:
        self._idle[self._arenas[place.arena]].append(place)
