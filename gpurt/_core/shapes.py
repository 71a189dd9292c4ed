"""Checks on the shapes, axes and sizes that callers pass."""

import operator
from collections.abc import Iterable
from itertools import zip_longest
from numbers import Real
from typing import Any

from gpurt._core.dtypes import as_float64
from gpurt._core.errors import ArgumentError, IndexingError, ShapeError
from gpurt._core.spec import Shape

MOST_AXES = 64  # As in NumPy, which could not take more to the host.


def _index(value: Any) -> int:
    if isinstance(value, bool):  # Most likely a flag in the wrong position.
        raise TypeError
    return operator.index(value)


def integer(op: str, name: str, value: Any) -> int:
    try:
        return _index(value)
    except TypeError:
        raise ArgumentError(f"{op}: {name} must be an integer, but got {value!r}.") from None


def is_sequence(value: Any) -> bool:
    return (
        isinstance(value, Iterable)
        and not isinstance(value, str)
        and getattr(value, "shape", None) != ()
    )


def integers(op: str, name: str, value: Any) -> Shape:
    """One integer, or a sequence of them, as a tuple."""
    if type(value) is int:  # These two are most calls, which are worth the shortcut.
        return (value,)
    if type(value) is tuple and {int}.issuperset(map(type, value)):
        return value
    try:
        return tuple(map(_index, value if is_sequence(value) else (value,)))
    except TypeError:
        raise ArgumentError(
            f"{op}: {name} must be an integer or a tuple of integers, but got {value!r}."
        ) from None


def non_negative(op: str, name: str, value: Any) -> float:
    if not isinstance(value, Real) or not as_float64(value) >= 0:
        raise ArgumentError(f"{op}: {name} must be a number, zero or more, but got {value!r}.")
    return abs(as_float64(value))  # Never -0.0.


def as_shape(op: str, value: Any) -> Shape:
    shape = integers(op, "shape", value)
    if any(size < 0 for size in shape):
        raise ShapeError(f"{op}: sizes cannot be negative, but the shape is {shape}.")
    require_rank(op, len(shape))
    return shape


def require_rank(op: str, ndim: int) -> None:
    if ndim > MOST_AXES:
        raise ShapeError(
            f"{op}: a tensor has at most {MOST_AXES} axes, but this would have {ndim}. Merge some "
            "with reshape, or squeeze those of size 1."
        )


def as_axes(op: str, value: Any, ndim: int) -> Shape:
    """Distinct axes, counted from the front, in the order given."""
    if type(value) is int and -ndim <= value < ndim:  # Most calls, which are worth the shortcut.
        return (value % ndim,)
    given = integers(op, "axis", value)
    for axis in given:
        if not -ndim <= axis < ndim:
            valid = f"Use {-ndim} to {ndim - 1}." if ndim else "It has no axes."
            raise IndexingError(f"{op}: axis {axis} is out of range for a {ndim}-D tensor. {valid}")
    axes = tuple(axis % ndim for axis in given)
    if len(set(axes)) < len(axes):
        raise ShapeError(f"{op}: {given} names an axis twice.")
    return axes


def axes_or_all(op: str, value: Any, ndim: int) -> Shape:
    return tuple(range(ndim)) if value is None else as_axes(op, value, ndim)


def as_axis(op: str, value: Any, ndim: int) -> int:
    return as_axes(op, integer(op, "axis", value), ndim)[0]


def broadcast_shapes(op: str, *shapes: Shape) -> Shape:
    """NumPy's own function stops at 32 axes, and reports a large result as a mismatch."""
    axes = [set(sizes) - {1} for sizes in zip_longest(*map(reversed, shapes), fillvalue=1)]
    if any(len(sizes) > 1 for sizes in axes):
        raise ShapeError(
            f"{op}: shapes {' and '.join(map(str, shapes))} do not broadcast. Counting from the "
            "last axis, sizes must be equal or 1."
        )
    return tuple(max(sizes, default=1) for sizes in reversed(axes))


def require_broadcast(op: str, shape: Shape, target: Shape) -> None:
    if broadcast_shapes(op, shape, target) != target:
        raise ShapeError(f"{op}: shape {shape} does not broadcast to {target}; it would grow it.")
