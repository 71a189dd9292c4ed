"""The arguments that describe a convolution's window."""

from collections.abc import Sequence
from operator import sub
from typing import Any

from gpurt._core.errors import ArgumentError
from gpurt._core.shapes import is_sequence
from gpurt._core.spec import Shape
from gpurt._ops.window import Window
from gpurt.nn._images import Sizes, sizes

# One size for all sides, or for each axis one size or (before, after).
Padding = int | Sequence[int | Sequence[int]]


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
        before, after = _sides(op, padding, rank)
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


def _sides(op: str, padding: Any, rank: int) -> tuple[Shape, Shape]:
    if not is_sequence(padding) or not any(map(is_sequence, padding)):
        each_side = sizes(op, "padding", padding, rank, least=0)
        return each_side, each_side
    pairs = [axis if is_sequence(axis) else (axis, axis) for axis in padding]
    if len(pairs) != rank or any(len(pair) != 2 for pair in pairs):
        raise ArgumentError(
            f"{op}: uneven padding must be one (before, after) for each of the {rank} spatial "
            f"axes, but got {padding!r}."
        )
    before, after = (sizes(op, "padding", side, rank, least=0) for side in zip(*pairs, strict=True))
    return before, after
