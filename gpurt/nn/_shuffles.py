"""Rearrangements of channels and pixels. Each is one copy of a permuted view."""

from math import prod

from gpurt._api.evaluation import as_array
from gpurt._api.feature_maps import FeatureMap, on_tensor
from gpurt._api.manipulation import copied, permute_dims, reshape
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import integer
from gpurt._core.spec import Shape

__all__ = ["channel_shuffle", "pixel_shuffle", "pixel_unshuffle"]


def pixel_shuffle(input: FeatureMap, upscale_factor: int) -> FeatureMap:
    """(..., C * r * r, H, W) to (..., C, H * r, W * r)."""
    op = "pixel_shuffle"
    x, r = as_array(op, input), _factor(op, "upscale_factor", upscale_factor)
    if x.ndim < 3 or x.shape[-3] % (r * r):
        raise ShapeError(f"{op}: takes (..., C * {r * r}, H, W), but got {x.shape}.")
    *batch, channels, height, width = x.shape
    split = prod(batch), channels // (r * r), r, r, height, width
    return _shuffled(x, split, (0, 1, 4, 2, 5, 3), (*batch, split[1], height * r, width * r))


def pixel_unshuffle(input: FeatureMap, downscale_factor: int) -> FeatureMap:
    """(..., C, H * r, W * r) to (..., C * r * r, H, W)."""
    op = "pixel_unshuffle"
    x, r = as_array(op, input), _factor(op, "downscale_factor", downscale_factor)
    if x.ndim < 3 or x.shape[-2] % r or x.shape[-1] % r:
        raise ShapeError(f"{op}: takes (..., C, H * {r}, W * {r}), but got {x.shape}.")
    *batch, channels, height, width = x.shape
    split = prod(batch), channels, height // r, r, width // r, r
    return _shuffled(x, split, (0, 1, 3, 5, 2, 4), (*batch, channels * r * r, split[2], split[4]))


def channel_shuffle(input: FeatureMap, groups: int) -> FeatureMap:
    """Interleaves equal groups of the channels of (N, C, ...)."""
    x, groups = as_array("channel_shuffle", input), _factor("channel_shuffle", "groups", groups)
    if x.ndim < 2 or x.shape[1] % groups:
        raise ShapeError(f"channel_shuffle: takes (N, C * {groups}, ...), but got {x.shape}.")
    batch, channels, *rest = x.shape
    split: Shape = (batch, groups, channels // groups, *rest)
    return _shuffled(x, split, (0, 2, 1, *range(3, len(split))), x.shape)


def _shuffled(x: FeatureMap, split: Shape, order: Shape, shape: Shape) -> FeatureMap:
    def shuffle(x: Tensor) -> Tensor:
        return reshape(copied(permute_dims(reshape(x, split), order)), shape)

    return on_tensor(x, shuffle)


def _factor(op: str, name: str, value: int) -> int:
    if (factor := integer(op, name, value)) < 1:
        raise ArgumentError(f"{op}: {name} must be 1 or more, but got {factor}.")
    return factor
