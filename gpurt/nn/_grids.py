"""Sampling at the points of a grid, whose coordinates run from -1 to 1 across the input."""

from collections.abc import Sequence
from math import prod

import numpy as np

from gpurt._api.execute import apply
from gpurt._api.feature_maps import FeatureMap, float_map
from gpurt._api.operands import as_operand, beside, converted, promoted
from gpurt._api.tensor import Tensor
from gpurt._core.choices import require_choice
from gpurt._core.dtypes import float32, require_float
from gpurt._core.errors import ShapeError
from gpurt._core.shapes import as_shape
from gpurt._ops.grid_sampling import GRID_SAMPLE, PADDING_MACROS
from gpurt._runtime.storage import require_bindable

__all__ = ["affine_grid", "grid_sample"]

_FILTERS = {"nearest": "nearest", "bilinear": "linear", "bicubic": "cubic"}


def grid_sample(
    input: FeatureMap,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> FeatureMap:
    """Samples the input at a grid's points, whose coordinates run from -1 to 1 across it.

    The grid of a float16 input may be float32. A NaN coordinate counts as minus infinity.
    """
    op = "grid_sample"
    require_choice(op, "mode", mode, _FILTERS)
    require_choice(op, "padding_mode", padding_mode, PADDING_MACROS)
    x = float_map(op, beside(op, input, grid))
    if isinstance(grid, Tensor):
        require_float(op, grid.dtype)
    grid = as_operand(op, grid, x._storage.context, float32)
    if x.ndim not in (3, 4, 5) or 0 in x.shape[2:]:
        raise ShapeError(f"{op}: takes (N, C) and then 1 to 3 axes with pixels, but got {x.shape}.")
    if grid.ndim != x.ndim or (grid.shape[0], grid.shape[-1]) != (x.shape[0], x.ndim - 2):
        wanted = f"{x.shape[0]}, {', '.join('DHW'[5 - x.ndim :])}, {x.ndim - 2}"
        raise ShapeError(f"{op}: input {x.shape} needs a grid of ({wanted}), but got {grid.shape}.")
    options = {"kind": _FILTERS[mode], "padding": padding_mode}
    return apply(GRID_SAMPLE, x, grid, aligns_corners=bool(align_corners), **options)


def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid for an output of shape `size`: theta @ (x, y, 1), or theta @ (x, y, z, 1)."""
    op = "affine_grid"
    (theta,), shape = promoted(op, theta), as_shape(op, size)
    dims = len(shape) - 2
    if dims not in (2, 3) or theta.shape != (shape[0], dims, dims + 1):
        raise ShapeError(
            f"{op}: takes theta (N, 2, 3) with size (N, C, H, W), or (N, 3, 4) with "
            f"(N, C, D, H, W), but got {theta.shape} with {shape}."
        )
    require_bindable(op, shape[0] * prod(shape[2:]) * dims * 4, theta.device.capabilities)
    columns = converted(op, theta, float32)[(slice(None), *[None] * dims)]
    grid = columns[..., dims]
    for k in reversed(range(dims)):  # Only the last sum has the size of the result.
        length = shape[-1 - k]
        ticks = (2 * np.arange(length) + 1 - length) / max(length - bool(align_corners), 1)
        along = as_operand(op, ticks.reshape(-1, *[1] * (k + 1)), theta._storage.context, float32)
        grid = grid + along * columns[..., k]
    return converted(op, grid, theta.dtype)
