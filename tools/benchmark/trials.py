"""The ways to take a figure. A contender returns one of them, set up for a workload."""

import statistics
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tools.benchmark.workloads import Workload

SAMPLING_SECONDS = 0.3
# An idle GPU takes about 0.3 s of work to raise its clock again.
WARMING_SECONDS = 0.3
_LEAST_SAMPLES = 3

Costs = dict[str, float]  # Seconds for one call, or bytes, by the name of a part of the work.
Check = Callable[[Workload, np.ndarray], float]  # Gives the error, or raises if it is too large.


class Reading(NamedTuple):
    costs: Costs
    error: float
    samples: int
    remark: str | None = None


@dataclass(frozen=True)
class Timing:
    """`call` starts the work, `wait` returns once it is done, `fetch` reads a call's result.

    `rehearsal` stands in for a first call that must not run while others use the device.
    """

    call: Callable[[], Any]
    wait: Callable[[], object] = lambda: None
    fetch: Callable[[Any], np.ndarray] = np.asarray
    rehearsal: Callable[[], object] | None = None
    remark: str | None = None  # What a reader of the figure should know.

    def rehearse(self) -> None:
        (self.rehearsal or self.call)()
        self.wait()

    def read(self, workload: Workload, check: Check) -> Reading:
        self.sample(calls=1, seconds=0, least=1)
        self.sample(workload.calls_per_wait, WARMING_SECONDS, least=0)
        samples, result = self.sample(workload.calls_per_wait, SAMPLING_SECONDS)
        # The last timed call is the one to check: a first call often takes another path.
        error = check(workload, self.fetch(result))
        return Reading({"": statistics.median(samples)}, error, len(samples), self.remark)

    def sample(
        self, calls: int, seconds: float, least: int = _LEAST_SAMPLES
    ) -> tuple[list[float], Any]:
        """Each sample's seconds per call, and the last call's result."""
        samples, result, deadline = [], None, time.perf_counter() + seconds
        while len(samples) < least or time.perf_counter() < deadline:
            start = time.perf_counter()
            for _ in range(calls):
                result = self.call()
            self.wait()
            samples.append((time.perf_counter() - start) / calls)
        return samples, result


@dataclass(frozen=True)
class Sweep:
    """Many short timings, back to back. Each call does its work `launches` times."""

    timings: Mapping[Workload, Timing]
    launches: int

    def rehearse(self) -> None:
        for timing in self.timings.values():
            timing.rehearse()

    def read(self, workload: Workload, check: Check) -> Reading:
        costs, results = {}, {}
        next(reversed(self.timings.values())).sample(workload.calls_per_wait, WARMING_SECONDS)
        for part, timing in self.timings.items():
            samples, results[part] = timing.sample(workload.calls_per_wait, seconds=0)
            costs[part.title] = statistics.median(samples) / self.launches
        with ThreadPoolExecutor() as pool:
            errors = pool.map(lambda x: check(x, self.timings[x].fetch(results[x])), results)
            return Reading(costs, max(errors), _LEAST_SAMPLES)


@dataclass(frozen=True)
class Gauge:
    """`take` does the work, and gives its costs and its result."""

    take: Callable[[], tuple[Costs, np.ndarray]]
    samples: int = 1

    def rehearse(self) -> None: ...

    def read(self, workload: Workload, check: Check) -> Reading:
        taken, results = zip(*(self.take() for _ in range(self.samples)), strict=True)
        costs = {part: statistics.median(each[part] for each in taken) for part in taken[0]}
        return Reading(costs, max(check(workload, result) for result in results), self.samples)


@dataclass(frozen=True)
class Deferred:
    """A timing whose very setting up needs the device to itself."""

    set_up: Callable[[], Timing]

    def rehearse(self) -> None: ...

    def read(self, workload: Workload, check: Check) -> Reading:
        return self.set_up().read(workload, check)


Trial = Timing | Sweep | Gauge | Deferred
