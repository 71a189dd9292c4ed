"""Decides where barriers go, from the bytes read and written since the last one."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from gpurt._drivers.interface import Buffer, Region


class _Spans:
    """A set of bytes: for each buffer, the sorted starts and ends of disjoint spans."""

    __slots__ = ("_edges",)

    def __init__(self) -> None:
        self._edges: dict[Buffer, list[int]] = {}

    def add(self, regions: Iterable[Region]) -> None:
        for buffer, start, nbytes in regions:
            end = start + nbytes
            if edges := self._edges.get(buffer):
                first, last = bisect_left(edges, start), bisect_right(edges, end)
                # An odd position is inside a span, which the new one then extends.
                edges[first:last] = (start, end)[first % 2 : 2 - last % 2]
            else:
                self._edges[buffer] = [start, end]

    def meets(self, regions: Iterable[Region]) -> bool:
        for buffer, start, nbytes in regions:
            if edges := self._edges.get(buffer):
                at = bisect_right(edges, start)
                if at % 2 or (at < len(edges) and edges[at] < start + nbytes):
                    return True
        return False

    def clear(self) -> None:
        self._edges.clear()


class Hazards:
    def __init__(self) -> None:
        self._read = _Spans()
        self._written = _Spans()
        self._anything = False

    def needs_barrier(self, reads: Iterable[Region], writes: Iterable[Region]) -> bool:
        """Notes a command, on the understanding that a barrier goes before it if this says so."""
        written = self._written
        hazard = (
            self._anything
            or written.meets(writes)
            or written.meets(reads)
            or self._read.meets(writes)
        )
        if hazard:
            self._anything = False
            self._read.clear()
            written.clear()
        self._read.add(reads)
        written.add(writes)
        return hazard

    def assume_anything(self) -> None:
        """Notes a command whose accesses are not listed."""
        self._anything = True
