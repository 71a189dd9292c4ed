"""NumPy's indexing rules. Integers, slices, `None` and `...` give a view; arrays pick from one."""

import operator
from collections.abc import Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpurt._core.errors import ArgumentError, IndexingError
from gpurt._core.shapes import require_rank
from gpurt._core.spec import Shape, Spec


class Selection(NamedTuple):
    """`view` is what a key leaves of the axes that no array indexes."""

    view: Spec
    # Each array of integers or bools, with the axes that it indexes.
    arrays: list[tuple[Any, range]]
    # Where among the view's axes those of the arrays go.
    position: int


def select(spec: Spec, key: Any, on_device: type | tuple[()] = ()) -> Selection:
    """Arrays of the type `on_device` are left as they are. All others become NumPy's."""
    items = [_as_item(item, on_device) for item in (key if isinstance(key, tuple) else (key,))]
    unnamed = spec.ndim - sum(map(_axes_named, items))
    if unnamed < 0:
        raise IndexingError(
            f"{spec.ndim - unnamed} indices are too many for a tensor of shape {spec.shape}."
        )
    ellipses = sum(item is ... for item in items)
    if ellipses > 1:
        raise IndexingError("An index can hold `...` only once.")

    shape: list[int] = []
    strides: list[int] = []
    arrays: list[tuple[Any, range]] = []
    # Beside arrays, integers count as arrays. For each, the view's axes and the items before it.
    picks: list[tuple[int, int]] = []
    offset, axis = spec.offset, 0
    for at, item in enumerate(items if ellipses else (*items, ...)):
        end = axis + (unnamed if item is ... else _axes_named(item))
        if item is ...:
            shape += spec.shape[axis:end]
            strides += spec.strides[axis:end]
        elif item is None:
            shape.append(1)
            strides.append(0)
        elif isinstance(item, slice):
            chosen, stride = _as_range(item, spec.shape[axis]), spec.strides[axis]
            shape.append(len(chosen))
            strides.append(stride * chosen.step if len(chosen) > 1 else stride)
            offset += stride * chosen.start if chosen else 0
        elif isinstance(item, int):
            if not -spec.shape[axis] <= item < spec.shape[axis]:
                raise IndexingError(
                    f"Index {item} is out of range for axis {axis} of {spec.shape}."
                )
            offset += spec.strides[axis] * (item % spec.shape[axis])
            picks.append((len(shape), at))
        else:
            if item.dtype.kind == "b" and item.shape != spec.shape[axis:end]:
                raise IndexingError(
                    f"A mask of shape {item.shape} does not match {spec.shape} from axis {axis} on."
                )
            arrays.append((item, range(axis, end)))
            picks.append((len(shape), at))
        axis = end
    require_rank("indexing", len(shape))
    together = picks and picks[-1][1] - picks[0][1] < len(picks)
    view = Spec(tuple(shape), tuple(strides), offset, spec.dtype)
    return Selection(view, arrays, picks[0][0] if together else 0)


def with_new_axes(spec: Spec, at: int, shape: Shape, strides: Shape | None = None) -> Spec:
    """`spec` with more axes. Unless they have strides, it repeats along them."""
    return spec._replace(
        shape=(*spec.shape[:at], *shape, *spec.shape[at:]),
        strides=(*spec.strides[:at], *(strides or (0,) * len(shape)), *spec.strides[at:]),
    )


def host_indices(value: Any) -> NDArray[Any]:
    """Its dtype is still to be checked."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise IndexingError(f"Cannot index with this {type(value).__name__}: {error}") from None
    return array if array.size or hasattr(value, "dtype") else array.astype(np.int64)


def _as_item(item: Any, on_device: type | tuple[()]) -> Any:
    if item is None or item is ... or type(item) in (int, slice):
        return item
    is_array = isinstance(item, bool | np.bool_ | Sized)
    if not is_array and hasattr(item, "__index__"):
        return operator.index(item)
    array: Any = item if isinstance(item, on_device) else host_indices(item)
    if array.dtype.kind not in "biu":
        what = f"An array of {array.dtype}" if array.ndim else repr(item)
        raise IndexingError(
            f"{what} is not an index. Use integers, slices, None, `...`, or arrays of integers or "
            "bools."
        )
    return array


def _axes_named(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return 1 if isinstance(item, int | slice) or item.dtype.kind != "b" else int(item.ndim)


def _as_range(item: slice, size: int) -> range:
    try:
        return range(size)[item]
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"Cannot index with {item}: {error}.") from None
