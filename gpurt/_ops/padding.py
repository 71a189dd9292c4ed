"""Padding of any axes."""

from typing import NamedTuple

from gpurt._core.errors import ShapeError, UnsupportedError
from gpurt._core.spec import Spec
from gpurt._ops.plan import Op, Operand, Plan
from gpurt._ops.sites import dispatch_sites, in_passes, moving_macro, resized, xyz
from gpurt._ops.window import LONGEST_AXIS

_FOLDS = {"constant": 0, "edge": 0, "reflect": 1, "symmetric": 2, "wrap": 3}  # As in the shader.
MODES = tuple(_FOLDS)


class Margin(NamedTuple):
    """Of one axis. A negative width crops the result."""

    before: int = 0
    after: int = 0
    constants: tuple[int, int] = (0, 0)  # The bits of one element for each side.

    @property
    def has_width(self) -> bool:
        return bool(self.before or self.after)


def _infer(x: Spec, *, margins: tuple[Margin, ...], mode: str) -> Spec:
    lengths = {
        axis: margin.before + x.shape[axis] + margin.after
        for axis, margin in enumerate(margins)
        if margin.has_width
    }
    if mode != "constant" and any(length and not x.shape[a] for a, length in lengths.items()):
        raise ShapeError(
            f"pad: an empty axis of shape {x.shape} has nothing to repeat. Use mode='constant'."
        )
    if (crop := -min(min(margin[:2]) for margin in margins)) > LONGEST_AXIS:
        raise UnsupportedError(f"pad: crops up to {LONGEST_AXIS:,} elements, but got {crop:,}.")
    return resized("pad", x, lengths)


def _lower(plan: Plan, out: Operand, x: Operand, *, margins: tuple[Margin, ...], mode: str) -> None:
    """Some margin has a width; in an image, only on the pixel axes."""
    padded = tuple(axis for axis, margin in enumerate(margins) if margin.has_width)
    for y, source, axes in in_passes(plan, out, x, padded):
        worked = xyz((margins[axis] for axis in axes), Margin())
        dispatch_sites(
            plan,
            "sampling/pad.comp",
            (moving_macro(plan, x.spec),),
            (y, source),
            axes,
            constants={"FOLD": _FOLDS[mode], "CONSTANT": mode == "constant"},
            push={
                "before": [margin.before for margin in worked],
                "constants": [divmod(bits, 1 << 32)[::-1] for m in worked for bits in m.constants],
            },
        )


PAD = Op("pad", _infer, _lower, takes_images=True)
