"""Operators that read, make or change shapes. Most give views."""

from math import ceil, prod
from operator import mul
from typing import Any

import numpy as np

from gpurt import _api as xp
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import int64
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import as_axis, as_shape, broadcast_shapes
from gpurt._onnx.constants import LARGEST_ON_HOST
from gpurt._onnx.definition import (
    Array,
    Host,
    Ints,
    Like,
    Operand,
    Site,
    dtype_of,
    namespace,
    operator,
)


@operator("Identity")
def identity(x: Operand = None) -> Any:
    return x


@operator("Shape")
def shape_of(x: Like, *, start: int = 0, end: int | None = None) -> Host:
    return np.array(x.shape[start:end], int64)


@operator("Size")
def size_of(x: Like) -> Host:
    return np.array(x.size, int64)


@operator("Reshape")
def reshape(x: Array, shape: Ints, *, allowzero: int = 0) -> Any:
    if min(shape, default=0) < -1 or (not allowzero and 0 in shape[x.ndim :]):
        raise ShapeError(
            f"Reshape: shape {x.shape} cannot make {shape}. A size is -1 to infer it, 0 to copy "
            "the input's, or positive."
        )
    return x.reshape([size if size or allowzero else x.shape[at] for at, size in enumerate(shape)])


@operator("Flatten")
def flatten(x: Array, *, axis: int = 1) -> Any:
    if abs(axis) > x.ndim:
        raise ShapeError(f"Flatten: axis {axis} is out of range for shape {x.shape}.")
    return x.reshape(prod(x.shape[:axis]), prod(x.shape[axis:]))


@operator("Squeeze")
def squeeze(x: Array, axes: Ints = ()) -> Any:
    distinct = {as_axis("Squeeze", axis, x.ndim) for axis in axes}
    return x.squeeze(tuple(distinct) or None)


@operator("Unsqueeze")
def unsqueeze(x: Array, axes: Ints) -> Any:
    return namespace(x).expand_dims(x, axis=axes)


@operator("Transpose")
def transpose(x: Array, *, perm: Ints | None = None) -> Any:
    return x.transpose(perm)


@operator("Expand")
def expand(x: Array, shape: Ints) -> Any:
    whole = broadcast_shapes("Expand", x.shape, as_shape("Expand", shape))
    return namespace(x).broadcast_to(x, whole)


@operator("Tile")
def tile(x: Tensor, repeats: Ints) -> Tensor:
    if len(repeats) != x.ndim:
        raise ShapeError(f"Tile: needs a count for each axis of {x.shape}, but got {repeats}.")
    if all(count == 1 or size == 1 <= count for size, count in zip(x.shape, repeats, strict=True)):
        return xp.broadcast_to(x, tuple(map(mul, x.shape, repeats)))  # A view.
    return xp.tile(x, repeats)


@operator("Concat")
def concat(*inputs: Array, axis: int) -> Any:
    """As in onnxruntime, an empty input need not have the others' sizes."""
    parts = [x for x in inputs if x.size] or inputs
    return parts[0] if len(parts) == 1 else namespace(parts[0]).concat(parts, axis=axis)


@operator("ConstantOfShape")
def constant_of_shape(shape: Ints, *, value: Host | None = None) -> Host:
    one = np.float32(0) if value is None else value.reshape(())
    return np.broadcast_to(one, as_shape("ConstantOfShape", shape))


@operator("Range")
def ramp(start: float, limit: float, delta: float, *, site: Site, stash_type: int = 1) -> Any:
    if not delta:
        raise ArgumentError(f"Range: delta cannot be 0, on the way from {start} to {limit}.")
    dtype = site.dtypes[0]
    count = ceil((limit - start) / delta if dtype.kind == "f" else -((start - limit) // delta))
    if count <= LARGEST_ON_HOST:
        return (start + np.arange(max(count, 0)) * delta).astype(dtype)
    stop = start + (count - 0.5) * delta if dtype.kind == "f" else limit
    return xp.arange(start, stop, delta, dtype, device=site.device)


@operator("EyeLike")
def eye_like(x: Like, *, site: Site, dtype: int | None = None, k: int = 0) -> Tensor:
    rows, columns = x.shape
    wanted = x.dtype if dtype is None else dtype_of(dtype)
    return xp.eye(rows, columns, k=k, dtype=wanted, device=site.device)


@operator("Trilu")
def triangle(x: Tensor, k: int = 0, *, upper: int = 1) -> Tensor:
    return xp.triu(x, k=k) if upper else xp.tril(x, k=k)
