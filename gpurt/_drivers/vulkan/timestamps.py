"""Readings of the device's clock, taken between commands."""

from itertools import accumulate, pairwise
from typing import Any

from gpurt._drivers.vulkan.api import ffi, lib, vk
from gpurt._drivers.vulkan.commands import CommandBuffer
from gpurt._drivers.vulkan.logical import LogicalDevice
from gpurt._drivers.vulkan.queue import Queue

_QUERIES_PER_POOL = 1024
_AS_64_BITS = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT


class Timestamps:
    def __init__(self, device: LogicalDevice, queue: Queue) -> None:
        self._device, self._queue = device, queue
        families = device.physical.queue_families()
        self._valid_bits = families[device.queue_family].timestampValidBits
        self._pools: list[Any] = []
        self._count = 0

    def write(self) -> None:
        if not self._valid_bits:
            return
        index, query = divmod(self._count, _QUERIES_PER_POOL)
        if index == len(self._pools):
            info = vk.VkQueryPoolCreateInfo(
                queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=_QUERIES_PER_POOL
            )
            self._pools.append(self._device.create(self, "QueryPool", info))
        place = self._pools[index], query, _QUERIES_PER_POOL
        self._count += 1
        self._queue.commands.append((CommandBuffer.timestamp, place, ()))

    def take(self) -> list[int]:
        self._queue.wait(self._queue.serial)
        count = self._count
        ticks: list[int] = []
        for pool, first in zip(self._pools, range(0, count, _QUERIES_PER_POOL), strict=False):
            part = ffi.new("uint64_t[]", min(count - first, _QUERIES_PER_POOL))
            result = lib.vkGetQueryPoolResults(
                self._device.handle, pool, 0, len(part), ffi.sizeof(part), part, 8, _AS_64_BITS
            )
            self._queue.check(result, "vkGetQueryPoolResults")
            ticks.extend(part)
        self._count = 0
        period = self._device.physical.properties.limits.timestampPeriod
        return nanoseconds(ticks, self._valid_bits, period)


def nanoseconds(ticks: list[int], valid_bits: int, period: float) -> list[int]:
    """From the first reading. The clock wraps around, on some devices within the hour."""
    steps = ((after - before) % (1 << valid_bits) for before, after in pairwise(ticks[:1] + ticks))
    return [round(elapsed * period) for elapsed in accumulate(steps)]
