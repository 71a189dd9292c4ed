"""PyTorch's rules for each kind of pooling, for any number of axes."""

from collections.abc import Callable, Sequence
from math import isinf, isnan
from numbers import Real
from typing import Any

from gpurt._api.evaluation import as_array
from gpurt._api.feature_maps import FeatureMap, float_map, on_tensor, tensor_of
from gpurt._api.image import Image
from gpurt._api.operands import converted
from gpurt._api.pooling import averages, indices_of, maxima
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float32
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import integer, integers
from gpurt._ops.pooling import Pooling, adaptive
from gpurt._ops.window import Window
from gpurt.nn._arguments import Sizes, batched, sizes

OutputSize = int | Sequence[int | None]
Geometry = tuple[Sizes, Sizes | None, Sizes, Sizes, bool]  # As `_window` takes it.


def max_pool(rank: int, input: FeatureMap, geometry: Geometry, with_indices: bool) -> Any:
    op = f"max_pool{rank}d"
    window = _window(op, rank, *geometry)
    return _maxima(op, rank, as_array(op, input), lambda x: _sliding(op, x, window), with_indices)


def avg_pool(
    rank: int, input: FeatureMap, geometry: Geometry, counts_padding: bool, override: int | None
) -> FeatureMap:
    op = f"avg_pool{rank}d"
    window = _window(op, rank, *geometry)
    if override == 0:
        raise ArgumentError(f"{op}: divisor_override cannot be 0. Pass None to count taps.")
    divisor = integer(op, "divisor_override", override or 0)

    def pool(x: FeatureMap) -> FeatureMap:
        size = window.output_size(op, x._spec)
        return averages(x, Pooling(window, size, False, bool(counts_padding), divisor))

    return _batched(op, rank, float_map(op, input), pool)


def lp_pool(rank: int, input: FeatureMap, geometry: Geometry, power: float) -> FeatureMap:
    op = f"lp_pool{rank}d"
    window = _window(op, rank, *geometry)
    if not isinstance(power, Real) or power == 0 or isnan(power):
        raise ArgumentError(f"{op}: norm_type must be a number other than 0, but got {power!r}.")
    p = float(power)

    def pool(x: Tensor) -> Tensor:
        pooling = _sliding(op, x, window)
        if isinf(p):
            return maxima(abs(x), pooling) if p > 0 else -maxima(-abs(x), pooling)
        # A window that ceil_mode cuts short is scaled up to a whole one.
        total = averages(converted(op, x, float32) ** p, pooling) * window.taps
        return converted(op, total ** (1 / p), x.dtype)

    return on_tensor(float_map(op, input), lambda x: _batched(op, rank, x, pool))


def adaptive_max_pool(rank: int, input: FeatureMap, size: OutputSize, with_indices: bool) -> Any:
    op = f"adaptive_max_pool{rank}d"
    return _maxima(op, rank, as_array(op, input), lambda x: _dividing(op, x, size), with_indices)


def adaptive_avg_pool(rank: int, input: FeatureMap, size: OutputSize) -> FeatureMap:
    op = f"adaptive_avg_pool{rank}d"
    return _batched(op, rank, float_map(op, input), lambda x: averages(x, _dividing(op, x, size)))


def _sliding(op: str, x: FeatureMap, window: Window) -> Pooling:
    return Pooling(window, window.output_size(op, x._spec))


def _dividing(op: str, x: FeatureMap, size: Any) -> Pooling:
    old = x.shape[2:]
    if isinstance(size, Sequence) and len(size) == len(old):
        size = [kept if n is None else n for n, kept in zip(size, old, strict=True)]
    return adaptive(old, sizes(op, "output_size", size, len(old), least=0))


def _window(
    op: str,
    rank: int,
    size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
) -> Window:
    size = sizes(op, "kernel_size", size, rank, least=1)
    padding = sizes(op, "padding", padding, rank, least=0)
    if any(2 * pad > length for pad, length in zip(padding, size, strict=True)):
        raise ArgumentError(f"{op}: padding {padding} may be at most half of kernel_size {size}.")
    strides = () if stride is None else integers(op, "stride", stride)
    stride = sizes(op, "stride", strides or size, rank, least=1)
    dilation = sizes(op, "dilation", dilation, rank, least=1)
    return Window(size, stride, padding, padding, dilation, bool(ceil_mode))


def _maxima(
    op: str, rank: int, x: FeatureMap, place: Callable[[Any], Pooling], with_indices: bool
) -> Any:
    values = _batched(op, rank, x, lambda x: maxima(x, place(x)))
    if not with_indices:
        return values
    source, found = tensor_of(x), tensor_of(values)  # No image holds int64.
    return values, _batched(op, rank, source, lambda x: indices_of(found, x, place(x)))


def _batched(
    op: str, rank: int, x: FeatureMap, layer: Callable[[FeatureMap], FeatureMap]
) -> FeatureMap:
    if rank != 2 and isinstance(x, Image):
        raise ShapeError(f"{op}: an image is (N, C, H, W). Pass image.to_tensor().")
    return batched(op, x, layer, rank)
