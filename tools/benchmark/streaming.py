"""Ops that only stream an array through memory, each spelt once for NumPy, gpurt and PyTorch."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tools.benchmark.bench import Bench
from tools.benchmark.workloads import Figure, Precision, Workload, normal, relative_error

Function = Callable[..., Any]


class Kind(NamedTuple):
    """The functions take `x`, and a weight and a bias as long as its rows.

    gpurt's and PyTorch's get their library first. The work is independent along one axis, which is
    `axes[0]` of `x` and `axes[1]` of the result.
    """

    numpy: Function
    gpurt: Function
    torch: Function
    passes: int = 2  # How many arrays of the size of `x` are read or written.
    axes: tuple[int, int] = (0, 0)


def _everywhere(function: Function, passes: int = 2) -> Kind:
    return Kind(functools.partial(function, np), function, function, passes)


def _layer(reference: Function, function: Function) -> Kind:
    return Kind(
        reference,
        lambda gpurt, *operands: function(gpurt.nn, *operands),
        lambda torch, *operands: function(torch.nn.functional, *operands),
    )


def _softmax(x: np.ndarray, *_: np.ndarray) -> np.ndarray:
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def _layer_norm(x: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    deviation = np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    return (x - x.mean(-1, keepdims=True)) / deviation * weight + bias


def _gelu(x: np.ndarray, *_: np.ndarray) -> np.ndarray:
    return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))


def _reorder(tag: str, split: Function, order: tuple[int, ...]) -> Kind:
    return Kind(
        lambda x, *_: split(x).transpose(order).reshape(len(x), -1),
        lambda gpurt, x, *_: gpurt.layouts.pack(x, tag).reshape(len(x), -1),
        lambda _torch, x, *_: split(x).permute(order).contiguous().reshape(len(x), -1),
    )


KINDS = {
    "`x * 2`": _everywhere(lambda _library, x, *_: x * 2),
    "`x + row`": _everywhere(lambda _library, x, row, _: x + row),
    "`x / row`": _everywhere(lambda _library, x, row, _: x / row),
    "exp": _everywhere(lambda library, x, *_: library.exp(x)),
    "sin": _everywhere(lambda library, x, *_: library.sin(x)),
    "tanh": _everywhere(lambda library, x, *_: library.tanh(x)),
    "GELU": _layer(_gelu, lambda nn, x, *_: nn.gelu(x)),
    "Row sums": _everywhere(lambda _library, x, *_: x.sum(1), passes=1),
    "Column sums": _everywhere(lambda _library, x, *_: x.sum(0), passes=1)._replace(axes=(1, 0)),
    "Softmax": _layer(_softmax, lambda nn, x, *_: nn.softmax(x, -1)),
    "Layer norm": _layer(_layer_norm, lambda nn, x, w, b: nn.layer_norm(x, w.shape, w, b)),
    "Transpose": Kind(
        lambda x, *_: x.T,
        lambda _gpurt, x, *_: x.T.copy(),
        lambda _torch, x, *_: x.T.contiguous(),
        axes=(0, 1),
    ),
    "NCHW to NHWC": _reorder("nhwc", lambda x: x, (0, 2, 3, 1)),
    "NCHW to nChw4c": _reorder(
        "nChw4c", lambda x: x.reshape(len(x), -1, 4, *x.shape[2:]), (0, 1, 3, 4, 2)
    ),
}


@dataclass(frozen=True)
class Streaming(Workload):
    """One of `KINDS`, on an array that is already on the device."""

    kind: str
    shape: tuple[int, ...]
    precision: Precision
    calls_per_wait = 50

    @property
    def title(self) -> str:
        return f"{self.kind}, {' x '.join(map(str, self.shape))}, {self.precision}"

    @property
    def tolerance(self) -> float:
        return 1e-3 if self.precision == "float16" else 1e-6

    def operands(self) -> list[np.ndarray]:
        rows = np.random.default_rng(1).uniform(0.5, 2, (2, self.shape[-1]))
        return [normal(self.shape, self.precision), *rows.astype(self.precision)]

    def error(self, result: np.ndarray, bench: Bench) -> float:
        """On about a million elements, in evenly spread slices from the first to the last."""
        kind, (x, *rows) = KINDS[self.kind], self.operands()
        length = x.shape[kind.axes[0]]
        chosen = np.linspace(0, length - 1, min(length, 2 + (length << 20) // x.size), dtype=int)
        sample = [array.astype(np.float64) for array in (x.take(chosen, kind.axes[0]), *rows)]
        return relative_error(result.take(chosen, kind.axes[1]), kind.numpy(*sample))

    def figure(self, cost: float) -> Figure:
        moved = KINDS[self.kind].passes * math.prod(self.shape) * np.dtype(self.precision).itemsize
        return moved / cost / 1e9, "GB/s"
