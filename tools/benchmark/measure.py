"""Times one job and checks its result, in the contender's own process."""

import importlib
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from tools.benchmark.bench import Bench, BenchmarkError
from tools.benchmark.plan import PEERS, Job

# A peer may sum in float16. Refusing its result for that would only flatter gpurt.
PEER_TOLERANCE_FACTOR = 10
SAMPLING_SECONDS = 0.5
# An idle GPU takes about 0.3 s of work to raise its clock again.
WARMING_SECONDS = 0.4


@dataclass(frozen=True)
class Trial:
    """`call` starts the work, `wait` returns once it is done, `fetch` reads a call's result."""

    call: Callable[[], Any]
    wait: Callable[[], object] = lambda: None
    fetch: Callable[[Any], np.ndarray] = np.asarray
    min_samples: int = 5


@dataclass(frozen=True)
class Measurement:
    seconds: float  # The median, for one call.
    samples: int
    first_call_seconds: float
    error: float
    version: str


def contender(name: str) -> ModuleType:
    return importlib.import_module(f"tools.benchmark.contenders.{name}")


def measure(job: Job, bench: Bench) -> Measurement:
    module, workload = contender(job.contender), job.workload
    trial: Trial = getattr(module, job.function)(workload, bench)
    first_call_seconds, result = _time(trial, calls=1)

    warm = time.perf_counter() + WARMING_SECONDS
    while trial.min_samples > 1 and time.perf_counter() < warm:
        _time(trial, workload.calls_per_wait)

    samples = []
    deadline = time.perf_counter() + SAMPLING_SECONDS
    while len(samples) < trial.min_samples or time.perf_counter() < deadline:
        seconds, result = _time(trial, workload.calls_per_wait)
        samples.append(seconds)

    # The last timed call is the one to check: a first call often takes another path.
    error = workload.error(trial.fetch(result), bench)
    allowed = workload.tolerance * (PEER_TOLERANCE_FACTOR if job.contender in PEERS else 1)
    if not error <= allowed:
        raise BenchmarkError(f"wrong result: relative error {error:.1e}, allowed {allowed:.0e}")
    median = statistics.median(samples)
    return Measurement(median, len(samples), first_call_seconds, error, module.version())


def _time(trial: Trial, calls: int) -> tuple[float, Any]:
    """The seconds per call, and the last call's result."""
    start = time.perf_counter()
    for _ in range(calls):
        result = trial.call()
    trial.wait()
    return (time.perf_counter() - start) / calls, result
