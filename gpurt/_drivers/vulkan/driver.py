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
    Command,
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
_BARRIER: Command = CommandBuffer.barrier, BETWEEN_COMMANDS, ()
_STAGE_BARRIER: Command = CommandBuffer.barrier, BETWEEN_DISPATCHES, ()


class VulkanDriver(Driver):
    def __init__(self, adapter: Adapter) -> None:
        self._device = device = LogicalDevice(physical_device(adapter.index))
        caps = adapter.capabilities
        try:
            # Polling a CPU device would take a core from the work that is waited for.
            self._queue = Queue(device, 0 if caps.kind == "cpu" else _POLL_SECONDS)
            self._uploads = upload_ring(device, self._queue, caps.memory_bytes)
            self._downloads = download_ring(device, self._queue)
            self._machine_code = PipelineCache(device)
            self._timestamps = Timestamps(device, self._queue)
        except BaseException:
            device.close()
            raise

    def allocate(self, nbytes: int) -> Buffer:
        return Buffer(Allocation(self._device, nbytes, DEVICE_MEMORY), nbytes)

    def allocate_image(self, extent: Extent) -> Buffer:
        image = Buffer(Texture(self._device, extent), extent.nbytes, extent)
        whole = Region(image, 0, image.nbytes)
        self._queue.commands.append((CommandBuffer.initialize, image.handle, (whole,)))
        return image

    def free(self, buffer: Buffer) -> None:
        buffer.handle.free()

    def create_pipeline(
        self, shader: Shader, constants: Mapping[int, int], *, robust: bool
    ) -> Pipeline:
        return Pipeline(self._device, self._machine_code, shader, constants, robust)

    def upload(self, data: Bytes, target: Region) -> None:
        if data.size <= _LARGEST_INLINE_UPLOAD:
            words = data.tobytes() + bytes(-data.size % 4)
            self._queue.commands.append((CommandBuffer.update, words, (target,)))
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
            self._queue.commands.append((CommandBuffer.barrier, BEFORE_HOST_READ, ()))
            self.wait()
            for (_, _, data), source in zip(pieces, staged, strict=True):
                self._downloads.read(source, data)

    def copy(self, source: Region, target: Region) -> None:
        self._queue.commands.append((CommandBuffer.copy, None, (source, target)))

    def dispatch(self, launch: Launch, regions: Sequence[Region]) -> None:
        self._queue.commands.append((CommandBuffer.dispatch, launch, regions))

    def barrier(self) -> None:
        self._queue.commands.append(_BARRIER)

    def record(self, stages: Sequence[Stage]) -> CommandBuffer:
        commands: list[Command] = []
        for stage in stages:
            if commands:
                commands.append(_STAGE_BARRIER)
            commands += [(CommandBuffer.dispatch, launch, regions) for launch, regions in stage]
        recording = CommandBuffer(self._device, reusable=True)
        recording.fill(commands)
        return recording

    def replay(self, recording: CommandBuffer) -> None:
        self._queue.append(recording)

    def timestamp(self) -> None:
        self._timestamps.write()

    def take_timestamps(self) -> list[int]:
        return self._timestamps.take()

    def submit(self) -> None:
        self._queue.submit()

    def backlog(self) -> int:
        return self._queue.backlog()

    def wait(self) -> None:
        self._queue.wait(self._queue.serial)

    def shed(self) -> set[Buffer]:
        return self._queue.shed()

    def close(self) -> None:
        self._queue.close()
        if self.saves_caches:
            self._machine_code.save()
        self._device.close()
