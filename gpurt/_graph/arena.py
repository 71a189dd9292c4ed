"""Packs a graph's intermediate values into arenas. Values that never live together share bytes."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from heapq import heappush, heapreplace
from typing import NamedTuple, TypeGuard, TypeVar

import numpy as np

from gpurt._core.capabilities import Capabilities
from gpurt._core.spec import Footprint, bytes_of, round_up
from gpurt._runtime.pool import ALIGNMENT

Key = TypeVar("Key", bound=Hashable)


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
    """The arenas, and each value's place."""
    divided = {key: life for key, life in lifetimes.items() if is_divisible(life.footprint, caps)}
    # Large values go first, as small ones then fit in what they leave.
    keys = sorted(divided, key=lambda key: (-bytes_of(divided[key].footprint), divided[key].first))
    lowest = _lowest_places([divided[key] for key in keys], caps.max_allocation_bytes)
    places = dict(zip(keys, lowest, strict=True))
    ends: defaultdict[int, int] = defaultdict(int)
    for key, (index, offset) in places.items():
        ends[index] = max(ends[index], offset + bytes_of(divided[key].footprint))
    arenas: list[Footprint] = [ends[index] for index in range(len(ends))]

    # For images, and where only whole buffers bind, values of one size take turns.
    turns: defaultdict[Footprint, list[tuple[int, Place]]] = defaultdict(list)  # Heaps.
    for key, (size, first, last) in sorted(lifetimes.items(), key=lambda item: item[1].first):
        if key in divided:
            continue
        if (taken := turns[size]) and taken[0][0] < first:
            places[key] = taken[0][1]
            heapreplace(taken, (last, places[key]))
        else:
            places[key] = Place(len(arenas), 0)
            arenas.append(size)
            heappush(taken, (last, places[key]))
    return arenas, places


def _lowest_places(lifetimes: Sequence[Lifetime], capacity: int) -> list[Place]:
    """Each is clear of those before it that live when it does. Arenas lie end to end meanwhile."""
    stride = round_up(capacity, ALIGNMENT)
    firsts, lasts = (np.array([life[at] for life in lifetimes], np.int32) for at in (1, 2))
    starts, ends = np.zeros((2, len(lifetimes)), np.int64)
    for at, (footprint, first, last) in enumerate(lifetimes):
        nbytes = bytes_of(footprint)
        others = np.flatnonzero((firsts[:at] <= last) & (lasts[:at] >= first))
        others = others[starts[others].argsort(kind="stable")]
        tried = np.maximum.accumulate(np.concatenate(([0], ends[others])))
        if tried[-1] + nbytes > capacity:
            tried += -tried % stride * (tried % stride + nbytes > capacity)
        fitting = np.flatnonzero(tried[:-1] + nbytes <= starts[others])
        starts[at] = start = tried[fitting[0] if len(fitting) else -1]
        ends[at] = start + round_up(nbytes, ALIGNMENT)
    return [Place(*divmod(start, stride)) for start in starts.tolist()]
