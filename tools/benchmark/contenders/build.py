"""`gpurt build`: from nothing, and again with nothing changed."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import gpurt
from gpurt._core.files import toolchain_dir
from tools.benchmark.bench import Bench, BenchmarkError
from tools.benchmark.measure import Trial
from tools.benchmark.workloads import Build

PROJECT = Path(__file__).parents[3]


def version() -> str:
    return f"gpurt {gpurt.__version__}"


def first_build(bench: Bench) -> None:
    """One build to rebuild on, whose output every later build has to repeat."""
    np.save(bench.reference_spirv, _spirv(_build(bench.scratch / "built")))


def build(workload: Build, bench: Bench) -> Trial:
    def from_nothing() -> Path:
        return _build(Path(tempfile.mkdtemp(dir=bench.scratch)))

    if workload.cold:
        return Trial(from_nothing, fetch=_spirv, min_samples=1)
    return Trial(lambda: _build(bench.scratch / "built"), fetch=_spirv)


def _build(folder: Path) -> Path:
    """Builds with the cache and the output that `folder` holds, and returns the output's folder."""
    cache, output = folder / "cache", folder / "output"
    if not cache.exists():
        cache.mkdir(parents=True)
        if toolchain_dir().exists():  # The compiler is installed in the cache, but is no result.
            (cache / toolchain_dir().name).symlink_to(toolchain_dir())
    command = [sys.executable, "-m", "gpurt", "build", "-o", output]
    environment = {**os.environ, "GPURT_CACHE_DIR": str(cache)}
    if status := subprocess.run(command, cwd=PROJECT, env=environment).returncode:
        raise BenchmarkError(f"gpurt build ended with status {status}")
    return output


def _spirv(output: Path) -> np.ndarray:
    modules = [np.fromfile(path, np.uint32) for path in sorted(output.rglob("*.spv"))]
    if not modules:
        raise BenchmarkError("gpurt build wrote no SPIR-V")
    return np.concatenate(modules)
