"""Views, copies, casts and assignment."""

from math import prod
from typing import Any

from numpy.typing import DTypeLike

from gpurt._api.execute import apply, apply_into, require_writable
from gpurt._api.operands import as_operand, converted, require_tensor
from gpurt._api.tensor import Axis, Tensor
from gpurt._core.dtypes import as_dtype
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import as_axes, as_shape, integers, require_broadcast
from gpurt._core.spec import Shape, dense
from gpurt._ops.copying import COPY

__all__ = [
    "astype",
    "broadcast_to",
    "expand_dims",
    "matrix_transpose",
    "permute_dims",
    "reshape",
    "squeeze",
]


def copied(x: Tensor) -> Tensor:
    """A row-major copy."""
    return apply(COPY, x, dtype=x.dtype, order=None)


def astype(x: Tensor, dtype: DTypeLike, /, *, copy: bool = True) -> Tensor:
    require_tensor("astype", x)
    result = converted("astype", x, as_dtype("astype", dtype))
    return copied(x) if copy and result is x else result


def reshape(x: Tensor, /, shape: int | Shape, *, copy: bool | None = None) -> Tensor:
    """A view where strides allow, else a copy. One size may be -1."""
    require_tensor("reshape", x)
    wanted = integers("reshape", "shape", shape)
    known = prod(size for size in wanted if size != -1)
    new = tuple(x.size // known if size == -1 and known else size for size in wanted)
    if wanted.count(-1) > 1 or any(size < 0 for size in new) or prod(new) != x.size:
        raise ShapeError(
            f"reshape: the {x.size} elements of shape {x.shape} cannot make shape {wanted}. The "
            "sizes must multiply to that count; at most one may be -1."
        )
    if not copy and (spec := x._spec.reshape(new)):
        return Tensor(x._storage, spec)
    if copy is False:
        raise ArgumentError(f"reshape: this view needs a copy to make {new}. Drop copy=False.")
    return Tensor(copied(x)._storage, dense(new, x.dtype))


def permute_dims(x: Tensor, /, axes: Shape) -> Tensor:
    require_tensor("permute_dims", x)
    order = as_axes("permute_dims", axes, x.ndim)
    if len(order) != x.ndim:
        raise ShapeError(f"permute_dims: {axes} must name each axis of shape {x.shape} once.")
    return Tensor(x._storage, x._spec.permute(order))


def matrix_transpose(x: Tensor, /) -> Tensor:
    require_tensor("matrix_transpose", x)
    if x.ndim < 2:
        raise ShapeError(f"matrix_transpose: needs two axes or more, but the shape is {x.shape}.")
    return permute_dims(x, (*range(x.ndim - 2), -1, -2))


def broadcast_to(x: Tensor, /, shape: Shape) -> Tensor:
    require_tensor("broadcast_to", x)
    shape = as_shape("broadcast_to", shape)
    require_broadcast("broadcast_to", x.shape, shape)
    return Tensor(x._storage, x._spec.broadcast(shape))


def expand_dims(x: Tensor, /, axis: int | Shape = 0) -> Tensor:
    require_tensor("expand_dims", x)
    ndim = x.ndim + len(integers("expand_dims", "axis", axis))
    added = as_axes("expand_dims", axis, ndim)
    return x[tuple(None if at in added else slice(None) for at in range(ndim))]


def squeeze(x: Tensor, /, axis: Axis = None) -> Tensor:
    require_tensor("squeeze", x)
    ones = {at for at, size in enumerate(x.shape) if size == 1}
    dropped = ones if axis is None else set(as_axes("squeeze", axis, x.ndim))
    if dropped - ones:
        raise ShapeError(f"squeeze: only axes of size 1 can go, but got {axis} of {x.shape}.")
    return Tensor(x._storage, x._spec.permute([at for at in range(x.ndim) if at not in dropped]))


def assign(target: Tensor, value: Any) -> None:
    require_writable("assignment", target)
    source = as_operand("assignment", value, target._storage.context, target.dtype)
    while source.ndim > target.ndim and source.shape[0] == 1:
        source = source[0]
    require_broadcast("assignment", source.shape, target.shape)
    if source._storage is target._storage and source._spec == target._spec:
        return  # Python ends `x[key] += y` with this.
    apply_into(COPY, (target,), (apart_from(target, source),))


def apart_from(target: Tensor, source: Tensor) -> Tensor:
    """`source`, or a copy if writing `target` element by element could change it."""
    overlaps = source._storage is target._storage and source._spec != target._spec
    return copied(source) if overlaps else source
