"""Argument rules that the layers on images share."""

from collections.abc import Callable, Sequence

from gpurt._api import Tensor
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import integers
from gpurt._ops.window import Pair

Sizes = int | Sequence[int]
_LARGEST = (1 << 30) - 1  # Shaders add these up in 32-bit integers.


def pair(op: str, name: str, value: Sizes, *, least: int) -> Pair:
    sizes = integers(op, name, value)
    if len(sizes) not in (1, 2) or not all(least <= size <= _LARGEST for size in sizes):
        raise ArgumentError(
            f"{op}: {name} must be one integer or (height, width), from {least} to {_LARGEST:,}, "
            f"but got {value!r}."
        )
    return sizes[0], sizes[-1]


def batched(op: str, x: Tensor, layer: Callable[[Tensor], Tensor]) -> Tensor:
    """Applies a layer on batches to a batch, or to a single image."""
    if x.ndim not in (3, 4):
        raise ShapeError(f"{op}: the input must be (N, C, H, W) or (C, H, W), but is {x.shape}.")
    if 0 in x.shape[-2:]:
        raise ShapeError(f"{op}: the images of shape {x.shape} have no pixels.")
    return layer(x) if x.ndim == 4 else layer(x[None])[0]
