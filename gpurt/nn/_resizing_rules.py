"""Where each output of a resized axis lies in the input, in exact arithmetic."""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from math import ceil, floor
from typing import NamedTuple

from gpurt._ops.padding import Margin
from gpurt._ops.resizing import Ruler

_HALF = Fraction(1, 2)
WHOLE_AXIS = Fraction(0), Fraction(1)


class Change(NamedTuple):
    """Of one axis. `old * scale` may exceed `new` by a fraction."""

    old: int
    new: int
    scale: Fraction
    region: tuple[Fraction, Fraction] = WHOLE_AXIS


Line = tuple[Fraction, Fraction]  # An origin and a step.


@lru_cache(maxsize=1024)
def exact(value: float) -> Fraction:
    """The ratio that was meant: 1.1 is 11/10, and 1 / 3 a third, though no float is either."""
    simple = Fraction(value).limit_denominator(1 << 20)
    return simple if float(simple) == value else Fraction(value)


def _centres(step: Fraction, shift: Fraction | int = 0) -> Line:
    return step / 2 - _HALF + shift, step


def _corners(change: Change, start: Fraction, end: Fraction) -> Line:
    gaps, span = change.new - 1, change.old - 1
    if gaps == 0:
        return (start + end) / 2 * span, Fraction(0)
    return start * span, (end - start) * span / gaps


def _aligned(change: Change) -> Line:
    return _corners(change, *WHOLE_AXIS) if change.new > 1 else (Fraction(0), Fraction(0))


# ONNX's coordinate transformation modes.
TRANSFORMS: dict[str, Callable[[Change], Line]] = {
    "half_pixel": lambda c: _centres(1 / c.scale),
    "half_pixel_symmetric": lambda c: _centres(1 / c.scale, (c.old - c.new / c.scale) / 2),
    "pytorch_half_pixel": lambda c: _centres(1 / c.scale) if c.new > 1 else _aligned(c),
    "align_corners": _aligned,
    "asymmetric": lambda c: (Fraction(0), 1 / c.scale),
    "tf_half_pixel_for_nn": lambda c: _centres(1 / c.scale, _HALF),
    "tf_crop_and_resize": lambda c: _corners(c, *c.region),
}


@lru_cache(maxsize=1024)
def ruler_for(axis: int, change: Change, transform: str, antialias: bool) -> Ruler:
    if change.new == 0:
        return Ruler(axis, 0)
    stretch = max(1 / change.scale, Fraction(1)) if antialias else Fraction(1)
    return Ruler(axis, change.new, *TRANSFORMS[transform](change), stretch)


def antialiased_corners(axis: int, change: Change) -> Ruler:
    """With both options, PyTorch takes the step between corners, but starts from a centre."""
    step = _aligned(change)[1]
    return Ruler(axis, change.new, *_centres(step), max(step, Fraction(1)))


def inside(ruler: Ruler, old: int) -> tuple[Ruler, Margin]:
    """The outputs that lie within the input, and how many lie before and after those."""
    if ruler.step:
        low, high = sorted((end - ruler.origin) / ruler.step for end in (0, old - 1))
        first = min(max(ceil(low), 0), ruler.length)
        count = max(min(floor(high) + 1, ruler.length) - first, 0)
    else:
        first, count = 0, ruler.length * (0 <= ruler.origin <= old - 1)
    kept = ruler._replace(length=count, origin=ruler.origin + first * ruler.step)
    return kept, Margin(first, ruler.length - first - count)
