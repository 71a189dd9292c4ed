"""gpurt in a new process each time, with empty caches or with warm ones."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gpurt
from tools.benchmark.bench import PROJECT, Bench, BenchmarkError, caches_in
from tools.benchmark.first_result import CLOCKS
from tools.benchmark.networks import FirstResult
from tools.benchmark.trials import Costs, Gauge
from tools.benchmark.workloads import Build

_WARM_SAMPLES = 3


def version() -> str:
    return f"gpurt {gpurt.__version__}"


def run_module(module: str, *arguments: object, **variables: str) -> str:
    """Gives its standard output."""
    command, environment = (
        [sys.executable, "-m", module, *map(str, arguments)],
        os.environ | variables,
    )
    done = subprocess.run(command, cwd=PROJECT, env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise BenchmarkError(f"{module} {arguments[0]} ended with status {done.returncode}")
    return done.stdout


def first_result(workload: FirstResult, bench: Bench) -> Gauge:
    """The caches that a cold start leaves are those of the warm starts."""
    folder, model = bench.scratch / "start", bench.file(workload.network, "float16.onnx")
    images, result = folder / "images.npy", folder / "result.npz"
    # An installed package has its bytecode, whatever this environment allows.
    bytecode = {"PYTHONPYCACHEPREFIX": str(folder / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}

    def take(caches: Path = folder / "timed") -> tuple[Costs, np.ndarray]:
        variables = caches_in(caches) | bytecode
        np.save(images, workload.images(bench))
        run_module("tools.benchmark.first_result", model, images, result, **variables)
        with np.load(result) as saved:
            return dict(zip(CLOCKS, saved["seconds"].tolist(), strict=True)), saved["logits"]

    if not result.exists():
        take(folder / "rehearsed")
    if workload.warm and not (folder / "timed").exists():
        take()
    return Gauge(take, _WARM_SAMPLES if workload.warm else 1)


def first_build(bench: Bench) -> None:
    """One build to rebuild on, whose output every later build has to repeat."""
    np.save(bench.reference_spirv, _build(bench.scratch / "built")[1])


def build(workload: Build, bench: Bench) -> Gauge:
    if workload.cold:
        return Gauge(lambda: _build(Path(tempfile.mkdtemp(dir=bench.scratch))))
    return Gauge(lambda: _build(bench.scratch / "built"), _WARM_SAMPLES)


def _build(folder: Path) -> tuple[Costs, np.ndarray]:
    """Builds with the cache and the output that `folder` holds. The result is all the SPIR-V."""
    caches, output, start = caches_in(folder), folder / "output", time.perf_counter()
    run_module("gpurt", "build", "-o", output, **caches)
    seconds = time.perf_counter() - start
    modules = [np.fromfile(path, np.uint32) for path in sorted(output.rglob("*.spv"))]
    if not modules:
        raise BenchmarkError("gpurt build wrote no SPIR-V")
    return {"": seconds}, np.concatenate(modules)
