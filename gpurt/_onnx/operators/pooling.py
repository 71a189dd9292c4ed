"""Pools, and what else slides a window without weights."""

from collections.abc import Callable
from math import prod
from typing import Literal

from gpurt import _api as xp
from gpurt import nn
from gpurt._api.feature_maps import in_float32
from gpurt._api.places import Index, locate
from gpurt._api.pooling import averages, indices_of, maxima
from gpurt._api.scattering import put
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.spec import Shape
from gpurt._onnx.definition import Ints, Site, operator
from gpurt._onnx.windows import AutoPad, per_axis, spatial, window_over
from gpurt._ops.pooling import Pooling


@operator("MaxPool")
def max_pool(
    x: Tensor,
    *,
    site: Site,
    kernel_shape: Shape,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Shape = (),
    pads: Shape = (),
    storage_order: Literal[0, 1] = 0,
    strides: Shape = (),
) -> Tensor | tuple[Tensor, Tensor]:
    pooling = _pooling("MaxPool", x, kernel_shape, strides, pads, dilations, auto_pad, ceil_mode)
    y = maxima(x, pooling)
    if not site.wants(1):
        return y
    found, lengths = indices_of(y, x, pooling), x.shape[2:]
    if storage_order:
        axes = enumerate(lengths)
        terms = [found // prod(lengths[k + 1 :]) % n * prod(lengths[:k]) for k, n in axes]
        found = sum(terms[1:], terms[0])
    channels = xp.arange(prod(x.shape[:2]), device=x.device) * prod(lengths)
    return y, found + channels.reshape(*x.shape[:2], *[1] * len(lengths))


@operator("AveragePool")
def average_pool(
    x: Tensor,
    *,
    kernel_shape: Shape,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Shape = (),
    pads: Shape = (),
    strides: Shape = (),
) -> Tensor:
    op = "AveragePool"
    pooling = _pooling(op, x, kernel_shape, strides, pads, dilations, auto_pad, ceil_mode)
    # Taps past the padding count, as in ONNX's reference and tests. But under `ceil_mode`, PyTorch
    # and onnxruntime leave them out, and models count on that. PyTorch has no dilated windows.
    clips_windows = ceil_mode and max(pooling.window.dilation) == 1
    if count_include_pad and not clips_windows and not pooling.is_global(x.shape):
        pooling = pooling._replace(divisor=pooling.window.taps)
    return averages(x, pooling._replace(counts_padding=bool(count_include_pad)))


@operator("LpPool")
def lp_pool(
    x: Tensor,
    *,
    kernel_shape: Shape,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Shape = (),
    p: float = 2,
    pads: Shape = (),
    strides: Shape = (),
) -> Tensor:
    pooling = _pooling("LpPool", x, kernel_shape, strides, pads, dilations, auto_pad, ceil_mode)
    return _norms("LpPool", x, p, lambda powers: averages(powers, pooling._replace(divisor=1)))


@operator("GlobalAveragePool")
def global_average_pool(x: Tensor) -> Tensor:
    return x.mean(_pixel_axes(x), keepdims=True)


@operator("GlobalMaxPool")
def global_max_pool(x: Tensor) -> Tensor:
    return x.max(_pixel_axes(x), keepdims=True)


@operator("GlobalLpPool")
def global_lp_pool(x: Tensor, *, p: float = 2) -> Tensor:
    return _norms("GlobalLpPool", x, p, lambda powers: powers.sum(_pixel_axes(x), keepdims=True))


@operator("MaxUnpool")
def max_unpool(
    x: Tensor,
    indices: Tensor,
    output_shape: Ints = (),
    *,
    kernel_shape: Shape,
    pads: Shape = (),
    strides: Shape = (),
) -> Tensor:
    op, rank = "MaxUnpool", len(spatial("MaxUnpool", x))
    kernel_shape = per_axis(op, "kernel_shape", kernel_shape, rank, least=1)
    strides = per_axis(op, "strides", strides, rank, least=1)
    pads = per_axis(op, "pads", pads, 2 * rank, least=0)
    axes = zip(x.shape[2:], strides, kernel_shape, pads[:rank], pads[rank:], strict=True)
    lengths = ((n - 1) * stride + size - before - after for n, stride, size, before, after in axes)
    shape = output_shape or (*x.shape[:2], *lengths)
    if indices.shape != x.shape or len(shape) != x.ndim:
        raise ShapeError(
            f"{op}: an input of {x.shape} needs indices of that shape and an output of as many "
            f"axes, but got {indices.shape} and {shape}."
        )
    y = xp.zeros(shape, dtype=x.dtype, device=x.device)
    start = y._spec._replace(shape=x.shape, strides=(0,) * x.ndim)
    put(op, locate(op, y, start, [Index(indices, y.size, 1, axis=0, wraps=False)]), x)
    return y


@operator("LRN")
def lrn(
    x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    if size % 2:
        return nn.local_response_norm(x, size, alpha, beta, bias)
    # An even window has its extra channel after the centre, where PyTorch's has it before.
    return xp.flip(nn.local_response_norm(xp.flip(x, axis=1), size, alpha, beta, bias), axis=1)


def _pooling(
    op: str,
    x: Tensor,
    kernel_shape: Shape,
    strides: Shape,
    pads: Shape,
    dilations: Shape,
    auto_pad: AutoPad,
    ceil_mode: int,
) -> Pooling:
    lengths = spatial(op, x)
    window = window_over(op, lengths, kernel_shape, strides, pads, dilations, auto_pad, ceil_mode)
    # As in onnxruntime, a window that overhangs by less than a stride still gives one output.
    overhanging = window._replace(ceil_mode=True)
    size = tuple(
        max(window.positions(*axis), min(overhanging.positions(*axis), 1))
        for axis in enumerate(lengths)
    )
    fits = min(size) >= 0 and all(lengths)
    return Pooling(window, size if fits else window.output_size(op, x._spec))


def _pixel_axes(x: Tensor) -> Shape:
    return tuple(range(2, x.ndim))


def _norms(op: str, x: Tensor, p: float, add_up: Callable[[Tensor], Tensor]) -> Tensor:
    if not p > 0:
        raise ArgumentError(f"{op}: p must be positive, but got {p}.")
    return in_float32(op, x, lambda x: add_up(abs(x) ** p) ** (1 / p))
