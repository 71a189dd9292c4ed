"""Runs a plan. Processes export, load and compile side by side; then each job is timed alone."""

import os
import pkgutil
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait

from tools.benchmark.bench import Bench, BenchmarkError
from tools.benchmark.measure import Measurement, Outcome, load, measure, rehearse
from tools.benchmark.plan import Comparison, Job, Need
from tools.benchmark.worker import Worker

_DEVICE_BYTES_PER_PROCESS = 2 << 30
_PROCESSES_PER_CORE = 3  # Most of them are waiting for an export.


def run(
    plan: Iterable[Comparison], bench: Bench, time_limit: float
) -> Iterator[tuple[Job, Outcome]]:
    jobs = dict.fromkeys(job for row in plan for job in (row.ours, *row.theirs))
    queues: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        queues[job.process].append(job)
    names, at_once, start = list(queues), _processes_at_once(bench), time.perf_counter()
    made: dict[Need, Future[None]] = {}

    def announce(progress: str) -> None:
        print(f"[{time.perf_counter() - start:4.0f} s] {progress}", file=sys.stderr, flush=True)

    def make(need: Need) -> None:
        with Worker(bench.log(str(need)), time_limit) as worker:
            worker.call(_make, need, bench)
        announce(f"made {need}")

    def get_ready(name: str, worker: Worker) -> dict[Job, BenchmarkError]:
        failures = {job: _rehearsal_failure(job, worker, made, bench) for job in queues[name]}
        announce(f"set up {name}")
        return {job: failure for job, failure in failures.items() if failure}

    for first in range(0, len(names), at_once):
        workers = {x: Worker(bench.log(x), time_limit) for x in names[first : first + at_once]}
        wave = [job for job in jobs if job.process in workers]
        needs = dict.fromkeys(need for job in wave for need in job.needs if need not in made)
        with ThreadPoolExecutor(len(needs) + len(workers)) as pool:
            try:
                made |= {need: pool.submit(make, need) for need in needs}
                failures: dict[Job, BenchmarkError] = {}
                for failed in pool.map(get_ready, workers, workers.values()):
                    failures |= failed
                wait(made.values())
                for job in wave:
                    outcome = failures.get(job) or _outcome(job, workers[job.process], bench)
                    announce(f"{job}: {_summary(job, outcome)}")
                    yield job, outcome
            finally:
                list(pool.map(Worker.close, workers.values()))


def _processes_at_once(bench: Bench) -> int:
    """Each keeps its models on the device until all have been timed."""
    fitting = bench.device.memory_bytes // _DEVICE_BYTES_PER_PROCESS
    return max(min(fitting, _PROCESSES_PER_CORE * (os.cpu_count() or 1)), 1)


def _make(need: Need, bench: Bench) -> None:
    pkgutil.resolve_name(f"tools.benchmark.{need.function}")(bench, *need.arguments)


def _rehearsal_failure(
    job: Job, worker: Worker, made: Mapping[Need, Future[None]], bench: Bench
) -> BenchmarkError | None:
    try:
        worker.call(load, job.contender)
        for need in job.needs:
            if failure := made[need].exception():
                return BenchmarkError(f"{need} failed: {failure}")
        worker.call(rehearse, job, bench)
    except BenchmarkError as error:
        return error
    return None


def _outcome(job: Job, worker: Worker, bench: Bench) -> Outcome:
    try:
        return worker.call(measure, job, bench)
    except BenchmarkError as error:
        return error


def _summary(job: Job, outcome: Outcome) -> str:
    if isinstance(outcome, Measurement):
        value, unit = job.workload.figure(outcome.cost())
        return f"{value:.4g} {unit}"
    return str(outcome)
