"""Rules for the sizes, windows and batches that spatial layers take."""

from collections.abc import Callable, Sequence
from operator import sub
from typing import Any

from gpurt._api.feature_maps import FeatureMap
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import integers, is_sequence
from gpurt._core.spec import Shape
from gpurt._ops.window import LONGEST_AXIS, Window

Sizes = int | Sequence[int]
# One size for all sides, or for each axis one size or (before, after).
Padding = int | Sequence[int | Sequence[int]]
AXES = {1: "length", 2: "height, width", 3: "depth, height, width"}
_LETTERS = {1: "L", 2: "H, W", 3: "D, H, W"}


def sizes(op: str, name: str, value: Sizes, rank: int, *, least: int) -> Shape:
    """One for each spatial axis."""
    given = integers(op, name, value)
    if len(given) not in (1, rank) or not all(least <= size <= LONGEST_AXIS for size in given):
        raise ArgumentError(
            f"{op}: {name} must be one integer or ({AXES[rank]}), from {least} to "
            f"{LONGEST_AXIS:,}, but got {value!r}."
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


def sliding_window(
    op: str, size: Shape, stride: Sizes, padding: Padding | str, dilation: Sizes
) -> Window:
    rank = len(size)
    window = Window.of_one_pixel(rank)._replace(
        size=size,
        stride=sizes(op, "stride", stride, rank, least=1),
        dilation=sizes(op, "dilation", dilation, rank, least=1),
    )
    if not isinstance(padding, str):
        before, after = sides(op, "padding", padding, rank)
        return window._replace(before=before, after=after)
    if padding == "valid":
        return window
    if padding != "same" or max(window.stride) > 1:
        raise ArgumentError(
            f"{op}: padding must be sizes, 'valid', or 'same' with a stride of 1, but got "
            f"{padding!r} with stride {window.stride}."
        )
    before = tuple(reach // 2 for reach in window.reach)
    return window._replace(before=before, after=tuple(map(sub, window.reach, before)))


def refuse_named_padding(op: str, padding: object) -> None:
    if isinstance(padding, str):
        raise ArgumentError(f"{op}: padding must be sizes, but got {padding!r}.")


def sides(op: str, name: str, padding: Any, rank: int) -> tuple[Shape, Shape]:
    if not is_sequence(padding) or not any(map(is_sequence, padding)):
        each_side = sizes(op, name, padding, rank, least=0)
        return each_side, each_side
    pairs = [axis if is_sequence(axis) else (axis, axis) for axis in padding]
    if len(pairs) != rank or any(len(pair) != 2 for pair in pairs):
        raise ArgumentError(
            f"{op}: uneven {name} must be one (before, after) for each of the {rank} spatial "
            f"axes, but got {padding!r}."
        )
    before, after = (sizes(op, name, side, rank, least=0) for side in zip(*pairs, strict=True))
    return before, after
