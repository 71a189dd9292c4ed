"""Resizing, by ONNX's rules and by PyTorch's."""

from collections.abc import Sequence
from fractions import Fraction
from math import floor, isfinite
from numbers import Real
from typing import Any

import numpy as np

from gpurt._api import mathematics
from gpurt._api.evaluation import as_array
from gpurt._api.feature_maps import FeatureMap, apply_along, float_map, on_tensor
from gpurt._api.operands import converted
from gpurt._api.padding import bits_of, padded
from gpurt._api.pooling import averages
from gpurt._api.tensor import Tensor
from gpurt._core.choices import require_choice
from gpurt._core.dtypes import float32
from gpurt._core.errors import ArgumentError, ShapeError, UnsupportedError
from gpurt._core.shapes import as_axes, integers, is_sequence
from gpurt._core.spec import Shape
from gpurt._ops.padding import Margin
from gpurt._ops.pooling import adaptive
from gpurt._ops.resizing import RADII, RESIZE, ROUNDINGS, Filter, Ruler
from gpurt.nn._resizing_rules import (
    TRANSFORMS,
    Change,
    antialiased_corners,
    exact,
    inside,
    ruler_for,
)

__all__ = ["interpolate", "resize"]

_POLICIES = {"stretch": None, "not_larger": min, "not_smaller": max}
# PyTorch's modes: the filter, and the number of axes that the name implies.
_MODES = {
    "nearest": ("floor", None),
    "nearest-exact": ("round_prefer_ceil", None),
    "linear": ("linear", 1),
    "bilinear": ("linear", 2),
    "trilinear": ("linear", 3),
    "bicubic": ("cubic", 2),
    "area": ("area", None),
}


def resize(
    input: FeatureMap,
    sizes: Sequence[int] | None = None,
    scales: Sequence[float | Fraction] | None = None,
    *,
    axes: Sequence[int] | None = None,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    cubic_coeff_a: float = -0.75,
    exclude_outside: bool = False,
    antialias: bool = False,
    keep_aspect_ratio_policy: str = "stretch",
    roi: Sequence[float] | None = None,
    extrapolation_value: float = 0.0,
) -> FeatureMap:
    """ONNX's Resize. Without `axes`, the sizes or scales are those of the last axes."""
    op, transform = "resize", coordinate_transformation_mode
    require_choice(op, "mode", mode, ("nearest", *RADII))
    require_choice(op, "coordinate_transformation_mode", transform, TRANSFORMS)
    require_choice(op, "nearest_mode", nearest_mode, ROUNDINGS)
    require_choice(op, "keep_aspect_ratio_policy", keep_aspect_ratio_policy, _POLICIES)
    if antialias and mode == "nearest":
        raise ArgumentError("resize: antialias needs mode='linear' or 'cubic', not 'nearest'.")
    if (sizes is None) == (scales is None):
        raise ArgumentError("resize: takes either sizes or scales.")
    x = as_array(op, input)
    wanted = _numbers(op, "scales", scales) if sizes is None else integers(op, "sizes", sizes)
    along = as_axes(op, range(x.ndim)[-len(wanted) :] if axes is None else axes, x.ndim)
    if len(wanted) != len(along):
        raise ShapeError(f"resize: got {wanted} for the axes {along} of shape {x.shape}.")
    old = tuple(x.shape[axis] for axis in along)
    changes = _scaled(op, old, wanted) if sizes is None else _sized(op, old, wanted)
    if sizes is not None and (choose := _POLICIES[keep_aspect_ratio_policy]) and changes:
        scale = choose(change.scale for change in changes)
        changes = [Change(n, floor(n * scale + Fraction(1, 2)), scale) for n in old]
    if crops := transform == "tf_crop_and_resize":
        changes = _with_regions(changes, roi)

    rulers = [
        ruler_for(axis, change, transform, bool(antialias))
        for axis, change in zip(along, changes, strict=True)
        if change != (change.old, change.old, 1, (0, 1))
    ]
    (a,) = _numbers(op, "cubic_coeff_a", [cubic_coeff_a])
    filter = Filter(nearest_mode if mode == "nearest" else mode, float(a), bool(exclude_outside))
    if crops:
        return _cropped(x, rulers, filter, bits_of(op, extrapolation_value, x.dtype))
    return _resampled(op, x, rulers, filter)


def interpolate(
    input: FeatureMap,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> FeatureMap:
    """Resizes the axes after (N, C), by PyTorch's rules."""
    op = "interpolate"
    require_choice(op, "mode", mode, _MODES)
    x, (kind, dims) = as_array(op, input), _MODES[mode]
    if x.ndim - 2 not in ((dims,) if dims else (1, 2, 3)):
        raise ShapeError(
            f"{op}: mode {mode!r} takes (N, C) and then {dims or '1 to 3'} axes, but got {x.shape}."
        )
    if kind not in RADII and (align_corners is not None or antialias):
        raise ArgumentError(f"{op}: mode {mode!r} takes neither align_corners nor antialias.")
    changes = _spatial_changes(x.shape[2:], size, scale_factor, recompute_scale_factor)
    if recompute_scale_factor or align_corners:
        changes = _sized(op, x.shape[2:], [change.new for change in changes])
    if kind == "area":
        return averages(float_map(op, x), adaptive(x.shape[2:], tuple(c.new for c in changes)))

    transform = (
        "align_corners" if align_corners else "asymmetric" if mode == "nearest" else "half_pixel"
    )
    rulers = [
        antialiased_corners(axis, change)
        if antialias and align_corners
        else ruler_for(axis, change, transform, bool(antialias))
        for axis, change in enumerate(changes, 2)
        if change.new != change.old
    ]
    filter = Filter(kind, -0.5, excludes_outside=True) if antialias else Filter(kind)
    return _resampled(op, x, rulers, filter)


def _resampled(op: str, x: FeatureMap, rulers: Sequence[Ruler], filter: Filter) -> FeatureMap:
    def run(x: FeatureMap) -> FeatureMap:
        return apply_along(RESIZE, x, (r.axis for r in rulers), rulers=tuple(rulers), filter=filter)

    def rounded(x: Tensor) -> Tensor:
        limits = np.iinfo(x.dtype)
        y = mathematics.round(_resampled(op, converted(op, x, float32), rulers, filter))
        return converted(op, mathematics.clip(y, limits.min, limits.max), x.dtype)

    if filter.kind in ROUNDINGS or x.dtype.kind == "f":
        return run(x)
    if x.dtype.kind == "b" or x.dtype.itemsize > 2:  # float32 would lose some of their bits.
        raise UnsupportedError(
            f"{op}: blends floats, and integers of 8 and 16 bits, but got {x.dtype}. Convert it, "
            "or use mode='nearest'."
        )
    return on_tensor(x, rounded)


def _cropped(x: FeatureMap, rulers: Sequence[Ruler], filter: Filter, bits: int) -> FeatureMap:
    """Outputs that lie outside the input are padding."""
    kept, margins = [], [Margin()] * x.ndim
    for ruler in rulers:
        within, margin = inside(ruler, x.shape[ruler.axis])
        kept.append(within)
        margins[ruler.axis] = margin._replace(constants=(bits, bits))
    y = _resampled("resize", x, kept, filter)
    return padded(y, margins, "constant") if any(m.has_width for m in margins) else y


def _spatial_changes(old: Shape, size: Any, factor: Any, recompute: bool | None) -> list[Change]:
    op = "interpolate"
    if (size is None) == (factor is None) or (recompute and size is not None):
        raise ArgumentError(
            f"{op}: takes either size, or scale_factor and perhaps recompute_scale_factor."
        )
    name, given = ("scale_factor", factor) if size is None else ("size", size)
    values = list(given) if is_sequence(given) else [given] * len(old)
    if len(values) != len(old):
        raise ShapeError(f"{op}: {name} must be one number, or one for each of {old}: got {given}.")
    if size is None:
        changes = _scaled(op, old, _numbers(op, name, values))
    else:
        changes = _sized(op, old, integers(op, name, values))
    if not all(change.new for change in changes):
        raise ShapeError(f"{op}: {name} {given} leaves no pixels of {old}.")
    return changes


def _sized(op: str, old: Shape, sizes: Sequence[Any]) -> list[Change]:
    pairs = list(zip(old, sizes, strict=True))
    if any(new < 0 or (new and not n) for n, new in pairs):
        raise ShapeError(f"{op}: cannot make the sizes {tuple(sizes)} from {old}.")
    return [Change(n, new, Fraction(new, n) if n else Fraction(1)) for n, new in pairs]


def _scaled(op: str, old: Shape, scales: Sequence[float]) -> list[Change]:
    if not all(0 < scale < 1 << 32 for scale in scales):
        raise ArgumentError(f"{op}: scales must lie between 0 and 2**32, but got {scales}.")
    return [Change(n, floor(n * s), exact(s)) for n, s in zip(old, scales, strict=True)]


def _with_regions(changes: list[Change], roi: Sequence[float] | None) -> list[Change]:
    bounds = [] if roi is None else [exact(bound) for bound in _numbers("resize", "roi", roi)]
    if len(bounds) != 2 * len(changes):
        raise ArgumentError(
            f"resize: tf_crop_and_resize needs a roi of {len(changes)} starts and then as many "
            f"ends, but got {roi!r}."
        )
    return [c._replace(region=(bounds[k], bounds[len(changes) + k])) for k, c in enumerate(changes)]


def _numbers(op: str, name: str, values: Any) -> tuple[Any, ...]:
    """As floats, but a fraction stays exact."""
    given = list(values) if is_sequence(values) else [values]
    numbers = [value.item() if getattr(value, "shape", None) == () else value for value in given]
    if not all(isinstance(number, Real) and isfinite(number) for number in numbers):
        raise ArgumentError(f"{op}: {name} must be finite numbers, but got {values!r}.")
    return tuple(n if isinstance(n, Fraction) else float(n) for n in numbers)
