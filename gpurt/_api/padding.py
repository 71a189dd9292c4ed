"""Padding."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from gpurt._api.evaluation import as_array
from gpurt._api.feature_maps import FeatureMap, apply_along
from gpurt._core.choices import require_choice
from gpurt._core.dtypes import DType
from gpurt._core.errors import ArgumentError, Error, UnsupportedError
from gpurt._core.shapes import as_axes, integers
from gpurt._ops.padding import MODES, PAD, Margin

__all__ = ["pad"]

_OTHER_MODES = ("empty", "linear_ramp", "maximum", "mean", "median", "minimum")


def pad(
    array: FeatureMap,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Any = None,
    reflect_type: str | None = None,
    **others: Any,
) -> FeatureMap:
    """As `np.pad`, in the modes constant, edge, reflect, symmetric and wrap."""
    if callable(mode) or mode in _OTHER_MODES:
        raise UnsupportedError(f"pad: mode {mode!r} is not supported. Use {', '.join(MODES)}.")
    require_choice("pad", "mode", mode, MODES)
    unused = list(others)
    if constant_values is not None and mode != "constant":
        unused.append("constant_values")
    if reflect_type is not None and mode not in ("reflect", "symmetric"):
        unused.append("reflect_type")
    if unused:
        raise ArgumentError(f"pad: mode {mode!r} does not take {' or '.join(unused)}.")
    if reflect_type not in (None, "even"):
        raise UnsupportedError(f"pad: reflect_type {reflect_type!r} is not supported. Use 'even'.")

    x = as_array("pad", array)
    if isinstance(pad_width, Mapping):
        given = dict(zip(as_axes("pad", pad_width, x.ndim), pad_width.values(), strict=True))
        pad_width = [_pairs("pad_width", given.get(axis, 0), 1)[0] for axis in range(x.ndim)]
    widths = [integers("pad", "pad_width", pair) for pair in _pairs("pad_width", pad_width, x.ndim)]
    if any(min(pair) < 0 for pair in widths):
        raise ArgumentError(f"pad: pad_width cannot be negative, but is {widths}. Slice to crop.")
    values = _pairs("constant_values", 0 if constant_values is None else constant_values, x.ndim)
    margins = [
        Margin(before, after, (bits_of("pad", first, x.dtype), bits_of("pad", last, x.dtype)))
        for (before, after), (first, last) in zip(widths, values, strict=True)
    ]
    return padded(x, margins, mode)


def padded(x: FeatureMap, margins: Sequence[Margin], mode: str) -> FeatureMap:
    """Takes a margin for each axis."""
    axes = (axis for axis, margin in enumerate(margins) if margin.has_width)
    return apply_along(PAD, x, axes, margins=tuple(margins), mode=mode)


def bits_of(op: str, value: Any, dtype: DType) -> int:
    """A number as one element. It is truncated for an integer dtype, but never wrapped around."""
    number = value.item() if getattr(value, "size", None) == 1 else value
    try:
        if not isinstance(number, Real):
            raise ValueError
        with np.errstate(over="ignore"):
            return int(dtype.type(number).view(f"u{dtype.itemsize}"))
    except (ValueError, OverflowError):
        raise ArgumentError(f"{op}: cannot fill {dtype} with {value!r}.") from None


def _pairs(name: str, value: Any, ndim: int) -> list[list[Any]]:
    try:
        given = np.asarray(value, object)  # Keeps each integer exact, whatever its neighbours are.
        return list(np.broadcast_to(given, (ndim, 2)).tolist())
    except Error:
        raise
    except ValueError:
        raise ArgumentError(
            f"pad: {name} must be a number, (before, after), or such a pair for each of the {ndim} "
            f"axes, but got {value!r}."
        ) from None
