"""Measures one job and checks its result, in the contender's own process."""

import importlib
import statistics
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from tools.benchmark.bench import Bench, BenchmarkError
from tools.benchmark.plan import PEERS, Job
from tools.benchmark.trials import Costs, Trial
from tools.benchmark.workloads import Workload

# A peer may sum in float16. Refusing its result for that would only flatter gpurt.
PEER_TOLERANCE_FACTOR = 10

_rehearsed: dict[Job, Trial] = {}


@dataclass(frozen=True)
class Measurement:
    costs: Costs
    error: float
    samples: int
    remark: str | None
    version: str

    def cost(self, parts: str = "") -> float:
        """The geometric mean over the parts whose names end so."""
        return statistics.geometric_mean(
            x for name, x in self.costs.items() if name.endswith(parts)
        )


Outcome = Measurement | BenchmarkError


def load(contender: str) -> None:
    _contender(contender)


def rehearse(job: Job, bench: Bench) -> None:
    """Does what may overlap with other processes' work: reading models, and compiling."""
    if job.workload.group:
        trial = _set_up(job, bench)
        trial.rehearse()
        _rehearsed[job] = trial


def measure(job: Job, bench: Bench) -> Measurement:
    def check(workload: Workload, result: np.ndarray) -> float:
        error = workload.error(result, bench)
        allowed = workload.tolerance * (PEER_TOLERANCE_FACTOR if job.contender in PEERS else 1)
        if not error <= allowed:
            where = "" if workload == job.workload else f" for {workload.title}"
            raise BenchmarkError(
                f"wrong result{where}: relative error {error:.1e}, allowed {allowed:.0e}"
            )
        return error

    trial = _rehearsed.get(job) or _set_up(job, bench)
    return Measurement(*trial.read(job.workload, check), _contender(job.contender).version())


def _set_up(job: Job, bench: Bench) -> Trial:
    return getattr(_contender(job.contender), job.function)(job.workload, bench)


def _contender(name: str) -> ModuleType:
    return importlib.import_module(f"tools.benchmark.contenders.{name}")
