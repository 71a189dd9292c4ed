"""Keeps what the host computes within bounds: a few small operands can broadcast to any size."""

import weakref
from collections.abc import Sequence
from itertools import zip_longest
from math import prod

from gpurt._core.model_limits import FOLDED_BYTES
from gpurt._onnx.definition import Host

_WIDEST = 8  # Bytes of an element.


def most_elements(op: str, operands: Sequence[Host]) -> int:
    """A bound on what a folding operator makes of them. Reducing an empty axis gives elements."""
    if op == "Gather":
        table, indices = operands
        return prod(sorted(table.shape)[1:]) * indices.size
    axes = zip_longest(*(x.shape[::-1] for x in operands), fillvalue=1)
    return prod(max(1, *sizes) for sizes in axes) * (len(operands) if op == "Concat" else 1)


def require_computable(elements: int) -> None:
    FOLDED_BYTES.require(elements * _WIDEST)


class HostMemory:
    """Counts a model's large arrays for as long as they live."""

    def __init__(self) -> None:
        self._sizes: dict[int, int] = {}
        self._total = 0

    def hold(self, x: Host) -> None:
        if id(x) not in self._sizes:
            FOLDED_BYTES.require(self._total + x.nbytes)
            self._sizes[id(x)] = x.nbytes
            self._total += x.nbytes
            weakref.finalize(x, self._forget, id(x))

    def _forget(self, key: int) -> None:
        self._total -= self._sizes.pop(key, 0)
