"""Makes any device the least that Vulkan 1.1 allows, as the `vulkan` driver sees it.

It is opened with no feature, so the validation layers object to the use of one. They know only the
real limits, so those that gpurt does not check as it makes a pipeline are checked here.
"""
# ruff: noqa: N802 - Methods are named for the Vulkan functions that they wrap.

import numpy as np

from gpurt._drivers.vulkan.api import ffi, listed, text, vk
from tests.interception import intercept

VERSION = vk.VK_MAKE_VERSION(1, 1, 0)
LIMITS = {
    "maxComputeSharedMemorySize": 16384,
    "maxComputeWorkGroupCount": [65535] * 3,
    "maxComputeWorkGroupInvocations": 128,
    "maxComputeWorkGroupSize": [128, 128, 64],
    "maxImageDimension2D": 4096,
    "maxPerStageDescriptorSampledImages": 16,
    "maxPerStageDescriptorSamplers": 16,
    "maxPerStageDescriptorStorageBuffers": 4,
    "maxPerStageDescriptorStorageImages": 4,
    "maxPerStageDescriptorUniformBuffers": 12,
    "maxPushConstantsSize": 128,
    "maxStorageBufferRange": 2**27,
    "maxUniformBufferRange": 16384,
    "minStorageBufferOffsetAlignment": 256,
    "minUniformBufferOffsetAlignment": 256,
    "nonCoherentAtomSize": 256,
}
_RANGES = {
    vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER: LIMITS["maxStorageBufferRange"],
    vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER: LIMITS["maxUniformBufferRange"],
}
_UNAVOIDABLE = "VK_KHR_portability_subset"  # Where it is offered, it must be enabled.
_VISIBLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT
_COHERENT = vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_CACHED = vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
_STALE = 0xFF  # As a float, a NaN.


def clamp(monkeypatch):
    """Call it before the instance is made."""
    for fake in (_Reports(), _Checks(), _SeparateMemory()):
        intercept(
            monkeypatch, {name: getattr(fake, name) for name in dir(fake) if name[:2] == "vk"}
        )


def _chained(head):
    link = ffi.cast("VkBaseOutStructure*", head)
    while link := link.pNext:
        yield link


class _Reports:
    def vkCreateInstance(self, call, info, *rest):
        ffi.cast("VkApplicationInfo*", info.pApplicationInfo).apiVersion = VERSION
        return call(info, *rest)

    def vkEnumerateDeviceExtensionProperties(self, call, device, layer, count, items):
        offered = listed(call, "VkExtensionProperties", device, layer)
        kept = [each for each in offered if text(each.extensionName) == _UNAVOIDABLE]
        count[0] = len(kept)
        if items:
            items[0 : len(kept)] = kept
        return vk.VK_SUCCESS

    def vkGetPhysicalDeviceFeatures2(self, call, device, features):
        """They come as false, and stay so."""

    def vkGetPhysicalDeviceProperties(self, call, device, properties):
        call(device, properties)
        properties.apiVersion = min(properties.apiVersion, VERSION)
        for name, value in LIMITS.items():
            setattr(properties.limits, name, value)

    def vkGetPhysicalDeviceProperties2(self, call, device, head):
        call(device, head)
        for link in _chained(head):
            if link.sType == vk.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES:
                subgroups = ffi.cast("VkPhysicalDeviceSubgroupProperties*", link)
                subgroups.supportedOperations = vk.VK_SUBGROUP_FEATURE_BASIC_BIT
            elif link.sType == vk.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES:
                memory = ffi.cast("VkPhysicalDeviceMaintenance3Properties*", link)
                memory.maxMemoryAllocationSize = 2**30

    def vkGetPhysicalDeviceFormatProperties(self, call, device, texel_format, properties):
        call(device, texel_format, properties)
        if texel_format == vk.VK_FORMAT_R32G32B32A32_SFLOAT:
            linear = vk.VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT
            properties.optimalTilingFeatures &= ~linear


class _Checks:
    def __init__(self):
        self._buffer_entries = {}  # Each template's: the place of a record, and its largest range.

    def vkCmdDispatch(self, call, commands, *counts):
        assert max(counts) <= LIMITS["maxComputeWorkGroupCount"][0], f"{counts} workgroups"
        call(commands, *counts)

    def vkCreateImage(self, call, device, info, *rest):
        size = info.extent.width, info.extent.height
        assert max(size) <= LIMITS["maxImageDimension2D"], f"an image of {size} texels"
        return call(device, info, *rest)

    def vkCreateDescriptorUpdateTemplate(self, call, device, info, allocator, template):
        result = call(device, info, allocator, template)
        self._buffer_entries[template[0]] = [
            (entry.offset, _RANGES[entry.descriptorType])
            for entry in info.pDescriptorUpdateEntries[0 : info.descriptorUpdateEntryCount]
            if entry.descriptorType in _RANGES
        ]
        return result

    def vkUpdateDescriptorSetWithTemplate(self, call, device, descriptors, template, records):
        for place, most in self._buffer_entries[template]:
            _, offset, nbytes = np.frombuffer(records, np.uint64, 3, place).tolist()
            assert offset % LIMITS["minStorageBufferOffsetAlignment"] == 0, f"a binding at {offset}"
            assert nbytes <= most, f"a binding of {nbytes} bytes"
        call(device, descriptors, template, records)


class _SeparateMemory:
    """The host sees none of the real memory types, but one more, which is not coherent.

    It stands for a real type, whose mapping is hidden behind a copy, as if behind a cache that
    only flushing and invalidating ever bring up to date.
    """

    def __init__(self):
        self._host_types = {}  # By physical and by logical device: the added type, and the real.
        self._mappings = {}  # By allocation: the real bytes, and those that the host is given.

    def vkGetPhysicalDeviceMemoryProperties(self, call, device, memory):
        call(device, memory)
        added = memory.memoryTypeCount
        flags = [each.propertyFlags for each in memory.memoryTypes[0:added]]
        real = max(range(added), key=lambda at: (flags[at] & _COHERENT, flags[at] & _CACHED))
        self._host_types[device] = added, real
        for each in memory.memoryTypes[0:added]:
            each.propertyFlags &= ~(_VISIBLE | _COHERENT | _CACHED)
        memory.memoryTypes[added] = _VISIBLE | _CACHED, memory.memoryTypes[real].heapIndex
        memory.memoryTypeCount += 1

    def vkCreateDevice(self, call, physical, info, allocator, device):
        result = call(physical, info, allocator, device)
        self._host_types[device[0]] = self._host_types[physical]
        return result

    def vkGetBufferMemoryRequirements(self, call, device, buffer, needs):
        call(device, buffer, needs)
        added, real = self._host_types[device]
        needs.memoryTypeBits |= (needs.memoryTypeBits >> real & 1) << added

    def vkAllocateMemory(self, call, device, info, *rest):
        added, real = self._host_types[device]
        if info.memoryTypeIndex == added:
            info.memoryTypeIndex = real
        return call(device, info, *rest)

    def vkMapMemory(self, call, device, memory, offset, nbytes, flags, pointer):
        assert offset == 0
        result = call(device, memory, offset, nbytes, flags, pointer)
        if result == vk.VK_SUCCESS:
            real = np.frombuffer(ffi.buffer(pointer[0], nbytes), np.uint8)
            cached = np.full(nbytes, _STALE, np.uint8)
            self._mappings[memory] = real, cached
            pointer[0] = ffi.from_buffer(cached)
        return result

    def vkFreeMemory(self, call, device, memory, allocator):
        self._mappings.pop(memory, None)
        call(device, memory, allocator)

    def vkFlushMappedMemoryRanges(self, call, device, count, spans):
        for real, cached in map(self._atoms, spans[0:count]):
            real[:] = cached
        return call(device, count, spans)

    def vkInvalidateMappedMemoryRanges(self, call, device, count, spans):
        for real, cached in map(self._atoms, spans[0:count]):
            cached[:] = real
        return call(device, count, spans)

    def _atoms(self, span):
        real, cached = self._mappings[span.memory]
        atom, end = LIMITS["nonCoherentAtomSize"], span.offset + span.size
        assert span.offset % atom == 0, f"a range from byte {span.offset}"
        assert end == real.size or (end % atom == 0 and end < real.size), f"a range to byte {end}"
        return real[span.offset : end], cached[span.offset : end]
