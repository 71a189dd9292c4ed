"""Sums of (x - its zero point) * (w - its zero point), on kernels that take only int8.

Those take in a known zero point of `x`. Any other is a term of the weights' or the inputs' sums.
All arithmetic wraps around in int32, as ONNX's does.
"""

import numpy as np

from gpurt import _api as xp
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import is_readable
from gpurt._core.dtypes import int8, int32, uint8
from gpurt._core.errors import ShapeError
from gpurt._core.model_limits import TENSORS
from gpurt._core.shapes import broadcast_shapes
from gpurt._core.spec import Shape
from gpurt._ops.window import Window
from gpurt.quant._products import centred_sums, convolved

ZeroPoint = int | Tensor  # A tensor is int32.


def fitted(op: str, name: str, given: Tensor, *shapes: Shape) -> Tensor:
    """A scale or a zero point. One number serves all, and comes back with no axes."""
    if given.size == 1:
        return given.reshape(())
    if given.shape not in shapes:
        others = "".join(f" or have shape {shape}" for shape in dict.fromkeys(shapes))
        raise ShapeError(f"{op}: {name} must be one number{others}, but has shape {given.shape}.")
    return given


def by_row(op: str, name: str, given: Tensor, a: Tensor) -> Tensor:
    given = fitted(op, name, given, a.shape[-2:-1], (*a.shape[:-1], 1))
    return given[:, None] if given.ndim == 1 else given


def by_column(op: str, name: str, given: Tensor, b: Tensor) -> Tensor:
    columns = b.shape[-1] if b.ndim > 1 else 1
    return fitted(op, name, given, (columns,), (*b.shape[:-2], 1, columns))


def matrix_sums(
    op: str, a: Tensor, a_zero_point: Tensor | None, b: Tensor, b_zero_point: Tensor | None
) -> Tensor:
    """A vector counts as a row on the left and a column on the right, and keeps that axis."""
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ShapeError(
            f"{op}: takes (..., M, K) and (..., K, N), but got {a.shape} and {b.shape}."
        )
    broadcast_shapes(f"{op}'s batch axes", a.shape[:-2], b.shape[:-2])
    if a_zero_point is not None:
        a_zero_point = by_row(op, "a_zero_point", a_zero_point, a)
    if b_zero_point is not None:
        b_zero_point = by_column(op, "b_zero_point", b_zero_point, b)
    a, za = _signed(a[None] if a.ndim == 1 else a, a_zero_point)
    b, zb = _signed(b[:, None] if b.ndim == 1 else b, b_zero_point)
    return centred_sums(op, a, za, b.mT, zb, int32)


def window_sums(
    op: str,
    x: Tensor,
    x_zero_point: Tensor | None,
    w: Tensor,
    w_zero_point: Tensor | None,
    bias: Tensor | None,
    window: Window,
    groups: int,
) -> Tensor:
    """`x` is (N, C, ...) and `w` (M, C / groups, ...), but the result is (N, ..., M)."""
    if min(groups, w.shape[1]) < 1 or x.shape[1] != w.shape[1] * groups or len(w) % groups:
        raise ShapeError(
            f"{op}: the weight must be (M, C / group, ...), where group divides M and C, but is "
            f"{w.shape} for an input of {x.shape} and group={groups}."
        )
    if bias is not None and bias.shape != w.shape[:1]:
        raise ShapeError(f"{op}: the bias must have shape {w.shape[:1]}, but has {bias.shape}.")
    window.output_size(op, x._spec)
    if x_zero_point is not None:
        x_zero_point = fitted(op, "x_zero_point", x_zero_point)
    if w_zero_point is not None:
        w_zero_point = fitted(op, "w_zero_point", w_zero_point, w.shape[:1])
    x, zx = _signed(xp.moveaxis(x, 1, -1), x_zero_point)
    w, zw = _signed(xp.moveaxis(w, 1, -1), w_zero_point)
    if window.rank == 3 or isinstance(zx, Tensor):
        x, window = _padded(x, zx, window)
    sums = _less_zero_point(op, x, zx, w, bias, window)
    if isinstance(zw, int) and not zw:
        return sums
    ones = xp.ones((groups, *w.shape[1:]), int8, x.device)
    totals = _less_zero_point(op, x, zx, ones, None, window)
    return sums - zw * (xp.repeat(totals, len(w) // groups, -1) if 1 < groups != len(w) else totals)


def _signed(x: Tensor, zero_point: Tensor | None) -> tuple[Tensor, ZeroPoint]:
    """The same real numbers in int8. A zero point that is known, and one for all, is a number."""
    offset = 128 if x.dtype == uint8 else 0
    x = (x ^ offset).view(int8) if offset else x
    if zero_point is None:
        return x, -offset
    if is_readable(zero_point) and len(values := np.unique(zero_point.numpy())) == 1:
        return x, int(values[0]) - offset
    return x, zero_point - np.int32(offset)


def _padded(x: Tensor, zero_point: ZeroPoint, window: Window) -> tuple[Tensor, Window]:
    """Moves the padding from the window into `x`."""
    if not any(window.before + window.after):
        return x, window
    axes = [*zip(window.before, x.shape[1:-1], window.after, strict=True)]
    whole = xp.empty((len(x), *map(sum, axes), x.shape[-1]), int8, x.device)
    whole[...] = zero_point
    whole[:, *(slice(before, before + length) for before, length, _ in axes)] = x
    none = (0,) * window.rank
    return whole, window._replace(before=none, after=none)


def _less_zero_point(
    op: str, x: Tensor, zero_point: ZeroPoint, w: Tensor, bias: Tensor | None, window: Window
) -> Tensor:
    """With a zero point on the device, the window has no padding."""
    if isinstance(zero_point, int):
        return _convolved(op, x, w, bias, window, zero_point)
    term = zero_point * -w.sum(tuple(range(1, w.ndim)), int32)
    return _convolved(op, x, w, term if bias is None else term + bias, window, 0)


def _convolved(
    op: str, x: Tensor, w: Tensor, bias: Tensor | None, window: Window, zero_point: int
) -> Tensor:
    """Along any number of axes, by way of two. A volume has no padding."""
    if window.rank == 1:
        flat = Window.of_one_pixel(1).joined(window)
        return _convolved(op, x[:, None], w[:, None], bias, flat, zero_point)[:, 0]
    if window.rank == 3:
        # The slices under a window become more channels of one image.
        depth, step = window.positions(0, x.shape[1]), window.stride[0]
        starts = range(0, window.reach[0] + 1, window.dilation[0])
        TENSORS.require(len(starts))
        slices = xp.stack([x[:, start::step][:, :depth] for start in starts], -1)
        images = slices.reshape(len(x) * depth, *x.shape[2:4], x.shape[4] * len(starts))
        w = xp.moveaxis(w, 1, -1).reshape(len(w), *w.shape[2:4], w.shape[4] * len(starts))
        sums = _convolved(op, images, w, bias, window.along(slice(1, None)), zero_point)
        return sums.reshape(len(x), depth, *sums.shape[1:])
    return convolved(op, x, w, bias, window, None, int32, zero_point)
