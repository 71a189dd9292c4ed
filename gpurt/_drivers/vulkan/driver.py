"""The driver interface on plain Vulkan."""

from collections.abc import Mapping, Sequence

from gpurt._compiler.shader import Shader
from gpurt._core.capabilities import Adapter
from gpurt._core.spec import Extent
from gpurt._drivers.interface import Buffer, Bytes, Download, Driver, Launch, Region, Stage
from gpurt._drivers.vulkan.commands import (
    BEFORE_HOST_READ,
    BETWEEN_COMMANDS,
    BETWEEN_DISPATCHES,
    CommandBuffer,
)
from gpurt._drivers.vulkan.images import Texture
from gpurt._drivers.vulkan.logical import LogicalDevice
from gpurt._drivers.vulkan.memory import DEVICE_MEMORY, Allocation
from gpurt._drivers.vulkan.physical import physical_device
from gpurt._drivers.vulkan.pipelines import Pipeline, PipelineCache
from gpurt._drivers.vulkan.queue import Queue
from gpurt._drivers.vulkan.staging import download_ring, in_slices, upload_ring
from gpurt._drivers.vulkan.timestamps import Timestamps

_POLL_SECONDS = 0.01
_LARGEST_INLINE_UPLOAD = 4096
_LARGE_UPLOAD = 4 << 20


class VulkanDriver(Driver):
    def __init__(self, adapter: Adapter) -> None:
        self._device = LogicalDevice(physical_device(adapter.index))
        # Polling a CPU device would take a core from the work that is waited for.
        on_cpu = adapter.capabilities.kind == "cpu"
        self._queue = Queue(self._device, 0 if on_cpu else _POLL_SECONDS)
        self._uploads = upload_ring(self._device, self._queue, adapter.capabilities.memory_bytes)
        self._downloads = download_ring(self._device, self._queue)
        self._machine_code = PipelineCache(self._device)
        self._timestamps = Timestamps(self._device)

    def allocate(self, nbytes: int) -> Buffer:
        return Buffer(Allocation(self._device, nbytes, DEVICE_MEMORY), nbytes)

    def allocate_image(self, extent: Extent) -> Buffer:
        texture = Texture(self._device, extent)
        self._queue.commands().initialize(texture)
        return Buffer(texture, extent.nbytes, extent)

    def free(self, buffer: Buffer) -> None:
        buffer.handle.free()

    def create_pipeline(
        self, shader: Shader, constants: Mapping[int, int], *, robust: bool
    ) -> Pipeline:
        return Pipeline(self._device, self._machine_code, shader, constants, robust)

    def upload(self, data: Bytes, target: Region) -> None:
        if data.size <= _LARGEST_INLINE_UPLOAD:
            self._queue.commands().update(data.tobytes() + bytes(-data.size % 4), target)
            return
        most = self._uploads.nbytes // 2
        for start in range(0, data.size, most):
            piece = data[start : start + most]
            staged = self._uploads.take(piece.size)
            self._uploads.write(piece, staged)
            self.copy(staged, Region(target.buffer, target.offset + start, piece.size))
            if piece.size >= _LARGE_UPLOAD:  # The device copies it while the host goes on.
                self._queue.submit()

    def download(self, transfers: Sequence[Download]) -> None:
        for pieces, nbytes in in_slices(transfers, self._downloads.nbytes):
            ring, start, _ = self._downloads.take(nbytes)
            staged = [Region(ring, start + offset, data.size) for offset, _, data in pieces]
            for (_, source, _), target in zip(pieces, staged, strict=True):
                self.copy(source, target)
            self._queue.commands().barrier(BEFORE_HOST_READ)
            self.wait()
            for (_, _, data), source in zip(pieces, staged, strict=True):
                self._downloads.read(source, data)

    def copy(self, source: Region, target: Region) -> None:
        if source.buffer.extent:
            self._queue.commands().copy_image(source.buffer.handle, target.buffer.handle)
        else:
            self._queue.commands().copy(source, target)

    def dispatch(self, launch: Launch, regions: Sequence[Region]) -> None:
        self._queue.commands().dispatch(launch, regions)

    def barrier(self) -> None:
        self._queue.commands().barrier(BETWEEN_COMMANDS)

    def record(self, stages: Sequence[Stage]) -> CommandBuffer:
        commands = CommandBuffer(self._device, reusable=True)
        commands.begin()
        for index, stage in enumerate(stages):
            if index:
                commands.barrier(BETWEEN_DISPATCHES)
            for launch, regions in stage:
                commands.dispatch(launch, regions)
        commands.end()
        return commands

    def replay(self, recording: CommandBuffer) -> None:
        self._queue.append(recording)

    def timestamp(self) -> None:
        self._timestamps.write(self._queue.commands())

    def take_timestamps(self) -> list[int]:
        self.wait()
        return self._timestamps.take()

    def submit(self) -> None:
        self._queue.submit()

    def backlog(self) -> int:
        return self._queue.backlog()

    def wait(self) -> None:
        self._queue.wait(self._queue.serial)

    def close(self) -> None:
        self.wait()
        if self.saves_caches:
            self._machine_code.save()
        self._device.close()
