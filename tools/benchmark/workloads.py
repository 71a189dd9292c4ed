"""The work that is measured. Each workload makes its own inputs and judges a result."""

import csv
import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tools.benchmark.bench import Bench

Precision = Literal["float16", "float32"]
Figure = tuple[float, str]

# Derived from an Arm Compute Library tuner file; see README.md.
_SHAPES = Path(__file__).with_name("gemm-shapes.csv")
# Drawing gigabytes would take seconds. A prime period still shows up a wrong index.
_PERIOD = 1_000_003


class Workload:
    title: str
    tolerance: float
    calls_per_wait = 1
    items = 1  # Costs are compared for one item.
    # A contender sets up the workloads of a group in one process, ahead of time and beside other
    # groups. Without a group, each is set up in its turn and let go, to save memory.
    group: str | None = None

    def error(self, result: np.ndarray, bench: Bench) -> float:
        raise NotImplementedError

    def figure(self, cost: float) -> Figure:
        return cost * 1e3, "ms"


def relative_error(found: np.ndarray, expected: np.ndarray) -> float:
    if found.shape != expected.shape:
        return math.inf
    return float(np.linalg.norm(found.astype(np.float64) - expected) / np.linalg.norm(expected))


def normal(shape: tuple[int, ...], precision: Precision, seed: int = 0) -> np.ndarray:
    """A view of numbers that later calls share."""
    size = math.prod(shape)
    return _periods(seed, precision, 1 << (size // _PERIOD).bit_length())[:size].reshape(shape)


@functools.cache
def _periods(seed: int, precision: Precision, count: int) -> np.ndarray:
    period = np.random.default_rng(seed).standard_normal(_PERIOD, np.float32)
    return np.tile(period.astype(precision), count)


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """A few rows at a time, as widening them all at once spends its time on page faults."""
    rows = matrices.reshape(-1, matrices.shape[-1])
    return np.concatenate([x @ vectors for x in np.array_split(rows, 1 + (rows.size >> 15))])


@dataclass(frozen=True)
class Gemm(Workload):
    """`[batch, m, k] @ [k, n]`, on row-major matrices that are already on the device."""

    batch: int
    m: int
    n: int
    k: int
    precision: Precision
    transposed: bool = False
    calls_per_wait = 20
    group = "arrays"

    @property
    def title(self) -> str:
        return f"[{self.batch},{self.m},{self.k}] @ [{self.k},{self.n}], {self.precision}"

    @property
    def tolerance(self) -> float:
        return 1e-3 if self.precision == "float16" else 1e-5  # TF32 would give 3e-4.

    def operands(self) -> tuple[np.ndarray, np.ndarray]:
        right = (self.n, self.k) if self.transposed else (self.k, self.n)
        a = normal((self.batch, self.m, self.k), self.precision)
        return a, normal(right, self.precision, seed=1)

    def error(self, result: np.ndarray, bench: Bench) -> float:
        # Freivalds' check: every element counts, for the cost of a few matrix-vector products.
        a, b = self.operands()
        probes = np.random.default_rng(1).standard_normal((self.n, 8))
        expected = _times(a, _times(b.T if self.transposed else b, probes))
        return relative_error(_times(result, probes), expected)

    def figure(self, cost: float) -> Figure:
        return 2 * self.batch * self.m * self.n * self.k / cost / 1e12, "TFLOP/s"


class SquareGemm(Gemm):
    @property
    def title(self) -> str:
        return f"GEMM {self.m}, {self.precision}, `a @ b{'.T' if self.transposed else ''}`"


@dataclass(frozen=True)
class GemmShapes(Workload):
    """The products of gemm-shapes.csv. One call launches one of them many times, in turn."""

    small: bool
    title = "`gemm-shapes.csv`"
    calls_per_wait = 3
    group = "shapes"

    @property
    def launches(self) -> int:
        return 3 if self.small else 64

    def products(self) -> list[Gemm]:
        with _SHAPES.open(newline="") as file:
            rows = list(csv.DictReader(file))
        products = [
            Gemm(*(int(row[size]) for size in ("batch", "m", "n", "k")), f"float{row['dtype'][1:]}")
            for row in rows
        ]
        return products[:4] if self.small else products

    def figure(self, cost: float) -> Figure:
        return cost * 1e6, "µs"


@dataclass(frozen=True)
class LargeAdd(Workload):
    """`a + b` in float32, on arrays far larger than any cache."""

    size: int
    calls_per_wait = 10
    tolerance = 1e-7

    @property
    def title(self) -> str:
        return f"Add, {self.size * 4 >> 20} MiB per array"

    def operands(self) -> list[np.ndarray]:
        return [np.resize(period, self.size) for period in self._periods()]

    def error(self, result: np.ndarray, bench: Bench) -> float:
        """That of the worst period."""
        expected = np.add(*self._periods())
        starts = range(0, self.size, expected.size)
        errors = [
            relative_error(result[start : start + expected.size], expected[: self.size - start])
            for start in starts
        ]
        return float(np.max(errors))

    def figure(self, cost: float) -> Figure:
        return 3 * 4 * self.size / cost / 1e9, "GB/s"

    @staticmethod
    def _periods() -> np.ndarray:
        return normal((2, 8191), "float32")


class TinyAdd(LargeAdd):
    """`a + b` on so few elements that only the cost of a call is left."""

    calls_per_wait = 1000
    group = "arrays"

    @property
    def title(self) -> str:
        return f"Add, {self.size:,} elements, eager"

    def figure(self, cost: float) -> Figure:
        return cost * 1e6, "µs"


@dataclass(frozen=True)
class Chain(Workload):
    """Twelve elementwise ops in float32, on two arrays that are already on the device."""

    size: int
    calls_per_wait = 4
    tolerance = 1e-6
    group = "arrays"

    @property
    def title(self) -> str:
        return f"Twelve elementwise ops, {self.size:,} elements, compiled"

    @staticmethod
    def function(library: Any, x: Any, y: Any) -> Any:
        z = library.sqrt(library.abs(x * y) + 1) - x
        z = library.tanh(library.maximum(z * 0.5, y))
        return -((z * z + y) / 3)

    def operands(self) -> list[np.ndarray]:
        return [normal((self.size,), "float32", seed) for seed in range(2)]

    def error(self, result: np.ndarray, bench: Bench) -> float:
        x, y = (operand.astype(np.float64) for operand in self.operands())
        return relative_error(result, self.function(np, x, y))


@dataclass(frozen=True)
class Build(Workload):
    """`gpurt build` of every shipped variant, as a whole process. The result is its SPIR-V."""

    cold: bool
    tolerance = 0.0

    @property
    def title(self) -> str:
        return "Cold build" if self.cold else "Rebuild, nothing changed"

    def error(self, result: np.ndarray, bench: Bench) -> float:
        return relative_error(result, np.load(bench.reference_spirv))

    def figure(self, cost: float) -> Figure:
        return cost, "s"
