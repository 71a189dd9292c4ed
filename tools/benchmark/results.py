"""The results as plain data, which is what the JSON file holds and all else is made from."""

import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from tools.benchmark.bench import Bench, BenchmarkError
from tools.benchmark.measure import Measurement, Outcome
from tools.benchmark.plan import Comparison, Job

Results = dict[str, Any]
_WORST_KEPT = 40


def results_of(
    plan: Sequence[Comparison], outcomes: Mapping[Job, Outcome], bench: Bench
) -> Results:
    """A job that has no outcome yet is like one that failed, but is not listed as a failure."""
    measured = {job: found for job, found in outcomes.items() if isinstance(found, Measurement)}
    system = f"{platform.system()} {platform.machine()}"
    return {
        "device": asdict(bench.device),
        "host": f"{system}, {os.cpu_count()} cores, Python {platform.python_version()}",
        "versions": list(dict.fromkeys(found.version for found in measured.values())),
        "remarks": list(dict.fromkeys(x.remark for x in measured.values() if x.remark)),
        "small": bench.small,
        "tuning_seconds": any(job.function == "tuned" for job in measured) * bench.tuning_seconds,
        "comparisons": [_compared(row, measured) for row in plan],
        "failures": {
            str(job): str(x) for job, x in outcomes.items() if isinstance(x, BenchmarkError)
        },
        "measurements": {str(job): vars(found) for job, found in measured.items()},
    }


def _compared(row: Comparison, measured: Mapping[Job, Measurement]) -> dict[str, Any]:
    def cost(job: Job) -> float:
        """For as many items as gpurt's job has."""
        return measured[job].cost(row.parts) * row.ours.workload.items / job.workload.items

    def side(job: Job | None) -> dict[str, Any] | None:
        if job not in measured:
            return None
        # An image at a time is shown as the time of the whole batch.
        workload = (
            row.ours.workload if job.workload.items != row.ours.workload.items else job.workload
        )
        value, unit = workload.figure(cost(job))
        about = {"contender": job.contender, "job": str(job), "error": measured[job].error}
        return about | {"value": value, "unit": unit}

    best = min((job for job in row.theirs if job in measured), key=cost, default=None)
    ours, theirs = side(row.ours), side(best)
    found = {
        "table": row.table,
        "work": row.title,
        "peer": row.peer,
        "ours": ours,
        "theirs": theirs,
    }
    found |= {"speed_up": None, "target": row.target, "met": None}
    if theirs and len(row.theirs) > 1:
        theirs["precision"] = best.workload.precision
    if ours and theirs:
        found["speed_up"] = cost(best) / cost(row.ours)
        if len(measured[best].costs) > 1:
            found["worst"] = _worst(measured[row.ours], measured[best], row.parts)
    if row.target and found["speed_up"]:
        found["met"] = found["speed_up"] >= row.target
    elif row.target and ours and not row.theirs:
        found["met"] = ours["value"] <= row.target
    return found


def _worst(ours: Measurement, theirs: Measurement, parts: str) -> dict[str, float]:
    """The parts with the least speed-up."""
    speed_ups = {x: theirs.costs[x] / cost for x, cost in ours.costs.items() if x.endswith(parts)}
    return {name: speed_ups[name] for name in sorted(speed_ups, key=speed_ups.get)[:_WORST_KEPT]}
