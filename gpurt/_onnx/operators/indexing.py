"""Gathers and scatters."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from gpurt import _api as xp
from gpurt._api.scattering import Reduce
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import int64
from gpurt._core.errors import ShapeError
from gpurt._core.shapes import as_axis
from gpurt._core.spec import Shape
from gpurt._onnx.definition import Array, Operand, operator

Reduction = Literal["none", "add", "mul", "max", "min", "mean"]
_REDUCE: dict[str, Reduce] = {"add": "add", "mul": "multiply", "max": "max", "min": "min"}


@operator("Gather")
def gather(x: Array, indices: Operand, *, axis: int = 0) -> Any:
    axis = as_axis("Gather", axis, x.ndim)
    if isinstance(indices, np.ndarray) and indices.size == 1:  # A view.
        return x[(*[slice(None)] * axis, *[None] * indices.ndim, indices.item(), ...)]
    return x.take(indices, axis)


@operator("GatherElements")
def gather_elements(x: Tensor, indices: Operand, *, axis: int = 0) -> Tensor:
    return xp.gather(x, axis, indices)


@operator("GatherND")
def gather_nd(x: Tensor, indices: Operand, *, batch_dims: int = 0) -> Tensor:
    if x.shape[:batch_dims] != indices.shape[:-1][:batch_dims]:
        raise ShapeError(
            f"GatherND: shapes {x.shape} and {indices.shape} must share {batch_dims} batch axes."
        )
    batches = [
        xp.arange(size, device=x.device)[(..., *[None] * (indices.ndim - axis - 2))]
        for axis, size in enumerate(x.shape[:batch_dims])
    ]
    y, key = _addressed(x, indices, batches)
    return y[key]


def _addressed(x: Tensor, indices: Any, batches: list[Tensor]) -> tuple[Tensor, tuple[Any, ...]]:
    """A key for tuples that lie along the last axis. Empty ones each mean the whole of `x`."""
    columns = [indices[..., at] for at in range(indices.shape[-1])]
    if batches or columns:
        return x, (*batches, *columns)
    return x[None], (np.zeros(indices.shape[:-1], int64),)


@operator("Scatter", "ScatterElements")
def scatter_elements(
    x: Tensor, indices: Operand, updates: Tensor, *, axis: int = 0, reduction: Reduction = "none"
) -> Tensor:
    def into(base: Tensor, values: Any, reduce: Reduce) -> Tensor:
        return xp.scatter(base, axis, indices, values, reduce=reduce)

    return _scattered(into, x, updates, indices.shape, reduction)


@operator("ScatterND")
def scatter_nd(
    x: Tensor, indices: Operand, updates: Tensor, *, reduction: Reduction = "none"
) -> Tensor:
    def into(base: Tensor, values: Any, reduce: Reduce) -> Tensor:
        return xp.index_put(*_addressed(base, indices, []), values, reduce=reduce).reshape(x.shape)

    shape = (*indices.shape[:-1], *x.shape[indices.shape[-1] :])
    return _scattered(into, x, updates, shape, reduction)


def _scattered(
    into: Callable[[Tensor, Any, Reduce], Tensor],
    x: Tensor,
    updates: Tensor,
    shape: Shape,
    reduction: Reduction,
) -> Tensor:
    if updates.shape != shape:
        raise ShapeError(f"scatter: the updates must have shape {shape}, not {updates.shape}.")
    if reduction != "mean":
        return into(x, updates, _REDUCE.get(reduction))
    wide = xp.float32 if x.dtype.kind == "f" else xp.uint64 if x.dtype.kind == "u" else int64
    totals = into(x.astype(wide), updates.astype(wide), "add")
    counts = into(xp.ones_like(totals), 1, "add")
    return (totals / counts if x.dtype.kind == "f" else totals // counts).astype(x.dtype)


@operator("OneHot")
def one_hot(indices: Tensor, depth: float, values: Tensor, *, axis: int = -1) -> Tensor:
    """An index out of range gives no hot value."""
    axis, depth = as_axis("OneHot", axis, indices.ndim + 1), int(depth)
    given = xp.expand_dims(indices.astype(int64, copy=False), axis=axis)
    classes = xp.arange(depth, device=indices.device)[(..., *[None] * (indices.ndim - axis))]
    off, on = values.reshape(2)
    return xp.where(xp.where(given < 0, given + depth, given) == classes, on, off)
