"""Resizing of any axes."""

from contextlib import nullcontext
from fractions import Fraction
from math import ceil, prod
from typing import NamedTuple

from gpurt._core.dtypes import float32
from gpurt._core.errors import UnsupportedError
from gpurt._core.spec import Spec
from gpurt._ops.plan import Op, Operand, Plan, type_macro
from gpurt._ops.sites import (
    as_tensors,
    dispatch_sites,
    fixed_point,
    in_passes,
    most_axes,
    moving_macro,
    named_xyz,
    resized,
    xyz,
)

RADII = {"linear": 1, "cubic": 2}
# Past this many taps, a pass for each axis is less work than one over all of them.
_MOST_TAPS_AT_ONCE = 256
_OTHER_ITERATIONS = 64  # Of the shader's short loops, at most.
# Moves a tie below itself. It is less than the gap to any other position, and more than the error.
_HAIR = Fraction(1, 1 << 31)
# Each rounding is the shader's floor or its rounding of halves upward, from a shifted origin.
ROUNDINGS = {
    "floor": ("NEAREST", Fraction(0)),
    "ceil": ("NEAREST", 1 - _HAIR),
    "round_prefer_floor": ("NEAREST_ROUND", -_HAIR),
    "round_prefer_ceil": ("NEAREST_ROUND", Fraction(0)),
}


class Ruler(NamedTuple):
    """Output i of an axis is the input at origin + i * step."""

    axis: int
    length: int
    origin: Fraction = Fraction(0)
    step: Fraction = Fraction(1)
    stretch: Fraction = Fraction(1)  # Of the filter, against aliasing.


class Filter(NamedTuple):
    kind: str  # One of RADII or ROUNDINGS.
    cubic_a: float = -0.75
    excludes_outside: bool = False


def _infer(x: Spec, *, rulers: tuple[Ruler, ...], filter: Filter) -> Spec:
    return resized("resize", x, {ruler.axis: ruler.length for ruler in rulers})


def _lower(
    plan: Plan, out: Operand, x: Operand, *, rulers: tuple[Ruler, ...], filter: Filter
) -> None:
    """There is a ruler at least; for an image, only on the pixel axes."""
    given = {ruler.axis: ruler for ruler in rulers}
    taps = {ruler.axis: _taps(plan, ruler, filter) for ruler in rulers}
    # Shrinking first keeps what lies between passes small.
    axes = tuple(sorted(taps, key=lambda axis: out.spec.shape[axis] / x.spec.shape[axis]))
    singly = (len(axes) > 1 or x.spec.is_image) and prod(taps.values()) > _MOST_TAPS_AT_ONCE
    blends_in_passes = filter.kind in RADII and (singly or len(axes) > most_axes(x.spec))
    with as_tensors(plan, out, x, float32) if blends_in_passes else nullcontext((out, x)) as ends:
        for y, source, worked in in_passes(plan, *ends, axes, singly=singly):
            along = [given.get(axis, Ruler(axis, y.spec.shape[axis])) for axis in worked]
            _dispatch(plan, y, source, along, [taps.get(axis, 1) for axis in worked], filter)


def _taps(plan: Plan, ruler: Ruler, filter: Filter) -> int:
    taps = 2 * ceil(RADII[filter.kind] * ruler.stretch) if filter.kind in RADII else 1
    limit = plan.caps.max_loop_iterations
    if limit and taps > limit - _OTHER_ITERATIONS:
        raise UnsupportedError(
            f"resize: antialiasing axis {ruler.axis} down to {ruler.length} takes {taps:,} inputs "
            "for each output, which is more than this device loops over. Shrink in two steps."
        )
    return taps


def _dispatch(
    plan: Plan, y: Operand, x: Operand, rulers: list[Ruler], taps: list[int], filter: Filter
) -> None:
    constants: dict[str, float] = {}
    if filter.kind in ROUNDINGS:
        macro, shift = ROUNDINGS[filter.kind]
        macros = macro, moving_macro(plan, x.spec)
    else:
        macros, shift = (filter.kind.upper(), type_macro(x.spec.dtype)), Fraction(0)
        constants = {
            **named_xyz("TAPS", taps),
            "CUBIC_A": filter.cubic_a,
            "EXCLUDES_OUTSIDE": filter.excludes_outside,
            "NORMALIZES": filter.excludes_outside or any(ruler.stretch > 1 for ruler in rulers),
        }
    three = xyz(rulers, Ruler(0, 1))
    dispatch_sites(
        plan,
        "sampling/resize.comp",
        macros,
        (y, x),
        tuple(ruler.axis for ruler in rulers),
        constants=constants,
        push={
            "origins": [fixed_point(ruler.origin + shift, 2) for ruler in three],
            "steps": [fixed_point(ruler.step, 3) for ruler in three],
            "sharpness": [float(1 / ruler.stretch) for ruler in three],
        },
    )


RESIZE = Op("resize", _infer, _lower, takes_images=True)
