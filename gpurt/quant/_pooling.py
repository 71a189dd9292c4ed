"""Pooling, which does not rescale, and the mean, which does."""

from collections.abc import Callable
from math import prod
from operator import ge

import numpy as np

from gpurt import _api as xp
from gpurt._api.execute import apply
from gpurt._api.pooling import maxima
from gpurt._api.tensor import Axis, Tensor
from gpurt._core.dtypes import int32
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import axes_or_all
from gpurt._ops.pooling import AVG_POOL, Pooling
from gpurt._ops.quant.pointwise import MEAN, Scaling
from gpurt._ops.window import MOST_TAPS
from gpurt.nn._arguments import Padding, Sizes, sizes
from gpurt.quant._operands import clamp_of, stored, window_of, zero_point_of
from gpurt.quant._scales import factor_of, scale_of

__all__ = ["avg_pool2d", "max_pool2d", "mean"]

Clamp = tuple[int, int] | None


def avg_pool2d(
    x: Tensor,
    window: Sizes,
    stride: Sizes | None = None,
    pads: Padding = ((0, 0), (0, 0)),
    clamp: Clamp = None,
) -> Tensor:
    """The mean of each window of NHWC `x`, padding aside. Ties round away from zero."""
    return _pooled("quant.avg_pool2d", _averages, x, window, stride, pads, clamp)


def max_pool2d(
    x: Tensor,
    window: Sizes,
    stride: Sizes | None = None,
    pads: Padding = ((0, 0), (0, 0)),
    clamp: Clamp = None,
) -> Tensor:
    """The maximum of each window of NHWC `x`, padding aside."""
    return _pooled("quant.max_pool2d", maxima, x, window, stride, pads, clamp)


def mean(
    x: Tensor,
    axis: Axis = None,
    *,
    input_scale: float,
    input_zero_point: int = 0,
    output_scale: float,
    output_zero_point: int = 0,
    keepdims: bool = False,
) -> Tensor:
    """The mean: an int32 sum, requantized by `double32` with the count in its multiplier."""
    op = MEAN.name
    x = stored(op, "x", x)
    axes = axes_or_all(op, axis, x.ndim)
    if not (count := prod(x.shape[axis] for axis in axes)):
        raise ShapeError(f"{op}: there is no mean of nothing: axes {axes} of shape {x.shape}.")
    ratio = scale_of(op, "input_scale", input_scale) / scale_of(op, "output_scale", output_scale)
    multiplier, shift = factor_of(op, "input_scale / output_scale", ratio)
    spare = min(count.bit_length() - 1, 31 + shift)
    zero_point = zero_point_of(op, "output_zero_point", output_zero_point, x.dtype)
    excess = count * zero_point_of(op, "input_zero_point", input_zero_point, x.dtype)
    scalings = (
        Scaling(zero_point, (multiplier << spare) // count, shift - spare),
        Scaling(int(np.int64(excess).astype(int32))),
    )
    sums = xp.sum(x, axes, int32, keepdims=keepdims)
    return apply(MEAN, sums, scalings=scalings, clamp=clamp_of(op, None, x.dtype), dtype=x.dtype)


def _pooled(
    op: str,
    pool: Callable[[Tensor, Pooling], Tensor],
    x: Tensor,
    size: Sizes,
    stride: Sizes | None,
    pads: Padding,
    clamp: Clamp,
) -> Tensor:
    x = stored(op, "x", x)
    if x.ndim != 4:
        raise ShapeError(f"{op}: x must be [N, H, W, C], but is {x.shape}.")
    size = sizes(op, "window", size, 2, least=1)
    window = window_of(op, size, size if stride is None else stride, pads)
    if any(map(ge, (*window.before, *window.after), 2 * size)):
        raise ArgumentError(
            f"{op}: pads must be less than the window {size}, or one could lie wholly in them, but "
            f"are {pads!r}."
        )
    bounds, x = clamp_of(op, clamp, x.dtype), xp.moveaxis(x, 3, 1)
    y = xp.moveaxis(pool(x, Pooling(window, window.output_size(op, x._spec))), 1, 3)
    return y if bounds == clamp_of(op, None, x.dtype) else xp.clip(y, *bounds)


def _averages(x: Tensor, pooling: Pooling) -> Tensor:
    if pooling.window.taps <= MOST_TAPS:
        return apply(AVG_POOL, x, pooling=pooling)
    # A larger window is added up in parts, which must meet before anything is rounded.
    sums, counts = (
        apply(AVG_POOL, terms, pooling=pooling._replace(divisor=1))
        for terms in (x.astype(int32), xp.ones((1, 1, *x.shape[2:]), int32, x.device))
    )
    return (xp.sign(sums) * ((abs(sums) + counts // 2) // counts)).astype(x.dtype)
