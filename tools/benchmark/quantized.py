"""Quantized work. A result has to be exact."""

from dataclasses import dataclass

import numpy as np

from tools.benchmark.bench import Bench
from tools.benchmark.workloads import Figure, Workload, relative_error

# The inputs of a batch repeat, as the reference is slow. A prime period still shows a wrong index.
DISTINCT_INPUTS = 61


@dataclass(frozen=True)
class Int8Gemm(Workload):
    """A fully connected layer with a zero point, a bias and a multiplier for each channel."""

    size: int
    calls_per_wait = 20
    tolerance = 0.0
    zero_point = -5

    @property
    def title(self) -> str:
        return f"GEMM {self.size}, int8, requantized"

    def operands(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The input, the weight, the bias, and factors that spread the sums over int8."""
        rng = np.random.default_rng(0)
        x, w = rng.integers(-128, 128, (2, self.size, self.size), np.int8)
        bias = rng.integers(-9999, 9999, self.size, np.int32)
        return x, w, bias, rng.uniform(0.005, 0.01, self.size) / self.size**0.5

    def error(self, result: np.ndarray, bench: Bench) -> float:
        """On every 17th row, which meets each place in a tile."""
        from gpurt._workflows.validation.quantized.rounding import double32

        x, w, bias, factors = self.operands()
        sums = (x[::17] - float(self.zero_point)) @ w.T.astype(np.float64) + bias
        expected = double32(sums.astype(np.int64), factors).clip(-128, 127)
        return relative_error(result[::17], expected)

    def figure(self, cost: float) -> Figure:
        return 2 * self.size**3 / cost / 1e12, "TOP/s"


@dataclass(frozen=True)
class TfLiteModel(Workload):
    """An int8 model of one input, from a host array to a host array."""

    name: str
    batch: int
    tolerance = 0.0

    @property
    def title(self) -> str:
        return f"`{self.name}`, batch {self.batch:,}"

    @property
    def items(self) -> int:
        return self.batch

    def inputs(self, bench: Bench) -> np.ndarray:
        return self._repeated(np.load(bench.tflite_reference)["inputs"])

    def error(self, result: np.ndarray, bench: Bench) -> float:
        return relative_error(result, self._repeated(np.load(bench.tflite_reference)["outputs"]))

    def figure(self, cost: float) -> Figure:
        return self.batch / cost, "inputs/s"

    def _repeated(self, distinct: np.ndarray) -> np.ndarray:
        return distinct[np.arange(self.batch) % len(distinct)]
