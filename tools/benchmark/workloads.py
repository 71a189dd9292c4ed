"""The work that is timed. Each workload makes its own inputs and judges a result."""

import functools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from examples import images
from tools.benchmark.bench import Bench

Precision = Literal["float16", "float32"]
Figure = tuple[float, str]


def relative_error(found: np.ndarray, expected: np.ndarray) -> float:
    if found.shape != expected.shape:
        return math.inf
    return float(np.linalg.norm(found.astype(np.float64) - expected) / np.linalg.norm(expected))


def large_batch(small: bool) -> int:
    return 2 if small else 32


@dataclass(frozen=True)
class ResNet:
    """One forward pass, from a host array to a host array."""

    batch: int
    precision: Precision
    calls_per_wait = 1

    @property
    def title(self) -> str:
        return f"ResNet-50, batch {self.batch}, {self.precision}"

    @property
    def tolerance(self) -> float:
        return 1e-2 if self.precision == "float16" else 1e-4

    def images(self, bench: Bench) -> np.ndarray:
        """The photograph, shifted and faded so that no two images have the same logits."""
        photograph = images.open_rgb(images.PHOTOGRAPH)
        first = images.preprocess(photograph, {"size": 64 if bench.small else 224})[0]
        batch = [np.roll(first, index, axis=-1) * 0.97**index for index in range(self.batch)]
        return np.stack(batch).astype(self.precision)

    def error(self, result: np.ndarray, bench: Bench) -> float:
        return relative_error(result, np.load(bench.reference_logits)[: self.batch])

    def figure(self, seconds: float) -> Figure:
        return seconds * 1e3, "ms"


@dataclass(frozen=True)
class Gemm:
    """The product of two square, row-major matrices that are already on the device."""

    size: int
    precision: Precision
    transposed: bool
    calls_per_wait = 20

    @property
    def title(self) -> str:
        return f"GEMM {self.size}, {self.precision}, `a @ b{'.T' if self.transposed else ''}`"

    @property
    def tolerance(self) -> float:
        return 1e-3 if self.precision == "float16" else 1e-5  # TF32 would give 3e-4.

    def operands(self) -> np.ndarray:
        return _normal_pair((self.size, self.size), self.precision)

    def error(self, result: np.ndarray, bench: Bench) -> float:
        # Freivalds' check: every element counts, for the cost of a few matrix-vector products.
        a, b = self.operands()
        probes = np.random.default_rng(1).standard_normal((self.size, 8))
        return relative_error(result @ probes, a @ ((b.T if self.transposed else b) @ probes))

    def figure(self, seconds: float) -> Figure:
        return 2 * self.size**3 / seconds / 1e12, "TFLOP/s"


@dataclass(frozen=True)
class LargeAdd:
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

    def figure(self, seconds: float) -> Figure:
        return 3 * 4 * self.size / seconds / 1e9, "GB/s"

    @staticmethod
    def _periods() -> np.ndarray:
        # Drawing gigabytes would take seconds. A prime period still shows up a wrong index.
        return _normal_pair((8191,), "float32")


@dataclass(frozen=True)
class TinyAdd(LargeAdd):
    """`a + b` on so few elements that only the cost of a call is left."""

    calls_per_wait = 1000

    @property
    def title(self) -> str:
        return f"Add, {self.size} elements, eager"

    def figure(self, seconds: float) -> Figure:
        return seconds * 1e6, "µs"


@dataclass(frozen=True)
class Build:
    """`gpurt build` of every shipped variant, as a whole process. The result is its SPIR-V."""

    cold: bool
    calls_per_wait = 1
    tolerance = 0.0

    @property
    def title(self) -> str:
        return "Cold build" if self.cold else "Rebuild, nothing changed"

    def error(self, result: np.ndarray, bench: Bench) -> float:
        return relative_error(result, np.load(bench.reference_spirv))

    def figure(self, seconds: float) -> Figure:
        return seconds, "s"


Workload = ResNet | Gemm | LargeAdd | Build


@functools.cache
def _normal_pair(shape: tuple[int, ...], precision: Precision) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((2, *shape), np.float32).astype(precision)
