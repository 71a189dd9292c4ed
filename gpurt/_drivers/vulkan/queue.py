"""Gathers commands into batches, submits them, and recycles what finished ones used.

A batch is a plain list until it is submitted, so neither a failure nor Ctrl-C can lose any of it.
Python takes Ctrl-C only at a call or the turn of a loop: changes that belong together have
neither between them.
"""

from collections import deque
from contextlib import suppress
from time import perf_counter
from typing import Any

from gpurt._core.errors import DeviceError, Error
from gpurt._drivers.interface import Buffer
from gpurt._drivers.vulkan.api import NULL, check, ffi, lib, vk
from gpurt._drivers.vulkan.commands import Command, CommandBuffer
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
        self.commands: list[Command] = []  # The end of the open batch.
        self._earlier: list[list[Command] | CommandBuffer] = []  # The rest of it.
        self._in_flight: deque[tuple[Any, list[CommandBuffer]]] = deque()
        self._spare_buffers: list[CommandBuffer] = []
        self._spare_fences: list[Any] = []
        self._loss: str | None = None

    @property
    def serial(self) -> int:
        return self.finished + len(self._in_flight) + 1

    def append(self, recorded: CommandBuffer) -> None:
        self._earlier += self.commands, recorded
        self.commands = []

    def submit(self) -> None:
        if self._loss:  # A lost device may report success, with results that are garbage.
            self._earlier, self.commands = [], []
            raise DeviceError(self._loss)
        if not (self.commands or self._earlier):
            return
        if len(self._in_flight) >= _MOST_BATCHES_IN_FLIGHT:
            self._wait_until(self.finished + 1)
        parts = [*self._earlier, self.commands]
        batch = [self._filled(part) if isinstance(part, list) else part for part in parts if part]
        fence = self._unsignalled_fence()
        handles = ffi.new("VkCommandBuffer[]", [commands.handle for commands in batch])
        info = self._submit_info
        info.commandBufferCount, info.pCommandBuffers = len(handles), handles
        submit, pointer = lib.vkQueueSubmit, ffi.addressof(info)
        self._earlier, self.commands = [], []
        self._in_flight += ((fence, batch),)
        if (result := submit(self._handle, 1, pointer, fence[0])) < 0:
            del self._in_flight[-1]
            self._earlier = parts
            self._spare_fences.append(fence)
            self.check(result, "vkQueueSubmit")

    def wait(self, serial: int) -> None:
        """Returns when that batch and all before it are done. The open one is submitted first."""
        if self._loss or serial >= self.serial:
            self.submit()
        self._wait_until(serial)

    def backlog(self) -> int:
        while self._in_flight and self._is_signalled(self._in_flight[0][0]):
            self._retire_oldest()
        return len(self._in_flight)

    def shed(self) -> set[Buffer]:
        """As the driver's."""
        self.wait(self.serial - 1)
        self._spare_buffers.clear()
        parts = *self._earlier, self.commands
        lists = (part if isinstance(part, list) else part.commands for part in parts)
        return {x.buffer for commands in lists for _, _, regions in commands for x in regions}

    def close(self) -> None:
        """What was not submitted is dropped, as nothing can read its results."""
        with suppress(Error):
            self.wait(self.serial - 1)
        if self._in_flight:  # On a lost device too, this wait is sure to end.
            lib.vkDeviceWaitIdle(self._device.handle)

    def check(self, result: int, call: str) -> int:
        """For calls that can find the device lost, which it then is for good."""
        try:
            return check(result, call)
        except DeviceError as error:
            self._loss = str(error)
            raise

    def _filled(self, commands: list[Command]) -> CommandBuffer:
        spare = self._spare_buffers
        buffer = spare.pop() if spare else CommandBuffer(self._device, reusable=False)
        buffer.fill(commands)
        return buffer

    def _wait_until(self, serial: int) -> None:
        while self._in_flight and self.finished < serial:
            self._wait_for(self._in_flight[0][0])
            self._retire_oldest()

    def _retire_oldest(self) -> None:
        fence, batch = self._in_flight[0]
        del self._in_flight[0]
        self.finished += 1
        self._spare_fences.append(fence)
        self._spare_buffers += [commands for commands in batch if not commands.reusable]

    def _is_signalled(self, fence: Any) -> bool:
        status = self.check(lib.vkGetFenceStatus(self._device.handle, fence[0]), "vkGetFenceStatus")
        return bool(status == vk.VK_SUCCESS)

    def _unsignalled_fence(self) -> Any:
        if not self._spare_fences:
            created = self._device.create(self, "Fence", vk.VkFenceCreateInfo())
            return ffi.new("VkFence[]", [created])
        check(lib.vkResetFences(self._device.handle, 1, self._spare_fences[-1]), "vkResetFences")
        return self._spare_fences.pop()

    def _wait_for(self, fence: Any) -> None:
        # Waking from a sleep takes longer than many batches do, so poll first.
        deadline = perf_counter() + self._poll_seconds
        while perf_counter() < deadline:
            if self._is_signalled(fence):
                return
        while True:
            result = lib.vkWaitForFences(self._device.handle, 1, fence, 1, _SLEEP_NANOSECONDS)
            if self.check(result, "vkWaitForFences") != vk.VK_TIMEOUT:
                return
            # A lost device may let short waits time out for ever, but it refuses a submission.
            self.check(lib.vkQueueSubmit(self._handle, 0, NULL, NULL), "vkQueueSubmit")
