"""The results, as a Markdown table and as JSON."""

import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from tools.benchmark.bench import Bench, BenchmarkError
from tools.benchmark.measure import Measurement
from tools.benchmark.plan import Comparison, Job
from tools.benchmark.runner import Outcome

HEADINGS = ("Work", "gpurt", "Error", "Peer", "Its figure", "Its error", "Speed-up", "Target")


@dataclass(frozen=True)
class Report:
    plan: Sequence[Comparison]
    outcomes: Mapping[Job, Outcome]
    bench: Bench
    weights: str | None

    def markdown(self) -> str:
        rows = [HEADINGS, ("---",) * len(HEADINGS), *map(self._row, self.plan)]
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        failures = dict.fromkeys(
            f"- {job.contender}, {job.workload.title}: {outcome}"
            for job, outcome in self.outcomes.items()
            if isinstance(outcome, BenchmarkError)
        )
        return "\n\n".join(filter(None, (table, "\n".join(failures), self._conditions())))

    def as_json(self) -> dict[str, Any]:
        return {
            "device": asdict(self.bench.device),
            "host": _host(),
            "small": self.bench.small,
            "weights": self.weights,
            "comparisons": [
                {
                    "work": row.ours.workload.title,
                    "peer": row.peer,
                    "speed_up": self._speed_up(row),
                    "target": row.target,
                    "ours": self._job_as_json(row.ours),
                    "theirs": [self._job_as_json(job) for job in row.theirs],
                }
                for row in self.plan
            ],
        }

    def _job_as_json(self, job: Job) -> dict[str, Any]:
        outcome = self.outcomes[job]
        if isinstance(outcome, BenchmarkError):
            return {**asdict(job), "failure": str(outcome)}
        value, unit = job.workload.figure(outcome.seconds)
        return {**asdict(job), **asdict(outcome), "value": value, "unit": unit}

    def _fastest(self, jobs: Sequence[Job]) -> Job:
        return min(jobs, key=lambda job: getattr(self.outcomes[job], "seconds", np.inf))

    def _speed_up(self, row: Comparison) -> float | None:
        jobs = row.ours, self._fastest(row.theirs)
        ours, theirs = (self.outcomes[job] for job in jobs)
        if isinstance(ours, Measurement) and isinstance(theirs, Measurement):
            our_items, their_items = (getattr(job.workload, "items", 1) for job in jobs)
            return (theirs.seconds / their_items) / (ours.seconds / our_items)
        return None

    def _row(self, row: Comparison) -> tuple[str, ...]:
        theirs, speed_up = self._fastest(row.theirs), self._speed_up(row)
        had_a_choice = len(row.theirs) > 1 and isinstance(self.outcomes[theirs], Measurement)
        peer = f"{row.peer}, {theirs.workload.precision}" if had_a_choice else row.peer
        target = f"{row.target:g}x" if row.target else ""
        if row.target and speed_up:
            target += ", met" if speed_up >= row.target else ", **missed**"
        return (
            row.ours.workload.title,
            *self._figure_and_error(row.ours),
            peer,
            *self._figure_and_error(theirs),
            f"{_three_digits(speed_up)}x" if speed_up else "",
            target,
        )

    def _figure_and_error(self, job: Job) -> tuple[str, str]:
        outcome = self.outcomes[job]
        if isinstance(outcome, BenchmarkError):
            return "no result", ""
        value, unit = job.workload.figure(outcome.seconds)
        return f"{_three_digits(value)} {unit}", f"{outcome.error:.1e}" if outcome.error else "0"

    def _conditions(self) -> str:
        device = self.bench.device
        measured = [found for found in self.outcomes.values() if isinstance(found, Measurement)]
        versions = "; ".join(dict.fromkeys(found.version for found in measured))
        lines = [
            f"{device.name}, {device.driver_version}, `{device.driver}` driver; {_host()}.",
            versions and f"{versions}.",
            "Figures are medians, and errors are relative.",
            self.weights and f"ResNet-50 has {self.weights}; its reference is PyTorch in float32.",
            self.bench.small and "These are small sizes: they test the benchmark, not speed.",
        ]
        return "\n".join(filter(None, lines))


def _host() -> str:
    system = f"{platform.system()} {platform.machine()}"
    return f"{system}, {os.cpu_count()} cores, Python {platform.python_version()}"


def _three_digits(value: float) -> str:
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")
