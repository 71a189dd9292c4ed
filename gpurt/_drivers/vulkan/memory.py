"""Buffers, each with a device allocation of its own. The runtime divides them further."""

from typing import Any

from gpurt._core.errors import OutOfMemoryError
from gpurt._drivers.vulkan.api import address, check, ffi, lib, vk
from gpurt._drivers.vulkan.logical import LogicalDevice

_LOCAL = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
_VISIBLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT
_COHERENT = vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_CACHED = vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
# Memory properties, best first. Uncached memory is very slow for the host to read.
DEVICE_MEMORY = (_LOCAL, 0)
HOST_MEMORY = (_VISIBLE | _CACHED | _COHERENT, _VISIBLE | _CACHED, _VISIBLE)
MAPPED_DEVICE_MEMORY = (_LOCAL | _VISIBLE,)
_SMALL_WINDOW_BYTES = 256 << 20  # All that the host sees of some cards, for every process to share.

_USAGE = (
    vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
)


class Allocation:
    def __init__(self, device: LogicalDevice, nbytes: int, preferences: tuple[int, ...]) -> None:
        self._device = device
        self.buffer = device.create(
            self, "Buffer", vk.VkBufferCreateInfo(size=nbytes, usage=_USAGE)
        )
        self.id = address(self.buffer)
        self.memory, flags = allocate_memory(device, self, "Buffer", self.buffer, preferences)
        self.coherent = bool(flags & _COHERENT)

    def free(self) -> None:
        self._device.release(self)


def maps_device_memory(memory: Any) -> bool:
    """Whether the host can write to plenty of the device's own memory."""
    try:
        index, _ = _memory_type(memory, -1, MAPPED_DEVICE_MEMORY)
    except OutOfMemoryError:
        return False
    return bool(memory.memoryHeaps[memory.memoryTypes[index].heapIndex].size > _SMALL_WINDOW_BYTES)


def allocate_memory(
    device: LogicalDevice, owner: object, kind: str, handle: Any, preferences: tuple[int, ...]
) -> tuple[Any, int]:
    """Binds new memory to a "Buffer" or an "Image", and returns it with its properties."""
    needs = ffi.new("VkMemoryRequirements*")
    getattr(lib, f"vkGet{kind}MemoryRequirements")(device.handle, handle, needs)
    index, flags = _memory_type(device.physical.memory, needs.memoryTypeBits, preferences)
    info = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=index)
    memory, bind = device.create(owner, "DeviceMemory", info), f"vkBind{kind}Memory"
    check(getattr(lib, bind)(device.handle, handle, memory, 0), bind)
    return memory, flags


def _memory_type(memory: Any, allowed: int, preferences: tuple[int, ...]) -> tuple[int, int]:
    for wanted in preferences:
        for index in range(memory.memoryTypeCount):
            flags = memory.memoryTypes[index].propertyFlags
            if allowed >> index & 1 and flags & wanted == wanted:
                return index, flags
    raise OutOfMemoryError("The device has no type of memory that can hold it.")
