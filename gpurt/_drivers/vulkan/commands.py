"""Writes commands into a command buffer. This is the hot path, so structs are built once."""

from collections.abc import Callable, Sequence
from typing import Any

from gpurt._drivers.interface import Launch, Region
from gpurt._drivers.vulkan.api import NULL, check, ffi, lib, vk
from gpurt._drivers.vulkan.descriptors import DescriptorPool
from gpurt._drivers.vulkan.images import LAYOUT, Texture
from gpurt._drivers.vulkan.logical import LogicalDevice
from gpurt._drivers.vulkan.pipelines import Pipeline

_COMPUTE = vk.VK_PIPELINE_BIND_POINT_COMPUTE
_COMPUTE_STAGE = vk.VK_SHADER_STAGE_COMPUTE_BIT
_AFTER_EARLIER_WORK = vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT

_BEGIN_ONCE = vk.VkCommandBufferBeginInfo(flags=vk.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT)
_BEGIN_REUSABLE = vk.VkCommandBufferBeginInfo(flags=vk.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT)


class Barrier:
    """A global memory barrier, from the stages and writes before it to the accesses after it."""

    def __init__(self, before: int, after: int, writes: int, accesses: int) -> None:
        self._struct = vk.VkMemoryBarrier(srcAccessMask=writes, dstAccessMask=accesses)
        self.arguments = (before, after, 0, 1, ffi.addressof(self._struct), 0, NULL, 0, NULL)


_SHADER, _TRANSFER = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, vk.VK_PIPELINE_STAGE_TRANSFER_BIT
_SHADER_WRITE, _TRANSFER_WRITE = vk.VK_ACCESS_SHADER_WRITE_BIT, vk.VK_ACCESS_TRANSFER_WRITE_BIT
_SHADER_ACCESS = _SHADER_WRITE | vk.VK_ACCESS_SHADER_READ_BIT | vk.VK_ACCESS_UNIFORM_READ_BIT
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


# A method of `CommandBuffer`, and its two arguments: a detail, and the regions that it uses.
Command = tuple[Callable[["CommandBuffer", Any, Sequence[Region]], None], Any, Sequence[Region]]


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
        self.commands: Sequence[Command] = ()  # They keep their pipelines alive.
        self._copy = ffi.new("VkBufferCopy*")
        self._bound: Pipeline | None = None
        self._pushed = b""  # The constants that the bound pipeline has.
        self._descriptor_pools: list[DescriptorPool] = []

    def fill(self, commands: Sequence[Command]) -> None:
        """If this fails, the buffer is of no more use."""
        check(lib.vkResetCommandPool(self._device.handle, self._pool, 0), "vkResetCommandPool")
        self.commands, self._bound, self._descriptor_pools = commands, None, []
        info = _BEGIN_REUSABLE if self.reusable else _BEGIN_ONCE
        check(lib.vkBeginCommandBuffer(self.handle, ffi.addressof(info)), "vkBeginCommandBuffer")
        for write, detail, regions in commands:
            write(self, detail, regions)
        check(lib.vkEndCommandBuffer(self.handle), "vkEndCommandBuffer")

    def barrier(self, barrier: Barrier, _: Sequence[Region]) -> None:
        lib.vkCmdPipelineBarrier(self.handle, *barrier.arguments)

    def copy(self, _: None, regions: Sequence[Region]) -> None:
        (source, start, nbytes), (target, offset, _room) = regions
        if source.extent:
            images = source.handle.image, LAYOUT, target.handle.image, LAYOUT
            lib.vkCmdCopyImage(self.handle, *images, 1, ffi.addressof(source.handle.whole_copy))
            return
        self._copy[0] = start, offset, nbytes
        lib.vkCmdCopyBuffer(self.handle, source.handle.buffer, target.handle.buffer, 1, self._copy)

    def update(self, data: bytes, regions: Sequence[Region]) -> None:
        """The data, of whole words and at most 64 KiB, travels inside the command."""
        buffer, offset, _ = regions[0]
        lib.vkCmdUpdateBuffer(self.handle, buffer.handle.buffer, offset, len(data), data)

    def initialize(self, texture: Texture, _: Sequence[Region]) -> None:
        """Moves a new image to the layout that it keeps, before any later command."""
        barrier = vk.VkImageMemoryBarrier(
            dstAccessMask=_SHADER_ACCESS | _TRANSFER_ACCESS,
            newLayout=LAYOUT,
            image=texture.image,
            subresourceRange=texture.whole,
        )
        stages = vk.VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, _SHADER | _TRANSFER
        lib.vkCmdPipelineBarrier(
            self.handle, *stages, 0, 0, NULL, 0, NULL, 1, ffi.addressof(barrier)
        )

    def timestamp(self, query: tuple[Any, int, int], _: Sequence[Region]) -> None:
        """The first query of a pool resets them all."""
        pool, index, count = query
        if not index:
            lib.vkCmdResetQueryPool(self.handle, pool, 0, count)
        lib.vkCmdWriteTimestamp(self.handle, _AFTER_EARLIER_WORK, pool, index)

    def dispatch(self, launch: Launch, regions: Sequence[Region]) -> None:
        pipeline, push, (x, y, z), ranges, _, _ = launch
        handle = self.handle
        if pipeline is not self._bound:
            lib.vkCmdBindPipeline(handle, _COMPUTE, pipeline.handle)
            self._bound, self._pushed = pipeline, b""
        if push != self._pushed:
            lib.vkCmdPushConstants(handle, pipeline.layout, _COMPUTE_STAGE, 0, len(push), push)
            self._pushed = push
        descriptors = pipeline.descriptors
        records = descriptors.records(regions, ranges)
        if descriptors.are_pushed:
            self._device.push_descriptors(handle, pipeline.template, pipeline.layout, 0, records)
        elif regions:
            self._bind_new_set(pipeline, records)
        lib.vkCmdDispatch(handle, x, y, z)

    def _bind_new_set(self, pipeline: Pipeline, records: bytes) -> None:
        pools, count = self._descriptor_pools, pipeline.descriptors.count
        if not pools or not pools[-1].fits(count):
            pools.append(DescriptorPool(self._device, max(count, 8)))
        sets = pools[-1].allocate(pipeline.descriptors.set_layout)
        device = self._device.handle
        lib.vkUpdateDescriptorSetWithTemplate(device, sets[0], pipeline.template, records)
        lib.vkCmdBindDescriptorSets(self.handle, _COMPUTE, pipeline.layout, 0, 1, sets, 0, NULL)
