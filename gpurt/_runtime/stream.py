"""Queues commands with barriers where they are needed, and submits them in batches."""

from collections.abc import Sequence
from typing import Any

from gpurt._drivers.interface import Bytes, Driver, Launch, Region
from gpurt._runtime.hazards import Hazards

# A batch is submitted at this weight: after many small commands, or at once for a large one.
_BATCH_WEIGHT = 1024
_COMMAND_WEIGHT = 16  # A dispatch also weighs one for each workgroup.


class Stream:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._hazards = Hazards()
        self._weight = 0

    def dispatch(self, launch: Launch, regions: Sequence[Region], writes: Sequence[int]) -> None:
        """`writes` indexes the regions that the shader may write."""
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

    def download(self, source: Region, data: Bytes) -> None:
        self._order((source,), ())
        self._driver.download(source, data)
        self._weight = 0

    def replay(self, recording: Any) -> None:
        self._driver.barrier()
        self._hazards.assume_anything()
        self._driver.replay(recording)
        self._weigh(_BATCH_WEIGHT)

    def wait(self) -> None:
        self._driver.wait()
        self._weight = 0

    def _order(self, reads: Sequence[Region], writes: Sequence[Region]) -> None:
        if self._hazards.needs_barrier(reads, writes):
            self._driver.barrier()

    def _weigh(self, workgroups: int) -> None:
        self._weight += _COMMAND_WEIGHT + workgroups
        if self._weight >= _BATCH_WEIGHT:
            self._weight = 0
            self._driver.submit()
