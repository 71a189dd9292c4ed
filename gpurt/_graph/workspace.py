"""Memory that the captures of one function take turns in, as nothing stays there between runs."""

from collections.abc import Sequence
from weakref import WeakSet

from gpurt._core.spec import Footprint
from gpurt._drivers.interface import Region
from gpurt._runtime.context import Context
from gpurt._runtime.pool import whole_words
from gpurt._runtime.storage import Storage, allocate, region_of

_arenas: WeakSet[Storage] = WeakSet()


def new_arena(context: Context, footprint: Footprint) -> Storage:
    arena = allocate(context, footprint)
    _arenas.add(arena)
    return arena


def arena_bytes(context: Context) -> int:
    """What compiled functions hold for their intermediate values."""
    with context.lock:
        return sum(region_of(arena).nbytes for arena in _arenas if arena.context is context)


class Workspace:
    """For devices that bind parts of buffers. The caller holds the context's lock."""

    def __init__(self) -> None:
        self._arenas: dict[tuple[Context, int], Storage] = {}
        self.moves = 0  # Regions hold for as long as this stays the same.
        # The copies that each set of addresses has cost of late. All the captures count together,
        # so that those of a function whose shapes keep changing gather no recordings.
        self.sightings: dict[tuple[Region, ...], int] = {}

    def regions(self, context: Context, sizes: Sequence[int]) -> tuple[Region, ...]:
        """At least that large."""
        return tuple([self._region(context, index, size) for index, size in enumerate(sizes)])

    def _region(self, context: Context, index: int, nbytes: int) -> Region:
        key = context, index
        if key in self._arenas and (held := self._arenas[key].nbytes) < nbytes:
            self.moves += 1
            del self._arenas[key]
            # Every capture records again after a move, so lengths that creep up get some room.
            nbytes = max(nbytes, min(whole_words(held * 5 // 4), context.caps.max_binding_bytes))
        if key not in self._arenas:
            self._arenas[key] = new_arena(context, nbytes)
        return region_of(self._arenas[key])
