"""NumPy's basic indexing: integers, slices, `None` and `...`, which all give views."""

from typing import Any

import numpy as np

from gpurt._core.errors import ArgumentError, IndexingError, UnsupportedError
from gpurt._core.spec import Spec


def select(spec: Spec, key: Any) -> Spec:
    shape: list[int] = []
    strides: list[int] = []
    offset = spec.offset
    axes = iter(range(spec.ndim))
    for item in _one_item_per_axis(key, spec):
        if item is None:
            shape.append(1)
            strides.append(0)
            continue
        axis = next(axes)
        size, stride = spec.shape[axis], spec.strides[axis]
        if isinstance(item, slice):
            chosen = _as_range(item, size)
            shape.append(len(chosen))
            strides.append(stride * chosen.step if len(chosen) > 1 else stride)
            offset += stride * chosen.start if chosen else 0
        elif -size <= int(item) < size:
            offset += stride * (int(item) % size)
        else:
            raise IndexingError(f"Index {item} is out of range for axis {axis} of {spec.shape}.")
    return Spec(tuple(shape), tuple(strides), offset, spec.dtype)


def _one_item_per_axis(key: Any, spec: Spec) -> list[Any]:
    items = list(key) if isinstance(key, tuple) else [key]
    for item in items:
        if isinstance(item, float | np.floating | str):
            raise IndexingError(f"{item!r} is not an index. Use an integer or a slice.")
        basic = item is None or item is ... or isinstance(item, int | np.integer | slice)
        if isinstance(item, bool) or not basic:
            raise UnsupportedError(
                f"Indexing with a {type(item).__name__} is not supported. Use integers, slices, "
                "None and `...`."
            )
    named = sum(item is not None and item is not ... for item in items)
    if named > spec.ndim:
        raise IndexingError(f"{named} indices are too many for a tensor of shape {spec.shape}.")
    if items.count(...) > 1:
        raise IndexingError("An index can hold `...` only once.")
    at = items.index(...) if ... in items else len(items)
    return [*items[:at], *[slice(None)] * (spec.ndim - named), *items[at + 1 :]]


def _as_range(item: slice, size: int) -> range:
    try:
        return range(size)[item]
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"Cannot index with {item}: {error}.") from None
