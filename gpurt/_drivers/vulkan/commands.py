"""A command buffer. This is the hot path: structs are built once, and calls are raw."""

from collections.abc import Sequence
from typing import Any

from gpurt._drivers.interface import Launch, Region
from gpurt._drivers.vulkan.api import NULL, check, ffi, lib, vk
from gpurt._drivers.vulkan.logical import LogicalDevice
from gpurt._drivers.vulkan.pipelines import Pipeline

_COMPUTE = vk.VK_PIPELINE_BIND_POINT_COMPUTE
_COMPUTE_STAGE = vk.VK_SHADER_STAGE_COMPUTE_BIT
_SETS_PER_POOL = 64

_BEGIN_ONCE = vk.VkCommandBufferBeginInfo(flags=vk.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT)
_BEGIN_REUSABLE = vk.VkCommandBufferBeginInfo(flags=vk.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT)


class Barrier:
    """A global memory barrier, from the stages and writes before it to the accesses after it."""

    def __init__(self, before: int, after: int, writes: int, accesses: int) -> None:
        self._struct = vk.VkMemoryBarrier(srcAccessMask=writes, dstAccessMask=accesses)
        self.arguments = (before, after, 0, 1, ffi.addressof(self._struct), 0, NULL, 0, NULL)


_SHADER, _TRANSFER = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, vk.VK_PIPELINE_STAGE_TRANSFER_BIT
_SHADER_WRITE, _TRANSFER_WRITE = vk.VK_ACCESS_SHADER_WRITE_BIT, vk.VK_ACCESS_TRANSFER_WRITE_BIT
_SHADER_ACCESS = _SHADER_WRITE | vk.VK_ACCESS_SHADER_READ_BIT
_TRANSFER_ACCESS = _TRANSFER_WRITE | vk.VK_ACCESS_TRANSFER_READ_BIT

BETWEEN_DISPATCHES = Barrier(_SHADER, _SHADER, _SHADER_WRITE, _SHADER_ACCESS)
BETWEEN_COMMANDS = Barrier(
    _SHADER | _TRANSFER,
    _SHADER | _TRANSFER,
    _SHADER_WRITE | _TRANSFER_WRITE,
    _SHADER_ACCESS | _TRANSFER_ACCESS,
)
BEFORE_HOST_READ = Barrier(
    _TRANSFER, vk.VK_PIPELINE_STAGE_HOST_BIT, _TRANSFER_WRITE, vk.VK_ACCESS_HOST_READ_BIT
)


class CommandBuffer:
    """Has a pool of its own, so that it can be reset or destroyed without regard to the others."""

    def __init__(self, device: LogicalDevice, *, reusable: bool) -> None:
        self._device = device
        self.reusable = reusable
        pool_info = vk.VkCommandPoolCreateInfo(queueFamilyIndex=device.queue_family)
        self._pool = device.create(self, "CommandPool", pool_info)
        info = vk.VkCommandBufferAllocateInfo(commandPool=self._pool, commandBufferCount=1)
        handle = ffi.new("VkCommandBuffer*")
        result = lib.vkAllocateCommandBuffers(device.handle, ffi.addressof(info), handle)
        check(result, "vkAllocateCommandBuffers")
        self.handle = handle[0]
        self._copy = ffi.new("VkBufferCopy*")
        self._bound: Pipeline | None = None
        self._pipelines: set[Pipeline] = set()  # Kept alive for as long as commands name them.
        self._descriptor_pools: list[_DescriptorPool] = []

    def begin(self) -> None:
        check(lib.vkResetCommandPool(self._device.handle, self._pool, 0), "vkResetCommandPool")
        self._bound = None
        self._pipelines.clear()
        self._descriptor_pools.clear()
        info = _BEGIN_REUSABLE if self.reusable else _BEGIN_ONCE
        check(lib.vkBeginCommandBuffer(self.handle, ffi.addressof(info)), "vkBeginCommandBuffer")

    def end(self) -> None:
        check(lib.vkEndCommandBuffer(self.handle), "vkEndCommandBuffer")

    def barrier(self, barrier: Barrier) -> None:
        lib.vkCmdPipelineBarrier(self.handle, *barrier.arguments)

    def copy(self, source: Region, target: Region) -> None:
        self._copy[0] = source.offset, target.offset, source.nbytes
        lib.vkCmdCopyBuffer(
            self.handle, source.buffer.handle.buffer, target.buffer.handle.buffer, 1, self._copy
        )

    def dispatch(self, launch: Launch, regions: Sequence[Region]) -> None:
        pipeline, push, workgroups, ranges = launch
        handle = self.handle
        if pipeline is not self._bound:
            self._pipelines.add(pipeline)
            lib.vkCmdBindPipeline(handle, _COMPUTE, pipeline.handle)
            self._bound = pipeline
        fields: list[int] = []
        for buffer, offset, nbytes in regions:
            fields += buffer.handle.buffer_id, offset, nbytes
        if ranges:
            fields[2::3] = ranges
        descriptors = pipeline.descriptors.pack(*fields)
        if pipeline.pushes_descriptors:
            self._device.push_descriptors(
                handle, pipeline.template, pipeline.layout, 0, descriptors
            )
        elif regions:
            self._bind_new_set(pipeline, descriptors, len(regions))
        if push:
            lib.vkCmdPushConstants(handle, pipeline.layout, _COMPUTE_STAGE, 0, len(push), push)
        lib.vkCmdDispatch(handle, *workgroups)

    def _bind_new_set(self, pipeline: Pipeline, descriptors: bytes, count: int) -> None:
        pools = self._descriptor_pools
        if not pools or not pools[-1].fits(count):
            pools.append(_DescriptorPool(self._device, max(count, 8)))
        sets = pools[-1].allocate(pipeline.set_layout)
        lib.vkUpdateDescriptorSetWithTemplate(
            self._device.handle, sets[0], pipeline.template, descriptors
        )
        lib.vkCmdBindDescriptorSets(self.handle, _COMPUTE, pipeline.layout, 0, 1, sets, 0, NULL)


class _DescriptorPool:
    """For devices that cannot push descriptors."""

    def __init__(self, device: LogicalDevice, bindings_per_set: int) -> None:
        self._device = device
        self._bindings_per_set = bindings_per_set
        self._sets_left = _SETS_PER_POOL
        size = vk.VkDescriptorPoolSize(
            vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, bindings_per_set * _SETS_PER_POOL
        )
        info = vk.VkDescriptorPoolCreateInfo(maxSets=_SETS_PER_POOL, pPoolSizes=[size])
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
