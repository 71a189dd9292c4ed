"""Operators that find or order elements."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpurt import _api as xp
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import int64
from gpurt._core.shapes import as_axis
from gpurt._onnx.definition import operator


def _define_position(name: str, find: Callable[..., Tensor]) -> None:
    @operator(name)
    def position(
        x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
    ) -> Tensor:
        axis = as_axis(name, axis, x.ndim)
        found = find(xp.flip(x, axis) if select_last_index else x, axis, keepdims=bool(keepdims))
        return x.shape[axis] - 1 - found if select_last_index else found


_define_position("ArgMax", xp.argmax)
_define_position("ArgMin", xp.argmin)


@operator("TopK")
def top_k(x: Tensor, k: int, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> Any:
    """The results are sorted in any case."""
    return tuple(xp.topk(x, k, axis, largest=bool(largest)))


@operator("NonZero", eager=True)
def nonzero(x: Tensor) -> Any:
    return xp.stack(xp.nonzero(x)) if x.ndim else np.zeros((0, int(bool(x))), int64)


@operator("Unique", eager=True)
def unique(x: Tensor, *, axis: int | None = None, sorted: int = 1) -> tuple[Tensor, ...]:
    values, first, inverse, counts = xp.unique(x, True, True, True, axis)
    if sorted:
        return values, first, inverse.ravel(), counts
    order = xp.argsort(first)
    return values.take(order, axis), first[order], xp.argsort(order)[inverse.ravel()], counts[order]
