"""What one physical device reports about itself."""

from functools import cache
from typing import Any

from gpurt._drivers.vulkan.api import NULL, chain, ffi, lib, listed, text, vk
from gpurt._drivers.vulkan.features import CORE_FEATURES, FEATURE_GROUPS, FeatureGroup
from gpurt._drivers.vulkan.instance import NEWEST_VERSION, physical_handles


class PhysicalDevice:
    def __init__(self, handle: Any) -> None:
        self.handle = handle
        self.properties = ffi.new("VkPhysicalDeviceProperties*")
        lib.vkGetPhysicalDeviceProperties(handle, self.properties)
        self.memory = ffi.new("VkPhysicalDeviceMemoryProperties*")
        lib.vkGetPhysicalDeviceMemoryProperties(handle, self.memory)
        heaps = self.memory.memoryHeaps[0 : self.memory.memoryHeapCount]
        local = (at for at, x in enumerate(heaps) if x.flags & vk.VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
        self._heap = max(local, key=lambda at: heaps[at].size)
        self.memory_bytes: int = heaps[self._heap].size

        packed = self.properties.apiVersion
        self.version: tuple[int, int] = min((packed >> 22, packed >> 12 & 0x3FF), NEWEST_VERSION)
        offered = listed(
            lib.vkEnumerateDeviceExtensionProperties, "VkExtensionProperties", handle, NULL
        )
        self.extensions = frozenset(text(extension.extensionName) for extension in offered)
        self.feature_groups = [
            group
            for group in FEATURE_GROUPS
            if self.has_in_core(group) or group.extension in self.extensions
        ]
        # The fields, of all the feature structs that gpurt knows, that are true.
        self.features = self._query_features() if self.version >= (1, 1) else frozenset()

    def has_in_core(self, group: FeatureGroup) -> bool:
        return group.core_since is not None and self.version >= group.core_since

    def query(self, struct_name: str) -> Any:
        """One of the structs that extend VkPhysicalDeviceProperties2."""
        struct = getattr(vk, f"VkPhysicalDevice{struct_name}")()
        head = vk.VkPhysicalDeviceProperties2()
        lib.vkGetPhysicalDeviceProperties2(self.handle, chain(head, struct))
        return struct

    def has_exact_bounds_checks(self) -> tuple[bool, bool]:
        """For buffers and for images. They stay off, but single pipelines may still use them."""
        if "VK_EXT_robustness2" not in self.extensions:
            return False, False
        head, struct = vk.VkPhysicalDeviceFeatures2(), vk.VkPhysicalDeviceRobustness2FeaturesEXT()
        lib.vkGetPhysicalDeviceFeatures2(self.handle, chain(head, struct))
        return bool(struct.robustBufferAccess2), bool(struct.robustImageAccess2)

    def free_bytes(self) -> int:
        """What all programs leave of the device's memory, as far as the driver tells."""
        if "VK_EXT_memory_budget" not in self.extensions:
            return self.memory_bytes
        head = vk.VkPhysicalDeviceMemoryProperties2()
        about = vk.VkPhysicalDeviceMemoryBudgetPropertiesEXT()
        lib.vkGetPhysicalDeviceMemoryProperties2(self.handle, chain(head, about))
        return max(int(about.heapBudget[self._heap] - about.heapUsage[self._heap]), 0)

    def queue_families(self) -> Any:
        return listed(
            lib.vkGetPhysicalDeviceQueueFamilyProperties, "VkQueueFamilyProperties", self.handle
        )

    def compute_queue_family(self) -> int | None:
        families = self.queue_families()
        able = (i for i, f in enumerate(families) if f.queueFlags & vk.VK_QUEUE_COMPUTE_BIT)
        return next(able, None)

    def _query_features(self) -> frozenset[str]:
        head = vk.VkPhysicalDeviceFeatures2()
        structs = [getattr(vk, f"VkPhysicalDevice{g.struct}")() for g in self.feature_groups]
        lib.vkGetPhysicalDeviceFeatures2(self.handle, chain(head, *structs))
        found = {field for field in CORE_FEATURES if getattr(head.features, field)}
        for group, struct in zip(self.feature_groups, structs, strict=True):
            found.update(field for field in group.fields if getattr(struct, field))
        return frozenset(found)


@cache
def physical_device(index: int) -> PhysicalDevice:
    return PhysicalDevice(physical_handles()[index])
