"""Operators that move pixels: resizing, sampling at a grid, and trading channels for pixels."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from math import floor
from typing import Literal

import numpy as np

from gpurt import _api as xp
from gpurt import nn
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float32
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import as_axes
from gpurt._core.spec import Shape
from gpurt._onnx import nearest
from gpurt._onnx.definition import Floats, Ints, operator

BlockOrder = Literal["DCR", "CRD"]  # Whether a block's pixels or the channels vary the slowest.
Transform = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]
Rounding = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


@operator("Resize", since=11)
def resize(
    x: Tensor,
    roi: Floats = (),
    scales: Floats = (),
    sizes: Ints = (),
    *,
    antialias: int = 0,
    axes: Shape = (),
    coordinate_transformation_mode: Transform = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
    mode: Literal["nearest", "linear", "cubic"] = "nearest",
    nearest_mode: Rounding = "round_prefer_floor",
) -> Tensor:
    axes = as_axes("Resize", axes or range(x.ndim), x.ndim)
    if bool(scales) == bool(sizes) or len(scales or sizes) != len(axes):
        raise ShapeError(
            f"Resize: takes either scales or sizes, one for each of the axes {axes} of shape "
            f"{x.shape}, but got scales {scales} and sizes {sizes}."
        )
    if mode == "nearest" and keep_aspect_ratio_policy == "stretch":
        picks = nearest.picks(
            x.shape, axes, sizes, scales, coordinate_transformation_mode, nearest_mode
        )
        if picks is not None:
            for axis, sources in zip(axes, picks, strict=True):
                x = x if sources is None else xp.take(x, sources, axis)
            return x
    layer = partial(
        nn.resize,
        sizes=sizes or None,
        scales=[_ratio(s, x.shape[axis]) for s, axis in zip(scales, axes, strict=False)] or None,
        axes=axes,
        mode=mode,
        coordinate_transformation_mode=coordinate_transformation_mode,
        nearest_mode=nearest_mode,
        cubic_coeff_a=cubic_coeff_a,
        exclude_outside=bool(exclude_outside),
        antialias=bool(antialias) and mode != "nearest",
        keep_aspect_ratio_policy=keep_aspect_ratio_policy,
        roi=list(map(_as_written, roi)) or [0] * len(axes) + [1] * len(axes),
        extrapolation_value=extrapolation_value,
    )
    if mode != "nearest" and x.dtype.kind != "f" and (x.dtype.itemsize > 2 or x.dtype.kind == "b"):
        return _through_floats(x, lambda x: xp.round(layer(x)))
    return layer(x)


@operator("Resize", since=10)
@operator("Upsample", since=7)
def upsample(
    x: Tensor, scales: Floats, *, mode: Literal["nearest", "linear"] = "nearest"
) -> Tensor:
    """Positions are rounded up along an axis that shrinks, as onnxruntime does."""
    layer = partial(resize, mode=mode, coordinate_transformation_mode="asymmetric")
    if mode == "nearest" and min(scales, default=1) < 1:
        x = layer(x, scales=tuple(min(scale, 1) for scale in scales), nearest_mode="ceil")
        if max(scales := tuple(max(scale, 1) for scale in scales)) == 1:
            return x
    return layer(x, scales=scales, nearest_mode="floor")


@operator("GridSample")
def grid_sample(
    x: Tensor,
    grid: Tensor,
    *,
    align_corners: int = 0,
    mode: Literal["nearest", "linear", "cubic", "bilinear", "bicubic"] = "linear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
) -> Tensor:
    def layer(x: Tensor) -> Tensor:
        name = f"bi{mode}" if mode in ("linear", "cubic") else mode
        return nn.grid_sample(x, grid, name, padding_mode, bool(align_corners))

    return layer(x) if x.dtype.kind == "f" else _through_floats(x, layer)


@operator("AffineGrid")
def affine_grid(theta: Tensor, size: Ints, *, align_corners: int = 0) -> Tensor:
    return nn.affine_grid(theta, size, bool(align_corners))


@operator("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: BlockOrder = "DCR") -> Tensor:
    n = blocksize
    if n < 1 or x.ndim != 4 or x.shape[1] % (n * n):
        raise ShapeError(
            f"DepthToSpace: takes (N, C * blocksize**2, H, W) and a positive blocksize, but got "
            f"{x.shape} and {n}."
        )
    if mode == "CRD":
        return nn.pixel_shuffle(x, n)
    batch, channels, height, width = x.shape[0], x.shape[1] // (n * n), *x.shape[2:]
    blocks = x.reshape(batch, n, n, channels, height, width).transpose(0, 4, 1, 5, 2, 3)
    return blocks.reshape(batch, height * n, width * n, channels).transpose(0, 3, 1, 2)


@operator("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: BlockOrder = "DCR") -> Tensor:
    n = blocksize
    if n < 1 or x.ndim != 4 or x.shape[2] % n or x.shape[3] % n:
        raise ShapeError(
            f"SpaceToDepth: takes (N, C, H * blocksize, W * blocksize) and a positive blocksize, "
            f"but got {x.shape} and {n}."
        )
    if mode == "CRD":
        return nn.pixel_unshuffle(x, n)
    batch, channels, height, width = *x.shape[:2], x.shape[2] // n, x.shape[3] // n
    blocks = x.reshape(batch, channels, height, n, width, n).transpose(0, 2, 4, 3, 5, 1)
    return blocks.reshape(batch, height, width, n * n * channels).transpose(0, 3, 1, 2)


def _ratio(scale: float, length: int) -> Fraction:
    """What a float32 scale stands for. The new length is as a product in float32 makes it."""
    if not 0 < scale < 1 << 32:
        raise ArgumentError(f"Resize: scales must lie between 0 and 2**32, but got {scale}.")
    new = int(np.float32(scale) * np.float32(length))
    least = Fraction(new, length or 1)
    for ratio in Fraction(scale).limit_denominator(1000), least:
        if np.float32(ratio) == np.float32(scale) and floor(ratio * length) == new:
            return ratio
    return max(Fraction(scale), least)


def _as_written(number: float) -> float:
    """The shortest decimal that gives this float32."""
    return float(np.format_float_scientific(np.float32(number)))


def _through_floats(x: Tensor, layer: Callable[[Tensor], Tensor]) -> Tensor:
    """For integers and bools. The result is truncated, and saturates."""
    y = layer(x.astype(float32))
    if x.dtype.kind != "b":
        limits = np.iinfo(x.dtype)
        y = y.clip(limits.min, np.nextafter(np.float32(limits.max + 1), np.float32(0)))
    return y.astype(x.dtype)
