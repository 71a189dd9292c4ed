"""Writes elements at their indices. Where indices repeat, the last value wins, or all combine."""

from typing import Any, Literal

from gpurt._api import arithmetic
from gpurt._api.assignment import as_source, assign
from gpurt._api.execute import apply, apply_into, require_writable
from gpurt._api.gathering import corner, taken, view_across
from gpurt._api.logic import where
from gpurt._api.manipulation import broadcast_to, copied, ravel, reshape, with_axis
from gpurt._api.operands import as_operand, converted, require_tensor
from gpurt._api.places import Indices, Places, along, as_indices, locate
from gpurt._api.ranges import arange
from gpurt._api.sorting import argsort
from gpurt._api.tensor import Tensor
from gpurt._core.choices import require_choice
from gpurt._core.dtypes import float32, int32, uint32
from gpurt._core.indexing import with_new_axes
from gpurt._core.shapes import as_axis
from gpurt._ops.indexing import FOLD, KEEP_LAST, SCATTER, SKIP

__all__ = ["put_along_axis", "scatter"]

Reduce = Literal["add", "multiply", "max", "min"] | None
# The function that combines two tensors, and its macro.
_REDUCTIONS = {
    "add": (arithmetic.add, "ADD"),
    "multiply": (arithmetic.multiply, "MUL"),
    "max": (arithmetic.maximum, "VMAX"),
    "min": (arithmetic.minimum, "VMIN"),
}


def put_along_axis(x: Tensor, /, indices: Any, values: Any, axis: int | None) -> None:
    """Assigns, in place, to the elements that `take_along_axis` gives."""
    op = "put_along_axis"
    require_tensor(op, x)
    target, axis = with_axis(op, x, axis)
    require_writable(op, x)
    put(op, _places_along(op, target, as_indices(op, indices), axis), values)
    if target._storage is not x._storage:
        assign(x, reshape(target, x.shape))


def scatter(x: Tensor, /, dim: int, index: Any, src: Any, *, reduce: Reduce = None) -> Tensor:
    """As PyTorch's: a copy of `x` with `src` in, or combined with, the elements `gather` gives.

    `reduce` is "add", "multiply", "max" or "min". Without it, the last value for an index wins.
    """
    require_tensor("scatter", x)
    axis, indices, y = as_axis("scatter", dim, x.ndim), as_indices("scatter", index), copied(x)
    src = as_operand("scatter", src, x._storage.context, x.dtype)
    values = corner("scatter", src, indices) if src.ndim else src
    places = _places_along("scatter", corner("scatter", y, indices, axis), indices, axis)
    put("scatter", places, values, reduce)
    return y


def put(
    op: str, places: Places, value: Any, reduce: Reduce = None, *, distinct: bool = False
) -> None:
    """The view must repeat along the axes where the offsets vary, and along no others."""
    x, view = places.x, places.view
    if reduce is not None:
        require_choice(op, "reduce", reduce, _REDUCTIONS)
    values = as_source(op, value, x, view.shape)
    if not view.size:
        return
    values = broadcast_to(copied(values) if values._storage is x._storage else values, view.shape)
    indexed = [axis for axis, size in enumerate(view.shape) if size > 1 and not view.strides[axis]]
    if reduce:
        places, values = _combined(op, places, values, indexed, reduce)
    elif not distinct and any(values._spec.strides[axis] for axis in indexed):
        places = places._replace(offsets=apply(KEEP_LAST, places.offsets))
    offsets = places.offsets
    for faults in places.faults:  # So that a run that is going to raise writes nothing.
        offsets = where(faults.any(), SKIP, offsets)
    apply_into(SCATTER, (x,), (values, offsets), view=places.view, aligned=places.aligned)


def _places_along(op: str, x: Tensor, indices: Indices, axis: int) -> Places:
    """Other axes along which `indices` vary get indices too, so that offsets tell rows apart."""
    view, picks = view_across(op, x, indices, axis), [along(x, axis, indices)]
    strides = list(view.strides)
    for other, size in enumerate(indices.shape):
        if size > 1 and strides[other]:
            every = arange(size, dtype=uint32, device=x.device)
            spread = every[(..., *[None] * (x.ndim - other - 1))]
            picks.append(along(x, other, spread, checked=False))
            strides[other] = 0
    return locate(op, x, view._replace(strides=tuple(strides)), picks)


def _combined(
    op: str, places: Places, values: Tensor, indexed: list[int], reduce: str
) -> tuple[Places, Tensor]:
    """Each place once, with its final value. Sorting fixes the order, which atomics would not."""
    (combine, macro), dtype = _REDUCTIONS[reduce], values.dtype
    others = [axis for axis in range(values.ndim) if axis not in indexed]
    view = with_new_axes(places.view.permute(others), 0, (places.offsets.size,))
    rows = reshape(values.transpose(*indexed, *others), view.shape)
    if dtype.itemsize < 4:
        rows = converted(op, rows, {"f": float32, "i": int32}.get(dtype.kind, uint32))
    order = argsort(ravel(places.offsets))
    keys, totals = (taken(op, x, order, 0, checked=False) for x in (ravel(places.offsets), rows))
    apply_into(FOLD, (totals,), (keys,), macro=macro)

    places = places._replace(view=view, offsets=keys[(..., *[None] * len(others))])
    totals = converted(op, combine(places.gather(), totals), dtype)
    keys[1:][keys[1:] == keys[:-1]] = SKIP
    return places, totals
