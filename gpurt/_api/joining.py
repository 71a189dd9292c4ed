"""Joins tensors into a new one, and splits one into views."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from gpurt._api.execute import apply
from gpurt._api.manipulation import at_least, copied, ravel, reshape
from gpurt._api.operands import require_tensor, unified_as_arrays
from gpurt._api.tensor import Axis, Tensor
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.indexing import with_new_axes
from gpurt._core.shapes import as_axis, integers, is_sequence, require_rank
from gpurt._core.spec import Shape
from gpurt._ops.joining import CONCAT

__all__ = [
    "append",
    "array_split",
    "column_stack",
    "concat",
    "concatenate",
    "dstack",
    "hstack",
    "roll",
    "split",
    "stack",
    "unstack",
    "vstack",
]


def concat(arrays: Sequence[Tensor], /, axis: int | None = 0) -> Tensor:
    """Joins tensors along an axis, or flattened with `axis=None`. Dtypes promote."""
    parts = _parts("concat", arrays)
    if axis is None:
        return apply(CONCAT, *map(ravel, parts), axis=0)
    return apply(CONCAT, *parts, axis=as_axis("concat", axis, parts[0].ndim))


concatenate = concat


def stack(arrays: Sequence[Tensor], /, axis: int = 0) -> Tensor:
    """Joins tensors of one shape along a new axis."""
    return stacked("stack", arrays, axis)


def stacked(op: str, arrays: Sequence[Tensor], axis: int) -> Tensor:
    first, *_ = parts = _parts(op, arrays)
    for x in parts:
        if x.shape != first.shape:
            raise ShapeError(
                f"{op}: the parts need one shape, but got {first.shape} and {x.shape}."
            )
    require_rank(op, first.ndim + 1)
    axis = as_axis(op, axis, first.ndim + 1)
    return apply(
        CONCAT, *(Tensor(x._storage, with_new_axes(x._spec, axis, (1,))) for x in parts), axis=axis
    )


def hstack(arrays: Sequence[Tensor], /) -> Tensor:
    """Joins along axis 1, or vectors end to end."""
    parts = [at_least(x, 1) for x in _parts("hstack", arrays)]
    return concat(parts, min(parts[0].ndim - 1, 1))


def vstack(arrays: Sequence[Tensor], /) -> Tensor:
    """Joins along axis 0. Vectors are rows."""
    return concat([at_least(x, 2) for x in _parts("vstack", arrays)])


def dstack(arrays: Sequence[Tensor], /) -> Tensor:
    """Joins along axis 2, after `atleast_3d`."""
    return concat([at_least(x, 3) for x in _parts("dstack", arrays)], 2)


def column_stack(arrays: Sequence[Tensor], /) -> Tensor:
    """Joins along axis 1. Vectors are columns."""
    return concat(
        [x if x.ndim > 1 else at_least(x, 2).T for x in _parts("column_stack", arrays)], 1
    )


def append(x: Tensor, /, values: Any, axis: int | None = None) -> Tensor:
    """A copy of `x` with `values` at its end. With no axis, both are flattened first."""
    return concat(_parts("append", (x, values)), axis)


def _parts(op: str, arrays: Any) -> tuple[Tensor, ...]:
    if not hasattr(arrays, "__len__") or not len(arrays):
        raise ArgumentError(
            f"{op}: takes a list or tuple of one tensor or more, but got {arrays!r}."
        )
    return unified_as_arrays(op, *arrays)


def unstack(x: Tensor, /, axis: int = 0) -> tuple[Tensor, ...]:
    """A view for each index along `axis`."""
    require_tensor("unstack", x)
    axis = as_axis("unstack", axis, x.ndim)
    return tuple(_part(x, axis, at) for at in range(x.shape[axis]))


def split(x: Tensor, /, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Tensor]:
    """Views of that many equal parts, or of the parts between those indices."""
    return _split("split", x, indices_or_sections, axis, evenly=True)


def array_split(
    x: Tensor, /, indices_or_sections: int | Sequence[int], axis: int = 0
) -> list[Tensor]:
    """As `split`, but the first parts may be longer by one."""
    return _split("array_split", x, indices_or_sections, axis, evenly=False)


def _split(op: str, x: Tensor, sections: Any, axis: int, *, evenly: bool) -> list[Tensor]:
    require_tensor(op, x)
    axis, cuts = as_axis(op, axis, x.ndim), integers(op, "indices_or_sections", sections)
    if not is_sequence(sections):
        (count,), size = cuts, x.shape[axis]
        if count < 1 or (evenly and size % count):
            raise ShapeError(f"{op}: axis {axis} of {x.shape} does not make {count} equal parts.")
        each, longer = divmod(size, count)
        cuts = tuple(accumulate([each + 1] * longer + [each] * (count - longer - 1)))
    return [_part(x, axis, slice(*ends)) for ends in pairwise((None, *cuts, None))]


def roll(x: Tensor, /, shift: int | Shape, axis: Axis = None) -> Tensor:
    """Shifts elements, which wrap around. With no axis, as if the tensor were flat."""
    require_tensor("roll", x)
    if axis is None:
        return reshape(roll(ravel(x), shift, 0), x.shape)
    shifts, axes = integers("roll", "shift", shift), integers("roll", "axis", axis)
    if len(shifts) == 1 or len(axes) == 1:
        shifts, axes = shifts * len(axes), axes * len(shifts)
    if len(shifts) != len(axes):
        raise ShapeError(f"roll: give one shift, or one for each of axes {axes}, but got {shifts}.")
    totals: Counter[int] = Counter()
    for at, by in zip(axes, shifts, strict=True):
        totals[as_axis("roll", at, x.ndim)] += by
    rolled = x
    for at, by in totals.items():
        if x.size and (cut := -by % x.shape[at]):
            rolled = concat(split(rolled, [cut], at)[::-1], at)
    return copied(x) if rolled is x else rolled


def _part(x: Tensor, axis: int, item: int | slice) -> Tensor:
    return x[(*[slice(None)] * axis, item)]
