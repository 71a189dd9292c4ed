"""An open VkDevice, which owns every object that is made on it."""

import os
import threading
import weakref
from collections.abc import Iterable
from typing import Any

from gpurt._drivers.vulkan.api import NULL, chain, create, ffi, lib, vk
from gpurt._drivers.vulkan.features import CORE_FEATURES, PLAIN_EXTENSIONS, PUSH_DESCRIPTORS
from gpurt._drivers.vulkan.physical import PhysicalDevice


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
        self._alive: dict[Any, Any] = {}  # Each handle's destructor, oldest first.
        self._destroying = threading.RLock()  # Garbage is collected on any thread.
        self._process = os.getpid()

    def create(self, owner: object, kind: str, info: Any) -> Any:
        """Calls `vkCreate<kind>`. The object lasts as long as `owner`, or until `destroy`."""
        return self.adopt(owner, f"vkDestroy{kind}", create(kind, self.handle, info))

    def adopt(self, owner: object, destructor: str, handle: Any) -> Any:
        # Drivers may give equal objects one handle, so the cdata's identity is the key.
        self._alive[id(handle)] = handle, getattr(lib, destructor)
        weakref.finalize(owner, self.destroy, handle).atexit = False
        return handle

    def destroy(self, handle: Any) -> None:
        if os.getpid() != self._process:  # A forked child must leave its parent's objects alone.
            return
        with self._destroying:
            if entry := self._alive.pop(id(handle), None):
                entry[1](self.handle, handle, NULL)

    def close(self) -> None:
        with self._destroying:
            for handle, _ in reversed(list(self._alive.values())):
                self.destroy(handle)
            lib.vkDestroyDevice(self.handle, NULL)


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
    return create("Device", physical.handle, info)
