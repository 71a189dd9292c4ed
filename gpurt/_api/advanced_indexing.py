"""Indexing and assignment by keys that hold arrays of integers, or masks."""

from typing import Any

import numpy as np

from gpurt._api.assignment import apart_from, as_source
from gpurt._api.execute import apply_into, require_writable, shared_context
from gpurt._api.manipulation import copied
from gpurt._api.operands import as_operand, require_tensor
from gpurt._api.places import Index, Indices, Places, along, locate
from gpurt._api.scattering import Reduce, put
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import download, is_readable, require_eager
from gpurt._core.dtypes import bool_
from gpurt._core.errors import ArgumentError, IndexingError, ShapeError
from gpurt._core.indexing import Selection, select, with_new_axes
from gpurt._core.shapes import broadcast_shapes, require_rank
from gpurt._graph.capture import active_recorder
from gpurt._ops.elementwise import WHERE

__all__ = ["index_put"]


def index_put(
    x: Tensor, /, indices: Any, values: Any, accumulate: bool = False, *, reduce: Reduce = None
) -> Tensor:
    """A copy of `x` with `values` in, or combined with, `x[indices]`. To accumulate is to add.

    `indices` has an item for each axis, and `reduce` is as for `scatter`.
    """
    require_tensor("index_put", x)
    if accumulate and reduce not in (None, "add"):
        raise ArgumentError(f"index_put: pass accumulate=True or reduce={reduce!r}, not both.")
    y = copied(x)
    # As in PyTorch, a list holds an index for each axis.
    selection = select(y._spec, tuple(indices) if isinstance(indices, list) else indices, Tensor)
    write("index_put", y, selection, values, "add" if accumulate else reduce)
    return y


def read(x: Tensor, selection: Selection) -> Tensor:
    return _places("indexing", x, selection).gather()


def write(op: str, x: Tensor, selection: Selection, value: Any, reduce: Reduce = None) -> None:
    require_writable(op, x)
    one_mask = [array.dtype.kind for array, _ in selection.arrays] == ["b"]
    if one_mask and not reduce:
        value = as_operand(op, value, x._storage.context, x.dtype)
        if _fill_under_mask(op, x, selection, value):
            return
    put(op, _places(op, x, selection), value, reduce, distinct=one_mask)


def _fill_under_mask(op: str, x: Tensor, selection: Selection, value: Tensor) -> bool:
    """Where every true element gets the same values, their number need not be known."""
    rest, ((mask, axes),), at = selection
    one_each = with_new_axes(rest, at, (1,)).shape
    after = rest.ndim - at
    if value.ndim > after and value.shape[-after - 1] != 1:
        return False
    value = as_source(op, value, x, one_each)
    spread = value._spec.broadcast(one_each).permute([a for a in range(rest.ndim + 1) if a != at])
    masked = x._spec.permute(axes)
    target = Tensor(x._storage, with_new_axes(rest, at, masked.shape, masked.strides))
    source = Tensor(value._storage, with_new_axes(spread, at, masked.shape))
    chosen = as_operand(op, mask[(..., *[None] * after)], x._storage.context, bool_)
    apply_into(WHERE, (target,), (apart_from(target, chosen), apart_from(target, source), target))
    return True


def _places(op: str, x: Tensor, selection: Selection) -> Places:
    rest, arrays, at = selection
    indices: list[Index] = []
    for array, axes in arrays:
        if array.dtype.kind == "b":
            indices += _true_elements(op, x, array, axes)
        else:
            indices.append(along(x, axes[0], array))
    try:
        shape = broadcast_shapes(op, *(index.values.shape for index in indices))
    except ShapeError as error:
        raise IndexingError(*error.args) from None
    require_rank(op, rest.ndim + len(shape))
    key = (..., *[None] * (rest.ndim - at))
    spread = [index._replace(values=index.values[key]) for index in indices]
    only = Index(np.zeros((), int), 1, 0, None)  # For a key without arrays.
    return locate(op, x, with_new_axes(rest, at, shape), spread or [only])


def _true_elements(op: str, x: Tensor, mask: Indices, axes: range) -> list[Index]:
    masked = x._spec.permute(axes)
    if isinstance(mask, Tensor) and active_recorder():
        shared_context(op, (x, mask))
        if not is_readable(mask):
            require_eager(f"{op} by a mask")
        mask = download(mask)
    if line := masked.reshape((masked.size,)):  # One index then does for all the axes.
        masked, mask = line, mask.ravel()
    found: tuple[Indices, ...] = mask.nonzero()
    steps = zip(found, masked.shape, masked.strides, strict=True)
    return [Index(values, size, stride, axis=None) for values, size, stride in steps]
