"""Queues commands with barriers where they are needed, and submits them in batches."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from gpurt._core.origin import current_origin
from gpurt._drivers.interface import Bytes, Download, Driver, Launch, Region, Stage
from gpurt._runtime.pool import Pool
from gpurt._runtime.submissions import into_parts, launches_in

# A batch is submitted after many small commands, or a few large ones. Each submission leaves a gap
# in the device's work, so a large command goes alone only if the device may soon have none.
_MOST_COMMANDS = 64
_LARGE_WORKGROUPS = 1024
_MOST_WORKGROUPS = 8 * _LARGE_WORKGROUPS
_ENOUGH_BACKLOG = 2
_ENOUGH_LOAD = 0.25  # One more command then leaves a batch near what a submission may hold.
_MOST_BRIEF_DISPATCHES = 8

Log = list[tuple[Launch, str | None]]  # Dispatches, with their origins.


class Recording(NamedTuple):
    parts: list[tuple[Any, float]]  # The driver's recordings, and their loads.
    is_brief: bool


class Stream:
    """Takes regions as the pool gave them, which between two barriers are equal or apart."""

    def __init__(self, driver: Driver, pool: Pool) -> None:
        self._driver, self._with_room = driver, pool.with_room
        self._touched: set[Region] = set()  # Since the last barrier, as the next two.
        self._written: set[Region] = set()
        self._unlisted = False  # Whether a command may have touched anything.
        self._commands = self._workgroups = 0  # Of the open batch, as the next.
        self._load = 0.0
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
        self._weigh(x * y * z, launch.load)

    def copy(self, pairs: Iterable[tuple[Region, Region]]) -> None:
        """Sources and targets, which may be parts of regions, but no target meets another."""
        self._isolate()
        for source, target in pairs:
            self._driver.copy(source, target)
            self._weigh()

    def upload(self, data: Bytes, target: Region) -> None:
        self._order((target,), (target,))
        self._with_room(self._driver.upload, data, target)
        self._weigh()

    def download(self, transfers: Sequence[Download]) -> None:
        self._order([source for source, _ in transfers], ())
        self._with_room(self._driver.download, transfers)
        self._forget_finished_work()

    def record(self, stages: Sequence[Stage]) -> Recording:
        """Prepares dispatches, with a barrier between stages, for any number of replays."""
        parts = [
            (self._with_room(self._driver.record, part), sum(x.load for x in launches_in(part)))
            for part in into_parts(stages)
        ]
        return Recording(parts, _is_brief(launches_in(stages)))

    def replay(self, recording: Recording, *, at_once: bool = True) -> None:
        """A brief one only joins the open batch, as does one that is not wanted `at_once`."""
        for part, load in recording.parts:
            self._isolate()
            self._driver.replay(part)
            if at_once and not recording.is_brief:
                self._submit()
            else:
                self._weigh(0, load)

    def timestamp(self) -> None:
        """Reads the device's clock once all earlier work is done, and before later work starts."""
        self._isolate()
        self._with_room(self._driver.timestamp)

    def take_timestamps(self) -> list[int]:
        """Waits, and gives up the readings, in nanoseconds from the first, if there is a clock."""
        self.wait()
        return self._with_room(self._driver.take_timestamps)

    def wait(self) -> None:
        self._with_room(self._driver.wait)
        self._forget_finished_work()

    def _dispatch_alone(self, launch: Launch, regions: Sequence[Region]) -> None:
        self.timestamp()
        self._driver.dispatch(launch, regions)
        self._with_room(self._driver.timestamp)
        self._weigh(0, launch.load)

    def _order(self, touches: Sequence[Region], writes: Sequence[Region]) -> None:
        touched, written = self._touched, self._written
        if self._unlisted or not (touched.isdisjoint(writes) and written.isdisjoint(touches)):
            self._driver.barrier()
            self._touched, self._written, self._unlisted = {*touches}, {*writes}, False
        else:
            touched.update(touches)
            written.update(writes)

    def _isolate(self) -> None:
        """Keeps a command whose accesses are not listed apart from those before and after it."""
        if self._unlisted or self._touched:
            self._driver.barrier()
        self._unlisted = True

    def _weigh(self, workgroups: int = 0, load: float = 0) -> None:
        self._commands += 1
        self._workgroups += workgroups if workgroups < _LARGE_WORKGROUPS else _LARGE_WORKGROUPS
        self._load += load
        if (
            self._commands >= _MOST_COMMANDS
            or self._workgroups >= _MOST_WORKGROUPS
            or self._load >= _ENOUGH_LOAD
            or (self._workgroups >= _LARGE_WORKGROUPS and self._may_run_dry())
        ):
            self._submit()

    def _may_run_dry(self) -> bool:
        return self._with_room(self._driver.backlog) < _ENOUGH_BACKLOG

    def _submit(self) -> None:
        self._with_room(self._driver.submit)
        self._commands, self._workgroups, self._load = 0, 0, 0

    def _forget_finished_work(self) -> None:
        self._touched, self._written, self._unlisted = set(), set(), False
        self._commands, self._workgroups, self._load = 0, 0, 0


def _is_brief(launches: Sequence[Launch]) -> bool:
    """Whether they are about as much work for the device as one submission is for the host."""
    workgroups = sum(x * y * z for x, y, z in (launch.workgroups for launch in launches))
    return len(launches) <= _MOST_BRIEF_DISPATCHES and workgroups < _LARGE_WORKGROUPS
