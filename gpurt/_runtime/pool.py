"""Hands out regions of a few large buffers, and whole images, and takes them back.

A region can be reused at once, even while queued work still touches it: the stream sees the hazard.
It compares whole regions, so a barrier goes in before their bytes are divided in another way.
"""

import gc
import threading
from collections import deque
from collections.abc import Callable, Iterable
from math import inf
from typing import TypeVar, TypeVarTuple

from gpurt._core.capabilities import Capabilities
from gpurt._core.errors import OutOfMemoryError
from gpurt._core.spec import Extent, Footprint, bytes_of, round_up
from gpurt._drivers.interface import Buffer, Driver, Region
from gpurt._runtime.gaps import Gaps, add_gap, take_from_gap

R = TypeVar("R")
A = TypeVarTuple("A")

_SMALLEST_BUFFER = 8 << 20
_LARGEST_SHARED_BUFFER = 256 << 20
_MOST_UNUSED_BUFFERS = 256
# Of the idle regions of one size, this many are used in turn. The newest often needs a barrier,
# and using all would keep a loop from repeating its addresses, which recordings depend on.
_TAKING_TURNS = 8
ALIGNMENT = 256  # Vulkan never asks for more, and regions then share no cache line.


class Pool:
    def __init__(self, driver: Driver, caps: Capabilities) -> None:
        self._driver = driver
        self._caps = caps
        self._divisible = caps.binding_alignment is not None
        self.reserved_bytes = 0
        self.peak_bytes = 0  # The most that were in use at once.
        self._lent_bytes = 0  # With those that were returned, but not yet collected.
        # Finalizers run on any thread at any moment, so all that they may do is append here.
        self._returned: deque[Region] = deque()
        self.release = self._returned.append
        # Returned regions stay whole, by size, until their space is needed for another size.
        self._idle: dict[Footprint, list[Region]] = {}
        self._gaps: dict[Buffer, Gaps] = {}
        # Were a buffer left to a tensor in a reference cycle, the collector would destroy its
        # device objects just before the tensor's finalizer returned it.
        self._buffers: set[Buffer] = set()
        self._making_room = threading.Lock()  # The lock's holder may have helpers make pipelines.

    @property
    def used_bytes(self) -> int:
        return self._lent_bytes - sum(region.nbytes for region in self._returned.copy())

    def reset_peak(self) -> None:
        self.peak_bytes = self.used_bytes

    def allocate(self, footprint: Footprint) -> Region:
        if self._returned:
            self._collect_returned()
        size = whole_words(footprint) if isinstance(footprint, int) else footprint
        if idle := self._idle.get(size):
            region = idle.pop(-_TAKING_TURNS if len(idle) > _TAKING_TURNS else 0)
        else:
            region = self._new_region(size)
        self._lent_bytes += region.nbytes
        if self._lent_bytes > self.peak_bytes:
            self.peak_bytes = self._lent_bytes
        return region

    def with_room(self, attempt: Callable[[*A], R], *arguments: *A) -> R:
        """If memory runs out, gives back all that is unused and tries once more."""
        try:
            return attempt(*arguments)
        except OutOfMemoryError:
            pass  # The error's frames hold what the attempt had made.
        self._make_room()
        return attempt(*arguments)

    def _new_region(self, size: Footprint) -> Region:
        if isinstance(size, Extent):
            return self._new_image(size)
        if region := self._carve(size):
            return region
        self._merge_idle()
        return self._carve(size) or self._grow(size)

    def _collect_returned(self) -> None:
        while self._returned:
            region = self._returned.popleft()
            self._lent_bytes -= region.nbytes
            self._idle.setdefault(region.buffer.extent or region.nbytes, []).append(region)

    def _aligned(self, nbytes: int) -> int:
        return round_up(nbytes, ALIGNMENT) if self._divisible else nbytes

    def _carve(self, nbytes: int) -> Region | None:
        needed = self._aligned(nbytes)
        if not (best := self._smallest_gap(needed)):
            return None
        buffer, index = best
        start = take_from_gap(self._gaps[buffer], index, needed)
        if not self._gaps[buffer]:
            del self._gaps[buffer]
        return Region(buffer, start, nbytes)

    def _smallest_gap(self, needed: int) -> tuple[Buffer, int] | None:
        best, best_length = None, inf
        for buffer, gaps in self._gaps.items():
            for index, (start, end) in enumerate(gaps):
                if end - start == needed:
                    return buffer, index
                if self._divisible and needed < end - start < best_length:
                    best, best_length = (buffer, index), end - start
        return best

    def _merge_idle(self) -> None:
        sizes = [size for size in self._idle if isinstance(size, int)]
        if sizes and self._divisible:
            self._driver.barrier()
        for size in sizes:
            for buffer, start, nbytes in self._idle.pop(size):
                add_gap(self._gaps.setdefault(buffer, []), start, self._aligned(nbytes))

    def _grow(self, nbytes: int) -> Region:
        self._trim()
        needed = self._aligned(nbytes)
        sizes = [needed, needed]  # To ask for at the first try and at the second.
        if self._divisible:  # Doubling keeps the count of device allocations small.
            doubled = min(self.reserved_bytes, _LARGEST_SHARED_BUFFER)
            sizes[0] = max(needed, doubled, _SMALLEST_BUFFER)

        def attempt() -> Region:
            if region := self._carve(nbytes):
                return region
            buffer = self._new_buffer(sizes.pop(0))
            if buffer.nbytes > needed:
                self._gaps[buffer] = [(needed, buffer.nbytes)]
            return Region(buffer, 0, nbytes)

        return self.with_room(attempt)

    def _new_image(self, extent: Extent) -> Region:
        self._trim()
        image = self.with_room(self._new_buffer, extent)
        return Region(image, 0, whole_words(image.nbytes))

    def _make_room(self) -> None:
        with self._making_room:
            gc.collect()  # Tensors may be waiting in reference cycles.
            self._collect_returned()
            self._merge_idle()
            self._free(self._unused_buffers() - self._driver.shed())
            self._free_unused()

    def _new_buffer(self, size: Footprint) -> Buffer:
        driver, nbytes = self._driver, bytes_of(size)
        try:
            if self.reserved_bytes + nbytes > self._caps.memory_bytes:
                raise OutOfMemoryError("That is past the device's memory.")
            buffer = driver.allocate(size) if isinstance(size, int) else driver.allocate_image(size)
        except OutOfMemoryError as error:
            raise OutOfMemoryError(
                f"Cannot allocate {nbytes:,} bytes while gpurt holds {self.reserved_bytes:,} of "
                f"the device's {self._caps.memory_bytes:,}. {error} Free tensors, or work in parts."
            ) from None
        self.reserved_bytes += nbytes
        self._buffers.add(buffer)
        return buffer

    def _unused_buffers(self) -> set[Buffer]:
        idle = (r.buffer for size, rs in self._idle.items() if isinstance(size, Extent) for r in rs)
        empty = (buffer for buffer, gaps in self._gaps.items() if gaps == [(0, buffer.nbytes)])
        return {*idle, *empty}

    def _trim(self) -> None:
        unused = self._unused_buffers()
        hoarded = sum(buffer.nbytes for buffer in unused) > self._caps.memory_bytes // 16
        if hoarded or len(unused) > _MOST_UNUSED_BUFFERS:
            self.with_room(self._free_unused)

    def _free_unused(self) -> None:
        self._driver.wait()
        self._free(self._unused_buffers())

    def _free(self, unused: Iterable[Buffer]) -> None:
        for buffer in unused:
            if extent := buffer.extent:
                if others := [x for x in self._idle.pop(extent) if x.buffer is not buffer]:
                    self._idle[extent] = others
            else:
                del self._gaps[buffer]
            self.reserved_bytes -= buffer.nbytes
            self._buffers.remove(buffer)
            self._driver.free(buffer)


def whole_words(nbytes: int) -> int:
    """Shaders address 32-bit words, and Vulkan cannot bind nothing."""
    return (nbytes + 3) & ~3 or 4
