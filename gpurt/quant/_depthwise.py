"""Depthwise convolution."""

from gpurt._api.execute import apply
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DType
from gpurt._core.errors import ShapeError
from gpurt._ops.quant.depthwise import DEPTHWISE
from gpurt._ops.window import Window
from gpurt.nn._arguments import Padding, Sizes
from gpurt.quant._int4 import Int4
from gpurt.quant._operands import (
    channel_vectors,
    ending_of,
    require_requant,
    stored,
    weight_bytes,
    weight_of,
    window_of,
    zero_point_of,
)
from gpurt.quant._requant import Requant

__all__ = ["depthwise_conv2d"]


def depthwise_conv2d(
    x: Tensor,
    w: Tensor | Int4,
    bias: Tensor | None = None,
    *,
    requant: Requant,
    input_zero_point: int = 0,
    stride: Sizes = (1, 1),
    dilation: Sizes = (1, 1),
    pads: Padding = ((0, 0), (0, 0)),
) -> Tensor:
    """Convolves each channel of NHWC `x` by itself, and requantizes.

    `w` is [1, KH, KW, C * m]. Output channel `o` reads input channel `o // m`.
    """
    op = DEPTHWISE.name
    x = stored(op, "x", x, others=(w, bias))
    require_requant(op, requant)
    w = weight_of(op, w, x, 4)
    shape = w.shape
    if x.ndim != 4 or shape[0] != 1 or 0 in (*shape, x.shape[3]) or shape[3] % x.shape[3]:
        raise ShapeError(
            f"{op}: x must be [N, H, W, C] and the weight [1, KH, KW, C * multiplier], but they "
            f"are {x.shape} and {shape}."
        )
    window = window_of(op, shape[1:3], stride, pads, dilation)
    return by_channel(op, x, w, bias, window, requant, x.dtype, input_zero_point)


def by_channel(
    op: str,
    x: Tensor,
    w: Tensor | Int4,
    bias: Tensor | None,
    window: Window,
    requant: Requant | None,
    dtype: DType,
    zero_point: int,
) -> Tensor:
    """Of checked operands. Without `requant`, the sums and their bias."""
    return apply(
        DEPTHWISE,
        x,
        weight_bytes(w, x),
        *channel_vectors(op, bias, requant, x, w.shape[3]),
        window=window,
        size=window.output_size(op, x._spec.permute((0, 3, 1, 2))),
        dtype=dtype,
        ending=ending_of(op, requant, dtype),
        zero_point=zero_point_of(op, "input_zero_point", zero_point, x.dtype),
        weight_bits=4 if isinstance(w, Int4) else 8,
    )
