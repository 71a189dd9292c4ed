"""The mapped rings that uploads and downloads pass through."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gpurt._core.errors import OutOfMemoryError
from gpurt._core.host_copy import copy_into
from gpurt._core.spec import round_up
from gpurt._drivers.interface import Buffer, Bytes, Download, Region
from gpurt._drivers.vulkan.api import check, ffi, lib, vk
from gpurt._drivers.vulkan.logical import LogicalDevice
from gpurt._drivers.vulkan.memory import (
    HOST_MEMORY,
    MAPPED_DEVICE_MEMORY,
    Allocation,
    maps_device_memory,
)
from gpurt._drivers.vulkan.queue import Queue

# Several threads copy each slice, and it takes a large one to repay waking them.
_UPLOAD_RING_BYTES = 64 << 20
_SMALLEST_RING_BYTES = 16 << 20
_LARGEST_SHARE = 64  # Of the device's memory, as a divisor.
_ATOM_BYTES = 256  # The largest nonCoherentAtomSize that Vulkan allows.


class Piece(NamedTuple):
    offset: int  # In its slice.
    source: Region
    data: Bytes


def in_slices(transfers: Sequence[Download], most: int) -> Iterator[tuple[list[Piece], int]]:
    """Cuts large downloads and gathers small ones: the pieces of each slice, and its size."""
    pieces: list[Piece] = []
    filled = 0
    for (buffer, offset, _), data in transfers:
        for start in range(0, data.size, most):
            part = data[start : start + most]
            if filled + part.size > most:
                yield pieces, filled
                pieces, filled = [], 0
            pieces.append(Piece(filled, Region(buffer, offset + start, part.size), part))
            filled += round_up(part.size, _ATOM_BYTES)
    if pieces:
        yield pieces, filled


class StagingRing:
    def __init__(
        self, device: LogicalDevice, queue: Queue, nbytes: int, memory: tuple[int, ...]
    ) -> None:
        self.nbytes = nbytes
        self._device = device
        self._queue = queue
        self._allocation = Allocation(device, nbytes, memory)
        self._buffer = Buffer(self._allocation, nbytes)
        mapped = ffi.new("void**")
        result = lib.vkMapMemory(device.handle, self._allocation.memory, 0, nbytes, 0, mapped)
        check(result, "vkMapMemory")
        self._bytes = np.frombuffer(ffi.buffer(mapped[0], nbytes), np.uint8)
        self._head = 0  # Counts on past the ring's end; the position is the remainder.
        self._lent: deque[tuple[int, int]] = deque()  # Each slice's start, and its batch's serial.

    def take(self, nbytes: int) -> Region:
        """A slice for the open batch to use, waiting for earlier batches if the ring is full."""
        while self._lent and self._lent[0][1] <= self._queue.finished:
            self._lent.popleft()
        size, ring = round_up(nbytes, _ATOM_BYTES), self.nbytes
        # An idle ring restarts, to stay in the CPU's cache.
        start = self._head if self._lent else 0
        if start % ring + size > ring:
            start = round_up(start, ring)
        while self._lent and start + size - self._lent[0][0] > ring:
            self._queue.wait(self._lent[0][1])
            self._lent.popleft()
        self._lent.append((start, self._queue.serial))
        self._head = start + size
        return Region(self._buffer, start % ring, nbytes)

    def write(self, data: Bytes, region: Region) -> None:
        copy_into(self._bytes[region.offset : region.offset + region.nbytes], data)
        self._synchronize("vkFlushMappedMemoryRanges", region)

    def read(self, region: Region, data: Bytes) -> None:
        self._synchronize("vkInvalidateMappedMemoryRanges", region)
        copy_into(data, self._bytes[region.offset : region.offset + region.nbytes])

    def _synchronize(self, call: str, region: Region) -> None:
        if not self._allocation.coherent:
            span = vk.VkMappedMemoryRange(
                memory=self._allocation.memory,
                offset=region.offset,
                size=round_up(region.nbytes, _ATOM_BYTES),
            )
            check(getattr(lib, call)(self._device.handle, 1, ffi.addressof(span)), call)


def upload_ring(device: LogicalDevice, queue: Queue, memory_bytes: int) -> StagingRing:
    """In the device's memory if it can be: the data then crosses the bus as it is written."""
    is_large = memory_bytes >= _LARGEST_SHARE * _UPLOAD_RING_BYTES
    nbytes = _UPLOAD_RING_BYTES if is_large else _SMALLEST_RING_BYTES
    if maps_device_memory(device.physical.memory):
        with suppress(OutOfMemoryError):
            return StagingRing(device, queue, nbytes, MAPPED_DEVICE_MEMORY)
    return StagingRing(device, queue, nbytes, HOST_MEMORY)


def download_ring(device: LogicalDevice, queue: Queue) -> StagingRing:
    return StagingRing(device, queue, _SMALLEST_RING_BYTES, HOST_MEMORY)
