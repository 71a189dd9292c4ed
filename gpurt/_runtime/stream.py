"""Queues commands with barriers where they are needed, and submits them in batches."""

from collections.abc import Iterable, Sequence
from typing import Any

from gpurt._core.origin import current_origin
from gpurt._drivers.interface import Bytes, Download, Driver, Launch, Region

# A batch is submitted after many small commands, or a few large ones. Each submission leaves a gap
# in the device's work, so a large command goes alone only if the device may soon have none.
_MOST_COMMANDS = 64
_LARGE_WORKGROUPS = 1024
_MOST_WORKGROUPS = 8 * _LARGE_WORKGROUPS
_ENOUGH_BACKLOG = 2
_MOST_BRIEF_DISPATCHES = 8

Log = list[tuple[Launch, str | None]]  # Dispatches, with their origins.


class Stream:
    """Takes regions as the pool gave them, which between two barriers are equal or apart."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._touched: set[Region] = set()  # Since the last barrier, as the next two.
        self._written: set[Region] = set()
        self._unlisted = False  # Whether a command may have touched anything.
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

    def copy(self, pairs: Iterable[tuple[Region, Region]]) -> None:
        """Sources and targets, which may be parts of regions, but no target meets another."""
        self._isolate()
        for source, target in pairs:
            self._driver.copy(source, target)
            self._weigh(0)

    def upload(self, data: Bytes, target: Region) -> None:
        self._order((target,), (target,))
        self._driver.upload(data, target)
        self._weigh(0)

    def download(self, transfers: Sequence[Download]) -> None:
        self._order([source for source, _ in transfers], ())
        self._driver.download(transfers)
        self._forget_finished_work()

    def replay(self, recording: Any, *, brief: bool = False) -> None:
        """One that is `brief` joins the open batch. Others start at once."""
        self._isolate()
        self._driver.replay(recording)
        if brief:
            self._weigh(0)
        else:
            self._submit()

    def wait(self) -> None:
        self._driver.wait()
        self._forget_finished_work()

    def _dispatch_alone(self, launch: Launch, regions: Sequence[Region]) -> None:
        self._isolate()
        self._driver.timestamp()
        self._driver.dispatch(launch, regions)
        self._driver.timestamp()
        self._weigh(0)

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

    def _weigh(self, workgroups: int) -> None:
        self._commands += 1
        self._workgroups += workgroups if workgroups < _LARGE_WORKGROUPS else _LARGE_WORKGROUPS
        if (
            self._commands >= _MOST_COMMANDS
            or self._workgroups >= _MOST_WORKGROUPS
            or (self._workgroups >= _LARGE_WORKGROUPS and self._driver.backlog() < _ENOUGH_BACKLOG)
        ):
            self._submit()

    def _submit(self) -> None:
        self._commands = self._workgroups = 0
        self._driver.submit()

    def _forget_finished_work(self) -> None:
        self._touched, self._written, self._unlisted = set(), set(), False
        self._commands = self._workgroups = 0


def is_brief(launches: Sequence[Launch]) -> bool:
    """Whether they are about as much work for the device as one submission is for the host."""
    workgroups = sum(x * y * z for x, y, z in (launch.workgroups for launch in launches))
    return len(launches) <= _MOST_BRIEF_DISPATCHES and workgroups < _LARGE_WORKGROUPS
