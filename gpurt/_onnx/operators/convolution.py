"""Convolutions: plain, transposed and deformable."""

from math import prod
from operator import sub

import numpy as np

from gpurt import _api as xp
from gpurt import nn
from gpurt._api.execute import apply
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float32, int64
from gpurt._core.errors import ShapeError
from gpurt._core.spec import Shape
from gpurt._onnx.definition import Host, Ints, operator
from gpurt._onnx.host_memory import require_computable
from gpurt._onnx.windows import SAME, AutoPad, per_axis, window_of, window_over, with_padding
from gpurt._ops.convolution.patches import FOLD
from gpurt._ops.grid_sampling import GRID_SAMPLE
from gpurt._ops.window import Window
from gpurt.nn._convolution import spread


@operator("Conv")
def conv(
    x: Tensor,
    w: Tensor,
    b: Tensor | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Shape = (),
    group: int = 1,
    kernel_shape: Shape = (),
    pads: Shape = (),
    strides: Shape = (),
) -> Tensor:
    window = window_of("Conv", x, w, kernel_shape, strides, pads, dilations, auto_pad)
    padding = tuple(zip(window.before, window.after, strict=True))
    layer = nn.conv1d if x.ndim == 3 else nn.conv2d if x.ndim == 4 else nn.conv3d
    return layer(x, w, b, window.stride, padding, window.dilation, group)


@operator("ConvTranspose")
def conv_transpose(
    x: Tensor,
    w: Tensor,
    b: Tensor | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Shape = (),
    group: int = 1,
    kernel_shape: Shape = (),
    output_padding: Shape = (),
    output_shape: Shape = (),
    pads: Shape = (),
    strides: Shape = (),
) -> Tensor:
    op, lengths = "ConvTranspose", x.shape[2:]
    window = window_of(op, x, w, kernel_shape, strides, pads, dilations, auto_pad)
    extra = per_axis(op, "output_padding", output_padding, window.rank, least=0)
    if output_shape or auto_pad in SAME:
        same = tuple(n * stride for n, stride in zip(lengths, window.stride, strict=True))
        given = output_shape[2:] if len(output_shape) == x.ndim else output_shape
        wanted = per_axis(op, "output_shape", given or same, window.rank, least=1)
        axes = zip(lengths, window.stride, window.reach, extra, strict=True)
        whole = ((n - 1) * stride + reach + 1 + more for n, stride, reach, more in axes)
        window = with_padding(window, tuple(map(sub, whole, wanted)), auto_pad)
    return spread(x, w, b, window._replace(after=tuple(map(sub, window.after, extra))), group)


@operator("DeformConv")
def deform_conv(
    x: Tensor,
    w: Tensor,
    offset: Tensor,
    b: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    dilations: Shape = (),
    group: int = 1,
    kernel_shape: Shape = (),
    offset_group: int = 1,
    pads: Shape = (),
    strides: Shape = (),
) -> Tensor:
    """Samples each window's taps into a row of their own, and convolves along the rows."""
    op = "DeformConv"
    window = window_of(op, x, w, kernel_shape, strides, pads, dilations)
    (batch, channels, *lengths), size = x.shape, window.output_size(op, x._spec)
    if offset_group < 1 or channels % offset_group:
        raise ShapeError(
            f"{op}: offset_group={offset_group} must divide the channels of {x.shape}."
        )
    for name, given, each in ("offset", offset, window.rank), ("mask", mask, 1):
        wanted = batch, offset_group * window.taps * each, *size
        if given is not None and given.shape != wanted:
            raise ShapeError(f"{op}: {name} must have shape {wanted}, but has {given.shape}.")

    maps, taps, places = batch * offset_group, window.taps, prod(size)
    shifts = offset.reshape(maps, taps, window.rank, places).transpose(0, 3, 1, 2)
    grid = (shifts.astype(float32, copy=False) + _tap_positions(window, size))[..., ::-1]
    grid = grid.reshape(maps, *[1] * (window.rank - 1), places * taps, window.rank)
    x = x.reshape(maps, channels // offset_group, *lengths)
    options = {"kind": "linear", "padding": "zeros", "aligns_corners": True, "in_pixels": True}
    rows = apply(GRID_SAMPLE, x, grid, **options).reshape(*x.shape[:2], places, taps)
    if mask is not None:
        rows = rows * mask.reshape(maps, 1, taps, places).mT
    rows, w = rows.reshape(batch, channels, places, taps), w.reshape(*w.shape[:2], 1, taps)
    return nn.conv2d(rows, w, b, groups=group).reshape(batch, w.shape[0], *size)


@operator("Col2Im")
def col2im(
    x: Tensor,
    image_shape: Ints,
    block_shape: Ints,
    *,
    dilations: Shape = (),
    pads: Shape = (),
    strides: Shape = (),
) -> Tensor:
    size = per_axis("Col2Im", "image_shape", image_shape, len(block_shape), least=1)
    window = window_over("Col2Im", size, block_shape, strides, pads, dilations)
    if x.ndim != 3:
        raise ShapeError(f"Col2Im: the input must be (N, C * taps, windows), but is {x.shape}.")
    if x.dtype.kind != "f":
        return _folded_exactly(x, window, size)
    if window.rank > 1:
        return apply(FOLD, x, window=window, size=size)
    return apply(FOLD, x, window=Window.of_one_pixel(1).joined(window), size=(1, *size))[:, :, 0]


def _folded_exactly(x: Tensor, window: Window, size: Shape) -> Tensor:
    """For integers and bools, which the kernel does not take."""
    counts = tuple(window.positions(*axis) for axis in enumerate(size))
    if min(counts) < 1 or x.shape[1] % window.taps or x.shape[2] != prod(counts):
        raise ShapeError(
            f"Col2Im: an image of {size} has {counts} windows of {window.taps} taps, which does "
            f"not fit an input of {x.shape}."
        )
    pixels = _tap_positions(window, counts).astype(int64).swapaxes(0, 1)
    inside = ((pixels >= 0) & (pixels < size)).all(-1)
    taps = x.reshape(len(x), x.shape[1] // window.taps, *inside.shape)[:, :, inside]
    y = xp.zeros((*taps.shape[:2], *size), x.dtype, x.device)
    return xp.index_put(y, (..., *pixels[inside].T), taps, reduce="add")


def _tap_positions(window: Window, size: Shape) -> Host:
    """(windows, taps, axes): the pixel under each tap, before it is shifted."""
    require_computable((prod(size) + 1) * window.taps * window.rank)
    places, taps = (np.indices(shape).reshape(window.rank, -1).T for shape in (size, window.size))
    positions = places[:, None] * window.stride + taps * window.dilation - window.before
    return np.asarray(positions, float32)
