"""Views, and the copies and casts that stand in where no view will do."""

from functools import lru_cache
from math import gcd, prod

from numpy.typing import DTypeLike

from gpurt import _api
from gpurt._api.execute import apply, shared_context
from gpurt._api.hardware import DeviceLike
from gpurt._api.operands import converted, require_tensor, unified
from gpurt._api.tensor import Axis, Tensor
from gpurt._core.dtypes import as_dtype
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import (
    as_axes,
    as_axis,
    as_shape,
    axes_or_all,
    broadcast_shapes,
    integers,
    require_broadcast,
    require_rank,
)
from gpurt._core.spec import Shape, Spec, dense
from gpurt._ops.copying import COPY

__all__ = [
    "astype",
    "broadcast_arrays",
    "broadcast_to",
    "expand_dims",
    "flip",
    "matrix_transpose",
    "moveaxis",
    "permute_dims",
    "ravel",
    "reshape",
    "squeeze",
    "swapaxes",
    "transpose",
]


def copied(x: Tensor) -> Tensor:
    """A row-major copy."""
    return apply(COPY, x, dtype=x.dtype, order=None)


def astype(
    x: Tensor, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None
) -> Tensor:
    """Converts to a dtype. With `copy=False`, a tensor that already fits is returned as it is."""
    require_tensor("astype", x)
    result = converted("astype", x, as_dtype("astype", dtype))
    if device is not None:
        result = _api.asarray(result, device=device)
    return copied(x) if copy and result is x else result


def reinterpreted(x: Tensor, dtype: DTypeLike) -> Tensor:
    spec, wanted = x._spec, as_dtype("view", dtype)
    old, new = x.dtype.itemsize, wanted.itemsize
    if old == new:
        return Tensor(x._storage, spec._replace(dtype=wanted))
    if not x.ndim or x.shape[-1] * old % new:
        raise ShapeError(f"view: the last axis of {x.dtype} {x.shape} makes no whole {wanted}s.")
    shape = (*x.shape[:-1], x.shape[-1] * old // new)
    if not x.size:
        return Tensor(x._storage, dense(shape, wanted))
    outer = [s * old * (n > 1) for n, s in zip(x.shape[:-1], spec.strides[:-1], strict=True)]
    if (x.shape[-1] > 1 and spec.strides[-1] != 1) or gcd(spec.offset * old, *outer) % new:
        raise ArgumentError(
            f"view: as {wanted}, the last axis must be contiguous and aligned to {new} bytes. Use "
            "x.copy().view(dtype)."
        )
    strides = (*(stride // new for stride in outer), 1)
    return Tensor(x._storage, Spec(shape, strides, spec.offset * old // new, wanted))


def reshape(x: Tensor, /, shape: int | Shape, *, copy: bool | None = None) -> Tensor:
    """The elements in a new shape: a view where strides allow, else a copy. One size may be -1."""
    require_tensor("reshape", x)
    new, view = _reshaped(x._spec, integers("reshape", "shape", shape))
    if view and not copy:
        return Tensor(x._storage, view)
    if copy is False:
        raise ArgumentError(f"reshape: this view needs a copy to make {new}. Drop copy=False.")
    return Tensor(copied(x)._storage, dense(new, x.dtype))


@lru_cache(maxsize=1024)
def _reshaped(spec: Spec, wanted: Shape) -> tuple[Shape, Spec | None]:
    known = prod(size for size in wanted if size != -1)
    new = tuple(spec.size // known if size == -1 and known else size for size in wanted)
    if wanted.count(-1) > 1 or any(size < 0 for size in new) or prod(new) != spec.size:
        raise ShapeError(
            f"reshape: the {spec.size} elements of shape {spec.shape} cannot make shape {wanted}. "
            "The sizes must multiply to that count; at most one may be -1."
        )
    return new, spec.reshape(as_shape("reshape", new))


def ravel(x: Tensor, /) -> Tensor:
    """The elements along one axis: a view where strides allow, else a copy."""
    require_tensor("ravel", x)
    return reshape(x, x.size)


def with_axis(op: str, x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    """A tensor and one of its axes. It is flattened if no axis is named, or if it has none."""
    (x,) = unified(op, x)
    if axis is None or not x.ndim:
        x = ravel(x)
    return x, 0 if axis is None else as_axis(op, axis, x.ndim)


def permute_dims(x: Tensor, /, axes: Shape) -> Tensor:
    """A view whose axis i is `axes[i]` of `x`."""
    require_tensor("permute_dims", x)
    order = as_axes("permute_dims", axes, x.ndim)
    if len(order) != x.ndim:
        raise ShapeError(f"permute_dims: {axes} must name each axis of shape {x.shape} once.")
    return Tensor(x._storage, x._spec.permute(order))


def transpose(x: Tensor, /, axes: Shape | None = None) -> Tensor:
    """`permute_dims`, which by default reverses the axes."""
    require_tensor("transpose", x)
    if axes is None:
        return Tensor(x._storage, x._spec.permute(range(x.ndim)[::-1]))
    return permute_dims(x, axes)


def swapaxes(x: Tensor, /, axis1: int, axis2: int) -> Tensor:
    """A view with two axes exchanged."""
    require_tensor("swapaxes", x)
    first, second = (as_axis("swapaxes", axis, x.ndim) for axis in (axis1, axis2))
    swapped = {first: second, second: first}
    return Tensor(x._storage, x._spec.permute([swapped.get(at, at) for at in range(x.ndim)]))


def moveaxis(x: Tensor, /, source: int | Shape, destination: int | Shape) -> Tensor:
    """A view with some axes moved, and the others in their order."""
    require_tensor("moveaxis", x)
    old, new = (as_axes("moveaxis", axes, x.ndim) for axes in (source, destination))
    if len(old) != len(new):
        raise ShapeError(f"moveaxis: {source} and {destination} must name as many axes.")
    moved, others = dict(zip(new, old, strict=True)), (a for a in range(x.ndim) if a not in old)
    return permute_dims(
        x, tuple(moved[at] if at in moved else next(others) for at in range(x.ndim))
    )


def flip(x: Tensor, /, axis: Axis = None) -> Tensor:
    """A view that runs backwards along some axes, by default all."""
    require_tensor("flip", x)
    axes = axes_or_all("flip", axis, x.ndim)
    return x[tuple(slice(None, None, -1 if at in axes else 1) for at in range(x.ndim))]


def matrix_transpose(x: Tensor, /) -> Tensor:
    """A view with the last two axes exchanged."""
    require_tensor("matrix_transpose", x)
    if x.ndim < 2:
        raise ShapeError(f"matrix_transpose: needs two axes or more, but the shape is {x.shape}.")
    return permute_dims(x, (*range(x.ndim - 2), -1, -2))


def broadcast_to(x: Tensor, /, shape: Shape) -> Tensor:
    """A view that repeats `x`. It cannot be written to."""
    require_tensor("broadcast_to", x)
    shape = as_shape("broadcast_to", shape)
    require_broadcast("broadcast_to", x.shape, shape)
    return Tensor(x._storage, x._spec.broadcast(shape))


def broadcast_arrays(*arrays: Tensor) -> list[Tensor]:
    """Views that repeat each tensor to their common shape."""
    for x in arrays:
        require_tensor("broadcast_arrays", x)
        shared_context("broadcast_arrays", (arrays[0], x))
    shape = broadcast_shapes("broadcast_arrays", *(x.shape for x in arrays))
    return [Tensor(x._storage, x._spec.broadcast(shape)) for x in arrays]


def expand_dims(x: Tensor, /, axis: int | Shape = 0) -> Tensor:
    """A view with axes of size 1 at these positions of the result."""
    require_tensor("expand_dims", x)
    ndim = x.ndim + len(integers("expand_dims", "axis", axis))
    require_rank("expand_dims", ndim)
    added = as_axes("expand_dims", axis, ndim)
    return x[tuple(None if at in added else slice(None) for at in range(ndim))]


def at_least(x: Tensor, ndim: int) -> Tensor:
    """With the axes of size 1 that `atleast_1d`, `atleast_2d` or `atleast_3d` adds."""
    while x.ndim < ndim:
        x = x[..., None] if x.ndim == 2 else x[None]
    return x


def squeeze(x: Tensor, /, axis: Axis = None) -> Tensor:
    """A view without some axes of size 1, by default all."""
    require_tensor("squeeze", x)
    ones = {at for at, size in enumerate(x.shape) if size == 1}
    dropped = ones if axis is None else set(as_axes("squeeze", axis, x.ndim))
    if dropped - ones:
        raise ShapeError(f"squeeze: only axes of size 1 can go, but got {axis} of {x.shape}.")
    return Tensor(x._storage, x._spec.permute([at for at in range(x.ndim) if at not in dropped]))
