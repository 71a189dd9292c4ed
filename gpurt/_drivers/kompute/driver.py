"""The `Driver` interface on Kompute's manager, tensors and sequence.

Kompute puts no barrier between two dispatches. So operations gather until the next `barrier`, and
then run as one submission, which is waited for.
"""

import ctypes
import weakref
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpurt._compiler.shader import Shader
from gpurt._core.capabilities import Adapter
from gpurt._core.errors import DeviceError, OutOfMemoryError
from gpurt._core.spec import ceil_div
from gpurt._drivers.interface import Buffer, Bytes, Download, Driver, Launch, Region, Stage
from gpurt._drivers.kompute.algorithms import AlgorithmCache, AlgorithmKey
from gpurt._drivers.kompute.library import load_kompute, unusable_error
from gpurt._drivers.kompute.pipeline import Pipeline

MAX_ALGORITHMS = 1024
_SPARE_TENSORS = 8  # For the driver's own.
_LARGE_BYTES = 1 << 20  # From here on, it is worth asking what other programs have left.

Recording = list[list[Any]]  # Kompute's operations, by stage.


class KomputeDriver(Driver):
    def __init__(self, adapter: Adapter) -> None:
        """The adapter's capabilities are those that `kompute_capabilities` returned."""
        self._kp = load_kompute()
        self._caps = adapter.capabilities
        with _translated_errors(f"open {adapter.name}"):
            self._manager = self._kp.Manager(adapter.index)
            # One for good, as the manager never forgets a sequence that it has made. The validation
            # layers object that Kompute's command pool lacks the flag for recording again.
            self._sequence = self._manager.sequence()
            self._filler = self._manager.tensor_t(np.zeros(1, np.uint32))
        self._physical = _physical_device(adapter)
        allocations = self._physical.properties.limits.maxMemoryAllocationCount
        self._most_buffers = allocations // 2 - _SPARE_TENSORS  # Each has a staging copy.
        self._buffers: set[Buffer] = set()
        self._allocated_bytes = 0
        self._queued: list[Any] = []
        self._algorithms = AlgorithmCache(MAX_ALGORITHMS)
        self._dead_pipelines: deque[int] = deque()
        self._is_open = True
        self._loss: str | None = None
        # Only `close` may run Kompute's destructors: they hang in a forked child that exits.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        if not self._survives_round_trip():
            self.close()
            raise unusable_error("this build returns wrong values, as with pybind11 before 2.12")

    def allocate(self, nbytes: int) -> Buffer:
        words = max(1, ceil_div(nbytes, 4))
        self._check_room(4 * words)
        with _translated_errors(f"allocate {nbytes:,} bytes"):
            buffer = Buffer(self._manager.tensor_t(np.zeros(words, np.uint32)), 4 * words)
        self._buffers.add(buffer)
        self._allocated_bytes += buffer.nbytes
        return buffer

    def free(self, buffer: Buffer) -> None:
        self._buffers.remove(buffer)
        self._allocated_bytes -= buffer.nbytes
        self._algorithms.drop_users_of(buffer)
        buffer.handle.destroy()

    def create_pipeline(
        self, shader: Shader, constants: Mapping[int, int], *, robust: bool
    ) -> Pipeline:
        """`robust` has no effect: it needs a device feature."""
        pipeline = Pipeline(shader, constants, self._caps.max_bindings)
        # The collector may run in any thread at any time, so it only leaves a note.
        weakref.finalize(pipeline, self._dead_pipelines.append, pipeline.serial)
        return pipeline

    def upload(self, data: Bytes, target: Region) -> None:
        tensor = target.buffer.handle
        tensor.data().view(np.uint8)[: data.size] = data
        self._queued.append(self._kp.OpTensorSyncDevice([tensor]))

    def download(self, transfers: Sequence[Download]) -> None:
        tensors = {source.buffer: source.buffer.handle for source, _ in transfers}
        self.wait()
        self._queued.append(self._kp.OpTensorSyncLocal(list(tensors.values())))
        self.wait()
        for source, data in transfers:
            data[:] = source.buffer.handle.data().view(np.uint8)[: data.size]

    def copy(self, source: Region, target: Region) -> None:
        self._queued.append(self._kp.OpTensorCopy([source.buffer.handle, target.buffer.handle]))

    def dispatch(self, launch: Launch, regions: Sequence[Region]) -> None:
        self._queued += self._operations([(launch, regions)])

    def barrier(self) -> None:
        self.wait()

    def record(self, stages: Sequence[Stage]) -> Recording:
        return [self._operations(stage) for stage in stages]

    def replay(self, recording: Recording) -> None:
        for index, operations in enumerate(recording):
            if index:
                self.barrier()
            self._queued += operations

    def timestamp(self) -> None:
        """Kompute never resets the queries behind its timestamps, which leaves them undefined."""

    def take_timestamps(self) -> list[int]:
        return []

    def submit(self) -> None:
        self.wait()  # From Python, Kompute can only start a batch by waiting for it.

    def backlog(self) -> int:
        return 0

    def wait(self) -> None:
        if self._loss:
            self._queued.clear()
            raise DeviceError(self._loss)
        if self._queued:
            self._run_queued()
        while self._dead_pipelines:
            self._algorithms.drop_users_of(self._dead_pipelines.popleft())

    def shed(self) -> set[Buffer]:
        self.wait()
        return set()

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._queued.clear()
            self._manager.destroy()
            ctypes.pythonapi.Py_DecRef(ctypes.py_object(self))

    def _run_queued(self) -> None:
        try:
            for operation in self._queued:
                self._sequence.record(operation)
            # Just here, so that Ctrl-C neither loses the work before it runs nor repeats it after.
            self._queued = []
            self._sequence.eval()
        except (RuntimeError, MemoryError) as error:
            self._loss = f"Kompute could not run the queued work: {error}. Restart the process."
            raise DeviceError(self._loss) from None
        finally:
            self._sequence.clear()

    def _operations(self, stage: Stage) -> list[Any]:
        # Kompute would read a count of 0 as 1, or as the size of the first tensor.
        return [
            self._kp.OpAlgoDispatch(
                self._algorithm(launch, regions), launch.pipeline.push_words(launch.push)
            )
            for launch, regions in stage
            if all(launch.workgroups)
        ]

    def _algorithm(self, launch: Launch, regions: Sequence[Region]) -> Any:
        pipeline: Pipeline = launch.pipeline
        buffers = tuple(region.buffer for region in regions)
        key = AlgorithmKey(pipeline.serial, buffers, launch.workgroups)
        if (algorithm := self._algorithms.get(key)) is None:
            tensors = pipeline.arrange([buffer.handle for buffer in buffers], self._filler)
            push = pipeline.push_words(launch.push)
            with _translated_errors(f"build a pipeline for {pipeline.name}"):
                algorithm = self._manager.algorithm(
                    tensors, pipeline.spirv, launch.workgroups, pipeline.constants, push
                )
            self._algorithms.add(key, algorithm)
        return algorithm

    def _check_room(self, nbytes: int) -> None:
        """Kompute does not check whether an allocation failed, and then crashes."""
        caps = self._caps
        if nbytes > caps.max_allocation_bytes:
            limit = f"one buffer holds at most {caps.max_allocation_bytes:,}"
        elif self._allocated_bytes + nbytes > caps.memory_bytes:
            limit = f"{self._allocated_bytes:,} of {caps.memory_bytes:,} are in use"
        elif len(self._buffers) >= self._most_buffers:
            limit = f"the device holds at most {self._most_buffers:,} (maxMemoryAllocationCount)"
        elif nbytes >= _LARGE_BYTES and 2 * nbytes > (free := self._physical.free_bytes()):
            limit = f"that takes twice as many, and the device has {free:,} free"
        else:
            return
        raise OutOfMemoryError(f"Cannot allocate {nbytes:,} bytes: on the kompute driver, {limit}.")

    def _survives_round_trip(self) -> bool:
        sent = np.arange(16, dtype=np.uint32)
        tensor = self._manager.tensor_t(sent)
        self._queued.append(self._kp.OpTensorSyncDevice([tensor]))
        self.wait()
        tensor.data()[:] = 0
        self._queued.append(self._kp.OpTensorSyncLocal([tensor]))
        self.wait()
        return np.array_equal(tensor.data(), sent)


def _physical_device(adapter: Adapter) -> Any:
    from gpurt._drivers.vulkan.physical import physical_device  # It opens the loader.

    return physical_device(adapter.index)


@contextmanager
def _translated_errors(action: str) -> Iterator[None]:
    """Every Vulkan failure that Kompute notices arrives as a RuntimeError that names its code."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        is_memory = isinstance(error, MemoryError) or "ErrorOutOf" in str(error)
        kind = OutOfMemoryError if is_memory else DeviceError
        raise kind(f"Kompute could not {action}: {error}") from None
