"""Padding."""

from collections.abc import Sequence

from gpurt._api.evaluation import as_array
from gpurt._api.feature_maps import FeatureMap, on_tensor
from gpurt._api.padding import bits_of, padded
from gpurt._core.choices import require_choice
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import integers
from gpurt._ops.padding import Margin

__all__ = ["pad"]

_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def pad(
    input: FeatureMap, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> FeatureMap:
    """Pads by (before, after) for the last axis, then for the one before it. Negatives crop."""
    require_choice("pad", "mode", mode, _MODES)
    if mode != "constant" and value is not None and value != 0:
        raise ArgumentError(f"pad: mode {mode!r} takes no value, but got {value!r}.")
    x, widths = as_array("pad", input), integers("pad", "pad", pad)
    if len(widths) % 2 or len(widths) > 2 * x.ndim:
        raise ArgumentError(
            f"pad: takes two widths for each of the last axes of shape {x.shape}, but got {widths}."
        )
    bits = bits_of("pad", 0 if value is None else value, x.dtype)
    widths += (0, 0) * x.ndim
    margins = [Margin(widths[2 * k], widths[2 * k + 1], (bits, bits)) for k in range(x.ndim)][::-1]
    for length, margin in zip(x.shape, margins, strict=True):
        _require_fit(mode, length, margin)
    if mode == "circular" and min(widths, default=0) < 0:  # Only what is kept wraps around.
        kept = tuple(slice(max(-m.before, 0), m.after if m.after < 0 else None) for m in margins)
        added = [Margin(max(m.before, 0), max(m.after, 0)) for m in margins]
        return on_tensor(x, lambda x: padded(x[kept], added, "wrap"))
    return padded(x, margins, _MODES[mode])


def _require_fit(mode: str, length: int, margin: Margin) -> None:
    widths = margin.before, margin.after
    if length + sum(widths) < 0:
        raise ShapeError(f"pad: {widths} crops more than the {length} elements of its axis.")
    widest = {"reflect": length - 1, "circular": length}.get(mode)
    if widest is not None and max(widths) > max(widest, 0):
        raise ShapeError(
            f"pad: mode {mode!r} adds at most {widest} elements to an axis of {length}, but got "
            f"{widths}. gpurt.pad takes any width."
        )
