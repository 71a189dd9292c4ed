"""Lists the dispatches that a device runs, with their times by its own clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from gpurt._core.capabilities import Triple
from gpurt._core.errors import ArgumentError
from gpurt._runtime.context import Context
from gpurt._runtime.stream import Log


class Event(NamedTuple):
    kernel: str  # The shader's variant.
    origin: str | None
    workgroups: Triple
    # From the start of the profile's first dispatch. Both are None without a clock on the device.
    start_ns: int | None = None
    duration_ns: int | None = None


@dataclass
class Profile:
    events: list[Event] = field(default_factory=list)  # Filled in as the profile ends.


@contextmanager
def profiling(context: Context) -> Iterator[Profile]:
    """Covers every thread's work on the device, and waits for it at the end.

    Dispatches run one at a time meanwhile, so that each has a duration of its own.
    """
    profile = Profile()
    log: Log = []
    with context.lock:
        if context.stream.log is not None:
            raise ArgumentError(f"{context} is being profiled already. End that profile first.")
        context.stream.take_timestamps()  # Those of a profile that was interrupted as it ended.
        context.stream.log = log
    try:
        yield profile
    finally:
        with context.lock:
            context.stream.log = None
            times = context.stream.take_timestamps()
        profile.events = [Event(launch.kernel, origin, launch.workgroups) for launch, origin in log]
        if len(times) == 2 * len(log):
            profile.events = [
                event._replace(start_ns=start, duration_ns=end - start)
                for event, start, end in zip(profile.events, times[::2], times[1::2], strict=True)
            ]
