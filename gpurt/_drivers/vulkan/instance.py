"""The process's one Vulkan instance, and the physical devices that it sees."""

from functools import cache
from typing import Any

from gpurt._drivers.loader import no_driver_error
from gpurt._drivers.vulkan.api import NULL, check, ffi, lib, listed, text, vk

NEWEST_VERSION = (1, 3)
_PORTABILITY = "VK_KHR_portability_enumeration"  # MoltenVK is hidden without it.


@cache
def instance() -> Any:
    offered = listed(lib.vkEnumerateInstanceExtensionProperties, "VkExtensionProperties", NULL)
    portable = any(text(extension.extensionName) == _PORTABILITY for extension in offered)
    application = vk.VkApplicationInfo(
        pEngineName="gpurt", apiVersion=vk.VK_MAKE_VERSION(*NEWEST_VERSION, 0)
    )
    info = vk.VkInstanceCreateInfo(
        flags=vk.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR if portable else 0,
        pApplicationInfo=application,
        ppEnabledExtensionNames=[_PORTABILITY] if portable else [],
    )
    handle = ffi.new("VkInstance*")
    result = lib.vkCreateInstance(ffi.addressof(info), NULL, handle)
    if result == vk.VK_ERROR_INCOMPATIBLE_DRIVER:
        raise no_driver_error()
    check(result, "vkCreateInstance")
    return handle[0]


def instance_function(name: str) -> Any:
    return ffi.cast(f"PFN_{name}", lib.vkGetInstanceProcAddr(instance(), name.encode()))


@cache
def physical_handles() -> tuple[Any, ...]:
    count, call = ffi.new("uint32_t*"), "vkEnumeratePhysicalDevices"
    # The loader reports a failure, not zero devices, when no installed driver finds its hardware.
    result = lib.vkEnumeratePhysicalDevices(instance(), count, NULL)
    if result == vk.VK_ERROR_INITIALIZATION_FAILED or not (check(result, call) or count[0]):
        raise no_driver_error()
    return tuple(listed(lib.vkEnumeratePhysicalDevices, "VkPhysicalDevice", instance()))
