"""Argument rules that the layers on images share."""

from collections.abc import Callable, Sequence

from gpurt._api.feature_maps import FeatureMap
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import integers
from gpurt._core.spec import Shape

Sizes = int | Sequence[int]
_LARGEST = (1 << 30) - 1  # Shaders add these up in 32-bit integers.
AXES = {1: "length", 2: "height, width", 3: "depth, height, width"}
_LETTERS = {1: "L", 2: "H, W", 3: "D, H, W"}


def sizes(op: str, name: str, value: Sizes, rank: int, *, least: int) -> Shape:
    """One for each spatial axis."""
    given = integers(op, name, value)
    if len(given) not in (1, rank) or not all(least <= size <= _LARGEST for size in given):
        raise ArgumentError(
            f"{op}: {name} must be one integer or ({AXES[rank]}), from {least} to {_LARGEST:,}, "
            f"but got {value!r}."
        )
    return given if len(given) == rank else given * rank


def batched(
    op: str, x: FeatureMap, layer: Callable[[FeatureMap], FeatureMap], rank: int = 2
) -> FeatureMap:
    """Applies a layer on batches to a batch, or to a single image."""
    if x.ndim not in (rank + 1, rank + 2):
        axes = _LETTERS[rank]
        raise ShapeError(
            f"{op}: the input must be (N, C, {axes}) or (C, {axes}), but is {x.shape}."
        )
    if 0 in x.shape[-rank:]:
        raise ShapeError(f"{op}: the images of shape {x.shape} have no pixels.")
    return layer(x) if x.ndim == rank + 2 else layer(x[None])[0]
