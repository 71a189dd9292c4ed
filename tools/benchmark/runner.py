"""Runs a plan: every preparation at once, then every timing alone."""

import pkgutil
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

from tools.benchmark.bench import Bench, BenchmarkError
from tools.benchmark.measure import Measurement, contender, measure
from tools.benchmark.plan import Comparison, Job
from tools.benchmark.worker import Worker

Outcome = Measurement | BenchmarkError


def run(plan: Iterable[Comparison], bench: Bench, time_limit: float) -> dict[Job, Outcome]:
    jobs = dict.fromkeys(job for row in plan for job in (row.ours, *row.theirs))
    needs = dict.fromkeys(need for job in jobs for need in job.needs)
    queues: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        queues[job.contender].append(job)
    start = time.perf_counter()

    def announce(progress: str) -> None:
        print(f"[{time.perf_counter() - start:4.0f} s] {progress}", file=sys.stderr, flush=True)

    def prepare(need: str) -> None:
        with Worker(bench.log(need.partition(":")[2]), time_limit) as worker:
            worker.call(_prepare, need, bench)

    outcomes: dict[Job, Outcome] = {}
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(Worker(bench.log(name), time_limit)) for name in queues
        }
        announce("preparing")
        with ThreadPoolExecutor(len(needs) + len(workers)) as pool:
            ready = {need: pool.submit(prepare, need) for need in needs}
            ready |= {name: pool.submit(workers[name].call, _import, name) for name in workers}
        announce("timing")
        for name, queue in queues.items():
            with workers[name] as worker:  # Ending it frees the device's memory for the next.
                for job in queue:
                    outcomes[job] = _outcome(job, worker, ready, bench)
                    announce(f"{name}.{job.function}, {_summary(job, outcomes[job])}")
    return outcomes


def _prepare(need: str, bench: Bench) -> None:
    pkgutil.resolve_name(f"tools.benchmark.{need}")(bench)


def _import(name: str) -> None:
    contender(name)


def _outcome(job: Job, worker: Worker, ready: Mapping[str, Future[None]], bench: Bench) -> Outcome:
    try:
        ready[job.contender].result()
        for need in job.needs:
            if failure := ready[need].exception():
                return BenchmarkError(f"{need} failed: {failure}")
        return worker.call(measure, job, bench)
    except BenchmarkError as error:
        return error


def _summary(job: Job, outcome: Outcome) -> str:
    if isinstance(outcome, BenchmarkError):
        return f"{job.workload.title}: {outcome}"
    value, unit = job.workload.figure(outcome.seconds)
    return f"{job.workload.title}: {value:.4g} {unit}"
