"""Pooling."""

from collections.abc import Sequence
from typing import Any

from gpurt._api import Tensor, mean
from gpurt._api.execute import apply
from gpurt._api.operands import promoted
from gpurt._core.errors import ArgumentError, UnsupportedError
from gpurt._core.shapes import integer, integers
from gpurt._ops.pooling import ADAPTIVE_AVG_POOL, AVG_POOL, MAX_POOL
from gpurt._ops.window import Window
from gpurt.nn._images import Sizes, batched, pair

__all__ = ["adaptive_avg_pool2d", "avg_pool2d", "max_pool2d"]


def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor:
    if return_indices:
        raise UnsupportedError("max_pool2d: return_indices is not supported.")
    window = _window("max_pool2d", kernel_size, stride, padding, dilation, ceil_mode)
    (x,) = promoted("max_pool2d", input)
    return batched("max_pool2d", x, lambda x: apply(MAX_POOL, x, window=window))


def avg_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    window = _window("avg_pool2d", kernel_size, stride, padding, 1, ceil_mode)
    if divisor_override == 0:
        raise ArgumentError("avg_pool2d: divisor_override cannot be 0. Pass None to count taps.")
    divisor = integer("avg_pool2d", "divisor_override", divisor_override or 0)
    (x,) = promoted("avg_pool2d", input)

    def pool(x: Tensor) -> Tensor:
        if (window.size, window.before, divisor) == (x.shape[2:], (0, 0), 0):
            return _global_average(x)
        return apply(
            AVG_POOL, x, window=window, counts_padding=bool(count_include_pad), divisor=divisor
        )

    return batched("avg_pool2d", x, pool)


def adaptive_avg_pool2d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """A size of None keeps the input's."""
    (x,) = promoted("adaptive_avg_pool2d", input)

    def pool(x: Tensor) -> Tensor:
        sizes: Any = output_size
        if isinstance(sizes, Sequence) and len(sizes) == 2:
            sizes = [x.shape[2 + at] if n is None else n for at, n in enumerate(sizes)]
        size = pair("adaptive_avg_pool2d", "output_size", sizes, least=0)
        return _global_average(x) if size == (1, 1) else apply(ADAPTIVE_AVG_POOL, x, size=size)

    return batched("adaptive_avg_pool2d", x, pool)


def _global_average(x: Tensor) -> Tensor:
    """A reduction shares one window among many invocations, which pooling does not."""
    return mean(x, (2, 3), keepdims=True)


def _window(
    op: str, size: Sizes, stride: Sizes | None, padding: Sizes, dilation: Sizes, ceil_mode: bool
) -> Window:
    size = pair(op, "kernel_size", size, least=1)
    padding = pair(op, "padding", padding, least=0)
    if any(2 * pad > length for pad, length in zip(padding, size, strict=True)):
        raise ArgumentError(f"{op}: padding {padding} may be at most half of kernel_size {size}.")
    strides = () if stride is None else integers(op, "stride", stride)
    stride = pair(op, "stride", strides or size, least=1)
    dilation = pair(op, "dilation", dilation, least=1)
    return Window(size, stride, padding, padding, dilation, bool(ceil_mode))
