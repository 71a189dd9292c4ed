"""The pixels that onnxruntime picks in a nearest Resize, where they are not the exact ones.

It works positions out in float32, so one that lies exactly on a pixel, or between two, can fall to
the other side. That happens for a few pairs of sizes in a hundred, such as 14 to 32.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpurt._core.spec import Shape
from gpurt._onnx.definition import Floats, Host

# From an output's index, the scale, and the old and new lengths.
_POSITIONS: dict[str, Callable[..., Any]] = {
    "asymmetric": lambda at, scale, old, new: at / scale,
    "half_pixel": lambda at, scale, old, new: (at + 0.5) / scale - 0.5,
    "pytorch_half_pixel": lambda at, scale, old, new: ((at + 0.5) / scale - 0.5) * (new > 1),
    "tf_half_pixel_for_nn": lambda at, scale, old, new: (at + 0.5) / scale,
    "align_corners": lambda at, scale, old, new: at * (old - 1) / max(new - 1, 1),
}
_TIE = 1e-6  # It takes what is this close to a half for one.
_ROUNDINGS: dict[str, Callable[[Host], Host]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda x: np.ceil(x - 0.5 - _TIE),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5 + _TIE),
}
_LONGEST = 1 << 20  # Past this, float32 positions are simply wrong.


def picks(
    shape: Shape, axes: Shape, sizes: Shape, scales: Floats, transform: str, rounding: str
) -> list[Host | None] | None:
    """For each axis its sources, or None if it stays. None if the exact positions pick the same."""
    found: list[Host | None] = []
    differs = False
    for at, axis in enumerate(axes):
        old = shape[axis]
        new = sizes[at] if sizes else np.floor(np.float32(scales[at]) * np.float32(old))
        if transform not in _POSITIONS or not (old and 0 < new <= _LONGEST):
            return None
        new = int(new)
        scale = new / old if sizes else scales[at]
        rough, exact = (
            _POSITIONS[transform](np.arange(new, dtype=kind), kind(scale), old, new)
            for kind in (np.float32, np.float64)
        )
        theirs, ours = (
            _ROUNDINGS[rounding](x).clip(0, old - 1).astype(np.int64)
            for x in (rough.astype(np.float64), exact.round(5))
        )
        found.append(None if scale == 1 else theirs)
        differs |= scale != 1 and not np.array_equal(theirs, ours)
    return found if differs else None
