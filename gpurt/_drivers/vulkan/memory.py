"""Buffers, each with a device allocation of its own. The runtime divides them further."""

from typing import Any

from gpurt._core.errors import OutOfMemoryError
from gpurt._drivers.vulkan.api import NULL, check, ffi, lib, vk
from gpurt._drivers.vulkan.logical import LogicalDevice

_LOCAL = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
_VISIBLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT
_COHERENT = vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_CACHED = vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
# Memory properties, best first. Uncached memory is very slow for the host to read.
DEVICE_MEMORY = (_LOCAL, 0)
HOST_MEMORY = (_VISIBLE | _CACHED | _COHERENT, _VISIBLE | _CACHED, _VISIBLE)

_USAGE = (
    vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
)


class Allocation:
    def __init__(self, device: LogicalDevice, nbytes: int, preferences: tuple[int, ...]) -> None:
        self._device = device
        self.buffer = device.create(
            self, "Buffer", vk.VkBufferCreateInfo(size=nbytes, usage=_USAGE)
        )
        self.buffer_id = int(ffi.cast("uint64_t", self.buffer))
        needs = ffi.new("VkMemoryRequirements*")
        lib.vkGetBufferMemoryRequirements(device.handle, self.buffer, needs)
        index, flags = _memory_type(device.physical.memory, needs.memoryTypeBits, preferences)
        self.coherent = bool(flags & _COHERENT)

        info = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=index)
        memory = ffi.new("VkDeviceMemory*")
        result = lib.vkAllocateMemory(device.handle, ffi.addressof(info), NULL, memory)
        check(result, "vkAllocateMemory")
        self.memory = device.adopt(self, "vkFreeMemory", memory[0])
        result = lib.vkBindBufferMemory(device.handle, self.buffer, self.memory, 0)
        check(result, "vkBindBufferMemory")

    def free(self) -> None:
        self._device.destroy(self.buffer)
        self._device.destroy(self.memory)


def _memory_type(memory: Any, allowed: int, preferences: tuple[int, ...]) -> tuple[int, int]:
    for wanted in preferences:
        for index in range(memory.memoryTypeCount):
            flags = memory.memoryTypes[index].propertyFlags
            if allowed >> index & 1 and flags & wanted == wanted:
                return index, flags
    raise OutOfMemoryError("The device has no type of memory that can hold a buffer.")
