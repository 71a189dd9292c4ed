"""Convolution, fully connected layers and matrix products. Results have their input's dtype."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from gpurt._api.execute import apply
from gpurt._api.manipulation import swapaxes
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DType, int8, int32, int64
from gpurt._core.errors import ShapeError
from gpurt._ops.quant.channels import REQUANTIZE
from gpurt._ops.quant.kernel_choice import Algorithm
from gpurt._ops.quant.products import CONVOLUTION, PRODUCT, Product
from gpurt._ops.tiling import Tiling, check_algorithm
from gpurt._ops.window import MOST_TAPS, Window
from gpurt.nn._arguments import Padding, Sizes
from gpurt.quant._depthwise import by_channel
from gpurt.quant._int4 import Int4
from gpurt.quant._operands import (
    channel_vectors,
    ending_of,
    operand,
    require_requant,
    stored,
    weight_bytes,
    weight_of,
    window_of,
    zero_point_of,
    zero_points_of,
)
from gpurt.quant._requant import Requant

__all__ = ["batch_matmul", "conv2d", "fully_connected"]


def conv2d(
    x: Tensor,
    w: Tensor | Int4,
    bias: Tensor | None = None,
    *,
    requant: Requant,
    input_zero_point: int = 0,
    stride: Sizes = (1, 1),
    dilation: Sizes = (1, 1),
    pads: Padding = ((0, 0), (0, 0)),
    algorithm: Algorithm | None = None,
) -> Tensor:
    """Convolves NHWC `x` with filters of [O, KH, KW, C / groups], and requantizes.

    The number of groups follows from the shapes. `pads` is ((top, bottom), (left, right)).
    """
    op = "quant.conv2d"
    x = stored(op, "x", x, others=(w, bias))
    require_requant(op, requant)
    w = weight_of(op, w, x, 4)
    window = window_of(op, w.shape[1:3], stride, pads, dilation)
    return convolved(op, x, w, bias, window, requant, x.dtype, input_zero_point, algorithm)


def fully_connected(
    x: Tensor,
    w: Tensor | Int4,
    bias: Tensor | None = None,
    *,
    requant: Requant,
    input_zero_point: int = 0,
    algorithm: Algorithm | None = None,
) -> Tensor:
    """x @ w.T + bias, requantized, for `x` of [..., I] and `w` of [O, I]."""
    op = "quant.fully_connected"
    x = stored(op, "x", x, others=(w, bias))
    require_requant(op, requant)
    w = weight_of(op, w, x, 2)
    if x.shape[-1:] != w.shape[1:]:
        raise ShapeError(
            f"{op}: a weight of {w.shape} takes [..., {w.shape[1]}], but x is {x.shape}."
        )
    rows = x[None] if x.ndim == 1 else x
    y = multiplied(op, rows, w, bias, requant, x.dtype, input_zero_point, algorithm)
    return y[0] if x.ndim == 1 else y


def batch_matmul(
    a: Tensor,
    b: Tensor,
    *,
    requant: Requant,
    zero_points: Sequence[int] = (0, 0),
    adj_x: bool = False,
    adj_y: bool = False,
    algorithm: Algorithm | None = None,
) -> Tensor:
    """a @ b, requantized.

    `adj_x` and `adj_y` swap the last two axes of `a` and `b`. Leading axes broadcast.
    """
    op = "quant.batch_matmul"
    a = stored(op, "a", a, others=(b,))
    b = operand(op, "b", b, a, [*dict.fromkeys([int8, a.dtype])])
    require_requant(op, requant)
    za, zb = zero_points_of(op, zero_points, a, b)
    if min(a.ndim, b.ndim) < 2 or a.shape[-2 if adj_x else -1] != b.shape[-1 if adj_y else -2]:
        raise ShapeError(
            f"{op}: shapes {a.shape} with adj_x={adj_x} and {b.shape} with adj_y={adj_y} are not "
            "matrices that can be multiplied."
        )
    a, w = a.mT if adj_x else a, b if adj_y else b.mT
    if not zb and _takes_in(za, w):
        return multiplied(op, a, w, None, requant, a.dtype, za, algorithm)
    sums = centred_sums(op, a, za, w, zb, int32 if requant.rule == "double32" else int64, algorithm)
    vectors = channel_vectors(op, None, requant, sums, sums.shape[-1])
    return apply(REQUANTIZE, sums, *vectors, dtype=a.dtype, ending=ending_of(op, requant, a.dtype))


def convolved(
    op: str,
    x: Tensor,
    w: Tensor | Int4,
    bias: Tensor | None,
    window: Window,
    requant: Requant | None,
    dtype: DType,
    zero_point: int = 0,
    algorithm: Algorithm | None = None,
) -> Tensor:
    """Of checked int8 or int16 `x` and int8 weights. Without `requant`, the sums and their bias."""
    filters, *_, each = w.shape
    if x.ndim != 4 or 0 in w.shape[1:] or not x.shape[3] or x.shape[3] % each:
        raise ShapeError(
            f"{op}: x must be [N, H, W, C] and the weight [O, KH, KW, C / groups], but they are "
            f"{x.shape} and {w.shape}."
        )
    if filters % (groups := x.shape[3] // each):
        raise ShapeError(
            f"{op}: a weight of {w.shape} makes {groups} groups of the channels of {x.shape}, "
            f"which must divide its {filters} filters."
        )
    is_depthwise = each == 1 < groups and filters > 0 and window.taps <= MOST_TAPS
    if is_depthwise and isinstance(w, Tensor) and algorithm is None:  # Tiles would be all padding.
        return by_channel(op, x, swapaxes(w, 0, 3), bias, window, requant, dtype, zero_point)
    operands, product = _prepared(op, x, w, bias, filters, requant, dtype, zero_point, algorithm)
    return apply(CONVOLUTION, x, *operands, product=product, window=window, groups=groups)


def multiplied(
    op: str,
    a: Tensor,
    w: Tensor | Int4,
    bias: Tensor | None,
    requant: Requant | None,
    dtype: DType,
    zero_point: int = 0,
    algorithm: Algorithm | None = None,
) -> Tensor:
    """(a - zero_point) @ w.mT + bias, for [..., M, K] and [..., N, K]. As `convolved`, else."""
    columns = w.shape[-2]
    operands, product = _prepared(op, a, w, bias, columns, requant, dtype, zero_point, algorithm)
    return apply(PRODUCT, a, *operands, product=product)


def centred_sums(
    op: str,
    a: Tensor,
    za: int | Tensor,
    w: Tensor,
    zw: int | Tensor,
    dtype: DType,
    algorithm: Algorithm | None = None,
) -> Tensor:
    """(a - za) @ (w.mT - zw), which wraps around in `dtype`: int32 or int64.

    A zero point on the device has that dtype, and broadcasts to the result. One that the kernel
    cannot take in becomes a term of the other operand's sums.
    """
    if isinstance(za, int) and _takes_in(za, w):
        sums = multiplied(op, a, w, None, None, dtype, za, algorithm)
    elif w.ndim == 2 and (isinstance(za, int) or za.ndim == 0):  # A bias takes no pass of its own.
        sums = multiplied(op, a, w, za * -w.sum(1, dtype), None, dtype, 0, algorithm)
    else:
        sums = multiplied(op, a, w, None, None, dtype, 0, algorithm)
        sums = sums - za * w.sum(-1, dtype)[..., None, :]
    if isinstance(zw, int) and not zw:
        return sums
    depth = a.shape[-1]
    excess = int(np.int64(za * depth).astype(dtype)) if isinstance(za, int) else za * depth
    return sums - zw * (a.sum(-1, dtype, keepdims=True) - excess)


def _takes_in(zero_point: int, w: Tensor) -> bool:
    """The kernels take in the left operand's zero point only beside 8-bit weights."""
    return not zero_point or w.dtype == int8


def _prepared(
    op: str,
    x: Tensor,
    w: Tensor | Int4,
    bias: Tensor | None,
    channels: int,
    requant: Requant | None,
    dtype: DType,
    zero_point: int,
    algorithm: Any,
) -> tuple[tuple[Tensor, ...], Product]:
    if not isinstance(algorithm, Tiling):
        check_algorithm(op, algorithm, get_args(Algorithm))
    zero_point = zero_point_of(op, "input_zero_point", zero_point, x.dtype)
    ending, int4 = ending_of(op, requant, dtype), isinstance(w, Int4)
    operands = weight_bytes(w, x), *channel_vectors(op, bias, requant, x, channels)
    return operands, Product(op, dtype, ending, zero_point, int4, algorithm)
