"""Between images and the matrices of their sliding windows."""

from gpurt._api.execute import apply
from gpurt._api.operands import promoted
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ShapeError
from gpurt._ops.convolution.patches import FOLD, UNFOLD
from gpurt._ops.window import Window
from gpurt.nn._arguments import Padding, Sizes, batched, refuse_named_padding, sizes, sliding_window

__all__ = ["fold", "unfold"]


def unfold(
    input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Padding = 0, stride: Sizes = 1
) -> Tensor:
    """From (N, C, H, W) to (N, C * taps, windows): each window becomes a column."""
    (x,) = promoted("unfold", input)
    window = _window("unfold", kernel_size, dilation, padding, stride)
    return batched("unfold", x, lambda x: apply(UNFOLD, x, window=window))


def fold(
    input: Tensor,
    output_size: Sizes,
    kernel_size: Sizes,
    dilation: Sizes = 1,
    padding: Padding = 0,
    stride: Sizes = 1,
) -> Tensor:
    """From (N, C * taps, windows) to (N, C, *output_size), adding where windows overlap."""
    (x,) = promoted("fold", input)
    size = sizes("fold", "output_size", output_size, 2, least=1)
    window = _window("fold", kernel_size, dilation, padding, stride)
    if x.ndim == 2:
        return apply(FOLD, x[None], window=window, size=size)[0]
    if x.ndim != 3:
        raise ShapeError(
            f"fold: the input must be (N, C * taps, windows) or (C * taps, windows), but is "
            f"{x.shape}."
        )
    return apply(FOLD, x, window=window, size=size)


def _window(op: str, size: Sizes, dilation: Sizes, padding: Padding, stride: Sizes) -> Window:
    refuse_named_padding(op, padding)
    return sliding_window(op, sizes(op, "kernel_size", size, 2, least=1), stride, padding, dilation)
