"""Gathers command buffers into batches, submits them, and recycles what finished ones used."""

from collections import deque
from time import perf_counter
from typing import Any

from gpurt._drivers.vulkan.api import check, ffi, lib, vk
from gpurt._drivers.vulkan.commands import CommandBuffer
from gpurt._drivers.vulkan.logical import LogicalDevice

_MOST_BATCHES_IN_FLIGHT = 16
_SLEEP_NANOSECONDS = 50_000_000  # Python handles Ctrl-C between sleeps.


class Queue:
    """Batches have serial numbers, from 1. `serial` is the open one's; `finished` the last done."""

    def __init__(self, device: LogicalDevice, poll_seconds: float) -> None:
        self._device = device
        self._poll_seconds = poll_seconds
        handle = ffi.new("VkQueue*")
        lib.vkGetDeviceQueue(device.handle, device.queue_family, 0, handle)
        self._handle = handle[0]
        self._submit_info = vk.VkSubmitInfo()
        self.finished = 0
        self._open: CommandBuffer | None = None
        self._batch: list[CommandBuffer] = []
        self._in_flight: deque[tuple[Any, list[CommandBuffer]]] = deque()
        self._spare_buffers: list[CommandBuffer] = []
        self._spare_fences: list[Any] = []

    @property
    def serial(self) -> int:
        return self.finished + len(self._in_flight) + 1

    def commands(self) -> CommandBuffer:
        """The command buffer that is being filled."""
        if self._open is None:
            spare = self._spare_buffers
            commands = spare.pop() if spare else CommandBuffer(self._device, reusable=False)
            commands.begin()
            self._open = commands
        return self._open

    def append(self, recorded: CommandBuffer) -> None:
        self._close_commands()
        self._batch.append(recorded)

    def submit(self) -> None:
        self._close_commands()
        if not self._batch:
            return
        if len(self._in_flight) >= _MOST_BATCHES_IN_FLIGHT:
            self.wait(self.finished + 1)
        fence = self._unsignalled_fence()
        handles = ffi.new("VkCommandBuffer[]", [commands.handle for commands in self._batch])
        info = self._submit_info
        info.commandBufferCount, info.pCommandBuffers = len(handles), handles
        check(lib.vkQueueSubmit(self._handle, 1, ffi.addressof(info), fence[0]), "vkQueueSubmit")
        self._in_flight.append((fence, self._batch))
        self._batch = []

    def wait(self, serial: int) -> None:
        """Returns when that batch and all before it are done. The open one is submitted first."""
        if serial >= self.serial:
            self.submit()
        while self._in_flight and self.finished < serial:
            self._wait_for(self._in_flight[0][0])
            self._retire_oldest()

    def backlog(self) -> int:
        while self._in_flight and self._is_signalled(self._in_flight[0][0]):
            self._retire_oldest()
        return len(self._in_flight)

    def _retire_oldest(self) -> None:
        fence, batch = self._in_flight.popleft()
        self.finished += 1
        self._spare_fences.append(fence)
        self._spare_buffers += [commands for commands in batch if not commands.reusable]

    def _is_signalled(self, fence: Any) -> bool:
        status = check(lib.vkGetFenceStatus(self._device.handle, fence[0]), "vkGetFenceStatus")
        return bool(status == vk.VK_SUCCESS)

    def _close_commands(self) -> None:
        if self._open is not None:
            commands, self._open = self._open, None
            commands.end()
            self._batch.append(commands)

    def _unsignalled_fence(self) -> Any:
        if not self._spare_fences:
            created = self._device.create(self, "Fence", vk.VkFenceCreateInfo())
            return ffi.new("VkFence[]", [created])
        fence = self._spare_fences.pop()
        check(lib.vkResetFences(self._device.handle, 1, fence), "vkResetFences")
        return fence

    def _wait_for(self, fence: Any) -> None:
        device = self._device.handle
        # Waking from a sleep takes longer than many batches do, so poll first.
        deadline = perf_counter() + self._poll_seconds
        while perf_counter() < deadline:
            if self._is_signalled(fence):
                return
        result = vk.VK_TIMEOUT
        while check(result, "vkWaitForFences") == vk.VK_TIMEOUT:
            result = lib.vkWaitForFences(device, 1, fence, 1, _SLEEP_NANOSECONDS)
