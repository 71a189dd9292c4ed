"""Readings of the device's clock, taken between commands."""

from itertools import accumulate, pairwise
from typing import Any

from gpurt._drivers.vulkan.api import check, ffi, lib, vk
from gpurt._drivers.vulkan.commands import CommandBuffer
from gpurt._drivers.vulkan.logical import LogicalDevice

_QUERIES_PER_POOL = 1024
_AFTER_EARLIER_WORK = vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT
_AS_64_BITS = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT


class Timestamps:
    def __init__(self, device: LogicalDevice) -> None:
        self._device = device
        families = device.physical.queue_families()
        self._valid_bits = families[device.queue_family].timestampValidBits
        self._pools: list[Any] = []
        self._count = 0

    def write(self, commands: CommandBuffer) -> None:
        if not self._valid_bits:
            return
        index, query = divmod(self._count, _QUERIES_PER_POOL)
        if index == len(self._pools):
            info = vk.VkQueryPoolCreateInfo(
                queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=_QUERIES_PER_POOL
            )
            self._pools.append(self._device.create(self, "QueryPool", info))
        if not query:
            lib.vkCmdResetQueryPool(commands.handle, self._pools[index], 0, _QUERIES_PER_POOL)
        lib.vkCmdWriteTimestamp(commands.handle, _AFTER_EARLIER_WORK, self._pools[index], query)
        self._count += 1

    def take(self) -> list[int]:
        """The work that writes them is done."""
        count, self._count = self._count, 0
        ticks: list[int] = []
        for pool, first in zip(self._pools, range(0, count, _QUERIES_PER_POOL), strict=False):
            part = ffi.new("uint64_t[]", min(count - first, _QUERIES_PER_POOL))
            result = lib.vkGetQueryPoolResults(
                self._device.handle, pool, 0, len(part), ffi.sizeof(part), part, 8, _AS_64_BITS
            )
            check(result, "vkGetQueryPoolResults")
            ticks.extend(part)
        period = self._device.physical.properties.limits.timestampPeriod
        return nanoseconds(ticks, self._valid_bits, period)


def nanoseconds(ticks: list[int], valid_bits: int, period: float) -> list[int]:
    """From the first reading. The clock wraps around, on some devices within the hour."""
    steps = ((after - before) % (1 << valid_bits) for before, after in pairwise(ticks[:1] + ticks))
    return [round(elapsed * period) for elapsed in accumulate(steps)]
