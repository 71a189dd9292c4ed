"""The Vulkan C API. Importing this module opens the loader.

Structs come from the `vulkan` package's constructors, but functions are called raw, as its wrappers
are slow. A struct that is copied into another does not keep its pointers alive: hold the original.
"""

from collections.abc import Callable
from typing import Any

from gpurt._core.errors import DeviceError, OutOfMemoryError
from gpurt._drivers.loader import load_vulkan

vk = load_vulkan()
ffi = vk.ffi
lib = vk.lib
NULL = ffi.NULL

_OUT_OF_MEMORY = (
    vk.VK_ERROR_OUT_OF_HOST_MEMORY,
    vk.VK_ERROR_OUT_OF_DEVICE_MEMORY,
    vk.VK_ERROR_TOO_MANY_OBJECTS,
)


def check(result: int, call: str) -> int:
    """Raises for a failed call. Other results, such as VK_TIMEOUT, are returned."""
    if result >= 0:
        return result
    message = f"{call} failed with {ffi.string(ffi.cast('VkResult', result))}."
    if result in _OUT_OF_MEMORY:
        raise OutOfMemoryError(message)
    if result == vk.VK_ERROR_DEVICE_LOST:
        message += " A shader faulted or ran past the system's watchdog. Restart the process."
    raise DeviceError(message)


def listed(function: Callable[..., int | None], item: str, *arguments: Any, tag: int = 0) -> Any:
    """Runs Vulkan's count-then-fill protocol. `tag` is the items' sType, if they have one."""
    count = ffi.new("uint32_t*")
    check(function(*arguments, count, NULL) or 0, f"Listing {item}")
    items = ffi.new(f"{item}[]", [{"sType": tag}] * count[0] if tag else count[0])
    check(function(*arguments, count, items) or 0, f"Listing {item}")
    return items


def chain(head: Any, *structs: Any) -> Any:
    """Links structs behind `head`, and returns a pointer to it. The caller keeps them alive."""
    for struct in structs:
        struct.pNext, head.pNext = ffi.cast("void*", head.pNext), ffi.addressof(struct)
    return ffi.addressof(head)


def address(handle: Any) -> int:
    return int(ffi.cast("uint64_t", handle))


def text(characters: Any) -> str:
    return str(ffi.string(characters).decode(errors="replace"))
