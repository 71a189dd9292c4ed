"""Convolution."""

from gpurt._api import Tensor
from gpurt._api.execute import apply
from gpurt._api.operands import promoted
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import integer
from gpurt._ops.convolution import CONV2D
from gpurt._ops.tiling import Algorithm, check_algorithm
from gpurt._ops.window import Pair, Window
from gpurt.nn._images import Sizes, batched, pair

__all__ = ["conv2d"]


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    *,
    algorithm: Algorithm | None = None,
) -> Tensor:
    """`padding` may also be "valid" or "same". `algorithm` forces one family of GEMM kernels."""
    check_algorithm("conv2d", algorithm)
    x, weight, *biases = promoted("conv2d", input, weight, *([] if bias is None else [bias]))
    if weight.ndim != 4 or 0 in weight.shape[2:]:
        raise ShapeError(
            f"conv2d: weight must be (filters, channels / groups, height, width), with at least "
            f"one tap, but is {weight.shape}."
        )
    if biases and biases[0].shape != weight.shape[:1]:
        raise ShapeError(
            f"conv2d: bias needs one value for each filter, shape {weight.shape[:1]}, but has "
            f"shape {biases[0].shape}."
        )
    if (groups := integer("conv2d", "groups", groups)) < 1:
        raise ArgumentError(f"conv2d: groups must be at least 1, but got {groups}.")
    window = Window(
        size=(weight.shape[2], weight.shape[3]),
        stride=pair("conv2d", "stride", stride, least=1),
        dilation=pair("conv2d", "dilation", dilation, least=1),
    )
    before, after = _padding(padding, window)
    window = window._replace(before=before, after=after)
    addends = [b[:, None, None] for b in biases]
    return batched(
        "conv2d",
        x,
        lambda x: apply(
            CONV2D, x, weight, *addends, window=window, groups=groups, algorithm=algorithm
        ),
    )


def _padding(padding: Sizes | str, window: Window) -> tuple[Pair, Pair]:
    if not isinstance(padding, str):
        each_side = pair("conv2d", "padding", padding, least=0)
        return each_side, each_side
    if padding == "valid":
        return (0, 0), (0, 0)
    if padding != "same" or window.stride != (1, 1):
        raise ArgumentError(
            f"conv2d: padding must be sizes, 'valid', or 'same' with a stride of 1, but got "
            f"{padding!r} with stride {window.stride}."
        )
    height, width = (window.dilation[axis] * (window.size[axis] - 1) for axis in (0, 1))
    return (height // 2, width // 2), (height - height // 2, width - width // 2)
