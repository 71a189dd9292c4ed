"""Writes into a tensor, from a source that may overlap it."""

from typing import Any

from gpurt._api.execute import apply_into, require_writable
from gpurt._api.manipulation import copied
from gpurt._api.operands import as_operand
from gpurt._api.tensor import Tensor
from gpurt._core.shapes import require_broadcast
from gpurt._core.spec import Shape
from gpurt._ops.copying import COPY


def assign(target: Tensor, value: Any) -> None:
    require_writable("assignment", target)
    source = as_source("assignment", value, target, target.shape)
    if source._storage is target._storage and source._spec == target._spec:
        return  # Python ends `x[key] += y` with this.
    apply_into(COPY, (target,), (apart_from(target, source),))


def as_source(op: str, value: Any, target: Tensor, shape: Shape) -> Tensor:
    """`value` as a tensor that can fill a part of `target` with that shape."""
    source = as_operand(op, value, target._storage.context, target.dtype)
    while source.ndim > len(shape) and source.shape[0] == 1:
        source = source[0]
    require_broadcast(op, source.shape, shape)
    return source


def apart_from(target: Tensor, source: Tensor) -> Tensor:
    """`source`, or a copy if writing `target` element by element could change it."""
    overlaps = source._storage is target._storage and source._spec != target._spec
    return copied(source) if overlaps else source
