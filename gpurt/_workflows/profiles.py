"""What a run's dispatches cost, as totals and as a trace in Chrome's format."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gpurt._api.hardware import Device
from gpurt._core.errors import UnsupportedError
from gpurt._core.files import write_atomically
from gpurt._runtime.profiling import Event


class Cost(NamedTuple):
    name: str
    nanoseconds: int
    dispatches: int


def require_timestamps(device: Device) -> None:
    context = device._context
    with context.lock:
        context.stream.timestamp()
        if context.stream.take_timestamps():
            return
    way_out = "another device" if device.driver == "vulkan" else "GPURT_DRIVER=vulkan"
    raise UnsupportedError(
        f"--profile needs GPU timestamps, which {device.name} does not give under the "
        f"{device.driver} driver. Use {way_out}."
    )


def costs(events: Sequence[Event], name_of: Callable[[Event], str]) -> list[Cost]:
    """The costliest first."""
    counts = Counter(map(name_of, events))
    times: Counter[str] = Counter()
    for event in events:
        times[name_of(event)] += event.duration_ns or 0
    return [Cost(name, time, counts[name]) for name, time in times.most_common()]


def write_trace(path: Path, events: Sequence[Event], device_name: str) -> None:
    """One track is enough, as dispatches run one at a time while they are profiled."""
    track = {"pid": 1, "tid": 1}
    names = {"process_name": device_name, "thread_name": "dispatches"}
    records = [{"ph": "M", "name": kind, "args": {"name": name}} for kind, name in names.items()]
    records += map(_slice, events)
    trace = {"displayTimeUnit": "ns", "traceEvents": [record | track for record in records]}
    write_atomically(path, json.dumps(trace).encode())


def _slice(event: Event) -> dict[str, Any]:
    # A nanosecond short, or rounding could make it overlap one that starts as it ends.
    duration_ns = max((event.duration_ns or 0) - 1, 0)
    return {
        "ph": "X",
        "name": event.kernel,
        "cat": "kernel",
        "ts": (event.start_ns or 0) / 1000,
        "dur": duration_ns / 1000,
        "args": {"node": event.origin, "workgroups": event.workgroups},
    }
