"""Queues commands with barriers where they are needed, and submits them in batches."""

from collections.abc import Sequence
from typing import Any

from gpurt._core.origin import current_origin
from gpurt._drivers.interface import Bytes, Download, Driver, Launch, Region
from gpurt._runtime.hazards import Hazards

# A batch is submitted after many small commands, or a few large ones. Each submission leaves a gap
# in the device's work, so a large command goes alone only if the device may soon have none.
_MOST_COMMANDS = 64
_LARGE_WORKGROUPS = 1024
_MOST_WORKGROUPS = 8 * _LARGE_WORKGROUPS
_ENOUGH_BACKLOG = 2

Log = list[tuple[Launch, str | None]]  # Dispatches, with their origins.


class Stream:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._hazards = Hazards()
        self._commands = self._workgroups = 0  # Of the open batch.
        self.log: Log | None = None  # While it is set, each dispatch is noted and timed.

    def dispatch(self, launch: Launch, regions: Sequence[Region], writes: Sequence[int]) -> None:
        """`writes` indexes the regions that the shader may write."""
        if self.log is not None:
            self._dispatch_alone(launch, regions)
            self.log.append((launch, current_origin()))
            return
        self._order(regions, [regions[index] for index in writes])
        self._driver.dispatch(launch, regions)
        x, y, z = launch.workgroups
        self._weigh(x * y * z)

    def copy(self, source: Region, target: Region) -> None:
        self._order((source,), (target,))
        self._driver.copy(source, target)
        self._weigh(0)

    def upload(self, data: Bytes, target: Region) -> None:
        self._order((), (target,))
        self._driver.upload(data, target)
        self._weigh(0)

    def download(self, transfers: Sequence[Download]) -> None:
        self._order([source for source, _ in transfers], ())
        self._driver.download(transfers)
        self._begin_batch()

    def replay(self, recording: Any) -> None:
        self._driver.barrier()
        self._hazards.assume_anything()
        self._driver.replay(recording)
        self._submit()

    def wait(self) -> None:
        self._driver.wait()
        self._begin_batch()

    def _dispatch_alone(self, launch: Launch, regions: Sequence[Region]) -> None:
        self._driver.barrier()
        self._hazards.assume_anything()
        self._driver.timestamp()
        self._driver.dispatch(launch, regions)
        self._driver.timestamp()
        self._weigh(0)

    def _order(self, reads: Sequence[Region], writes: Sequence[Region]) -> None:
        if self._hazards.needs_barrier(reads, writes):
            self._driver.barrier()

    def _weigh(self, workgroups: int) -> None:
        self._commands += 1
        self._workgroups += min(workgroups, _LARGE_WORKGROUPS)
        if (
            self._commands >= _MOST_COMMANDS
            or self._workgroups >= _MOST_WORKGROUPS
            or (self._workgroups >= _LARGE_WORKGROUPS and self._driver.backlog() < _ENOUGH_BACKLOG)
        ):
            self._submit()

    def _submit(self) -> None:
        self._begin_batch()
        self._driver.submit()

    def _begin_batch(self) -> None:
        self._commands = self._workgroups = 0
