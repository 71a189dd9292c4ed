"""How a pipeline's bindings are described to Vulkan."""

import struct
from collections.abc import Sequence
from typing import Any

from gpurt._compiler.shader import Binding, Sampler, Shader
from gpurt._drivers.interface import Region
from gpurt._drivers.vulkan.api import address, check, ffi, lib, vk
from gpurt._drivers.vulkan.images import LAYOUT, create_sampler
from gpurt._drivers.vulkan.logical import LogicalDevice

_KINDS = (
    "storage_buffer",
    "uniform_buffer",
    "storage_image",
    "sampled_image",
    "combined_image_sampler",
    "sampler",
)
_TYPES = {kind: getattr(vk, f"VK_DESCRIPTOR_TYPE_{kind.upper()}") for kind in _KINDS}
# A VkDescriptorBufferInfo is (buffer, offset, range), and a VkDescriptorImageInfo, as large, is
# (sampler, view, layout).
_RECORD = "3Q"
_SETS_PER_POOL = 64


class Descriptors:
    """The layout of a shader's one set, and the records that an update template reads for it."""

    def __init__(self, device: LogicalDevice, shader: Shader) -> None:
        operands = shader.reflection.operands
        alone = [binding for binding in shader.reflection.bindings if binding not in operands]
        self._bindings = (*operands, *alone)
        self.count = len(self._bindings)
        self.are_pushed = 0 < self.count <= device.max_pushed_descriptors
        self._records = struct.Struct(_RECORD * self.count)

        def sampler(binding: Binding, *, integer: bool) -> int:
            if not binding.samples:
                return 0
            chosen = dict(shader.samplers).get(binding.binding, Sampler())
            return address(create_sampler(device, self, chosen, integer=integer))

        self._images = [
            (3 * at, sampler(binding, integer=binding.scalar != "float32"))
            for at, binding in enumerate(operands)
            if binding.is_image
        ]
        integer = {b.scalar for b in operands if b.kind == "sampled_image"} == {"int32"}
        self._samplers = [field for b in alone for field in (sampler(b, integer=integer), 0, 0)]

        pushed = vk.VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR
        stage = vk.VK_SHADER_STAGE_COMPUTE_BIT
        info = vk.VkDescriptorSetLayoutCreateInfo(
            flags=pushed if self.are_pushed else 0,
            pBindings=[
                vk.VkDescriptorSetLayoutBinding(binding.binding, _TYPES[binding.kind], 1, stage)
                for binding in self._bindings
            ],
        )
        self.set_layout = device.create(self, "DescriptorSetLayout", info)

    def create_template(self, device: LogicalDevice, pipeline_layout: Any) -> Any:
        size = struct.calcsize(_RECORD)
        entries = [
            vk.VkDescriptorUpdateTemplateEntry(b.binding, 0, 1, _TYPES[b.kind], at * size, size)
            for at, b in enumerate(self._bindings)
        ]
        info = vk.VkDescriptorUpdateTemplateCreateInfo(
            pDescriptorUpdateEntries=entries,
            templateType=vk.VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_PUSH_DESCRIPTORS_KHR
            if self.are_pushed
            else vk.VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_DESCRIPTOR_SET,
            descriptorSetLayout=self.set_layout,
            pipelineBindPoint=vk.VK_PIPELINE_BIND_POINT_COMPUTE,
            pipelineLayout=pipeline_layout,
        )
        return device.create(self, "DescriptorUpdateTemplate", info)

    def records(self, regions: Sequence[Region], ranges: Sequence[int] | None) -> bytes:
        fields: list[int] = []
        for buffer, offset, nbytes in regions:
            fields += buffer.handle.id, offset, nbytes
        if ranges:
            fields[2::3] = ranges
        if self._images:
            for at, sampler in self._images:
                fields[at : at + 3] = sampler, fields[at], LAYOUT
        if self._samplers:
            fields += self._samplers
        return self._records.pack(*fields)


class DescriptorPool:
    """For devices that cannot push descriptors."""

    def __init__(self, device: LogicalDevice, bindings_per_set: int) -> None:
        self._device = device
        self._bindings_per_set = bindings_per_set
        self._sets_left = _SETS_PER_POOL
        count = bindings_per_set * _SETS_PER_POOL
        sizes = [vk.VkDescriptorPoolSize(kind, count) for kind in _TYPES.values()]
        info = vk.VkDescriptorPoolCreateInfo(maxSets=_SETS_PER_POOL, pPoolSizes=sizes)
        self._handle = device.create(self, "DescriptorPool", info)

    def fits(self, bindings: int) -> bool:
        return self._sets_left > 0 and bindings <= self._bindings_per_set

    def allocate(self, layout: Any) -> Any:
        info = vk.VkDescriptorSetAllocateInfo(descriptorPool=self._handle, pSetLayouts=[layout])
        sets = ffi.new("VkDescriptorSet[1]")
        result = lib.vkAllocateDescriptorSets(self._device.handle, ffi.addressof(info), sets)
        check(result, "vkAllocateDescriptorSets")
        self._sets_left -= 1
        return sets
