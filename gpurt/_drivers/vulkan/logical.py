"""An open VkDevice, which owns every object that is made on it."""

import os
import threading
import weakref
from collections.abc import Iterable
from typing import Any

from gpurt._drivers.vulkan.api import NULL, chain, check, ffi, lib, vk
from gpurt._drivers.vulkan.features import CORE_FEATURES, PLAIN_EXTENSIONS, PUSH_DESCRIPTORS
from gpurt._drivers.vulkan.physical import PhysicalDevice

_IRREGULAR = {
    "DeviceMemory": ("vkAllocateMemory", "vkFreeMemory"),
    "Pipeline": ("vkCreateComputePipelines", "vkDestroyPipeline"),
}


class LogicalDevice:
    def __init__(self, physical: PhysicalDevice) -> None:
        self.physical = physical
        self.queue_family = physical.compute_queue_family()
        self.handle = _open(physical, self.queue_family)
        # None where descriptors cannot be pushed, and sets must be allocated.
        self.push_descriptors: Any = None
        self.max_pushed_descriptors = 0
        if PUSH_DESCRIPTORS in physical.extensions:
            name = "vkCmdPushDescriptorSetWithTemplateKHR"
            address = lib.vkGetDeviceProcAddr(self.handle, name.encode())
            self.push_descriptors = ffi.cast(f"PFN_{name}", address)
            limits = physical.query("PushDescriptorPropertiesKHR")
            self.max_pushed_descriptors = limits.maxPushDescriptors
        # By a weak reference to their owner: each object's destructor, and where its handle is.
        self._owned: dict[weakref.ref[object], list[tuple[Any, Any]]] = {}
        self._destroying = threading.RLock()  # Garbage is collected on any thread.
        self._process = os.getpid()

    def create(self, owner: object, kind: str, info: Any, *before_info: Any) -> Any:
        """Makes a `Vk<kind>`, which lasts until `owner` is garbage or released."""
        call, destructor = _IRREGULAR.get(kind) or (f"vkCreate{kind}", f"vkDestroy{kind}")
        handle = ffi.new(f"Vk{kind}*")
        objects = self._owned.setdefault(weakref.ref(owner, self._destroy), [])
        # First, in case of Ctrl-C. To destroy a handle that is still null does nothing.
        objects.append(entry := (getattr(lib, destructor), handle))
        result = getattr(lib, call)(self.handle, *before_info, ffi.addressof(info), NULL, handle)
        if result < 0:
            objects.remove(entry)
        check(result, call)
        return handle[0]

    def release(self, owner: object) -> None:
        self._destroy(weakref.ref(owner))

    def object_count(self) -> int:
        return sum(map(len, list(self._owned.values())))

    def close(self) -> None:
        with self._destroying:
            for owner in reversed(list(self._owned)):
                self._destroy(owner)
            lib.vkDestroyDevice(self.handle, NULL)

    def _destroy(self, owner: weakref.ref[object]) -> None:
        if os.getpid() != self._process:  # A forked child must leave its parent's objects alone.
            return
        with self._destroying:
            objects = self._owned.get(owner)
            while objects:
                destructor, handle = objects[-1]
                del objects[-1]
                destructor(self.handle, handle[0], NULL)
            self._owned.pop(owner, None)


def _open(physical: PhysicalDevice, queue_family: int | None) -> Any:
    def supported(fields: Iterable[str]) -> dict[str, bool]:
        return {field: field in physical.features for field in fields}

    groups = physical.feature_groups
    extensions = [group.extension for group in groups if not physical.has_in_core(group)]
    extensions += [name for name in PLAIN_EXTENSIONS if name in physical.extensions]
    features = [getattr(vk, f"VkPhysicalDevice{g.struct}")(**supported(g.fields)) for g in groups]
    core = vk.VkPhysicalDeviceFeatures(**supported(CORE_FEATURES))
    queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=queue_family, pQueuePriorities=[1.0])
    info = vk.VkDeviceCreateInfo(
        pQueueCreateInfos=[queue], ppEnabledExtensionNames=extensions, pEnabledFeatures=core
    )
    chain(info, *features)
    handle = ffi.new("VkDevice*")
    check(lib.vkCreateDevice(physical.handle, ffi.addressof(info), NULL, handle), "vkCreateDevice")
    return handle[0]
