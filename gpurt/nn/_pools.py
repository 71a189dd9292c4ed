"""PyTorch's rules for each kind of pooling, for any number of axes."""

from collections.abc import Callable, Sequence
from math import isinf, isnan
from numbers import Real
from typing import Any

from gpurt._api.feature_maps import FeatureMap, float_map
from gpurt._api.operands import converted
from gpurt._api.pooling import averages, maxima, maxima_and_indices
from gpurt._api.spatial import any_map, on_tensor
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float32
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import integer, integers
from gpurt._ops.pooling import Pooling, adaptive
from gpurt._ops.window import Window
from gpurt.nn._images import Sizes

OutputSize = int | Sequence[int | None]
Geometry = tuple[Sizes, Sizes | None, Sizes, Sizes, bool]  # As `_window` takes it.
_LARGEST = (1 << 30) - 1


def max_pool(rank: int, input: FeatureMap, geometry: Geometry, with_indices: bool) -> Any:
    op = f"max_pool{rank}d"
    window, pool = _window(op, rank, *geometry), maxima_and_indices if with_indices else maxima
    return _batched(op, rank, any_map(op, input), lambda x: pool(x, _sliding(op, x, window)))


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
    op, pool = f"adaptive_max_pool{rank}d", maxima_and_indices if with_indices else maxima
    return _batched(op, rank, any_map(op, input), lambda x: pool(x, _dividing(op, x, size)))


def adaptive_avg_pool(rank: int, input: FeatureMap, size: OutputSize) -> FeatureMap:
    op = f"adaptive_avg_pool{rank}d"
    return _batched(op, rank, float_map(op, input), lambda x: averages(x, _dividing(op, x, size)))


def _sliding(op: str, x: FeatureMap, window: Window) -> Pooling:
    return Pooling(window, window.output_size(op, x._spec))


def _dividing(op: str, x: FeatureMap, size: Any) -> Pooling:
    old = x.shape[2:]
    if isinstance(size, Sequence) and len(size) == len(old):
        size = [kept if n is None else n for n, kept in zip(size, old, strict=True)]
    return adaptive(old, _per_axis(op, "output_size", size, len(old), least=0))


def _window(
    op: str,
    rank: int,
    size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
) -> Window:
    size = _per_axis(op, "kernel_size", size, rank, least=1)
    padding = _per_axis(op, "padding", padding, rank, least=0)
    if any(2 * pad > length for pad, length in zip(padding, size, strict=True)):
        raise ArgumentError(f"{op}: padding {padding} may be at most half of kernel_size {size}.")
    strides = () if stride is None else integers(op, "stride", stride)
    stride = _per_axis(op, "stride", strides or size, rank, least=1)
    dilation = _per_axis(op, "dilation", dilation, rank, least=1)
    return Window(size, stride, padding, padding, dilation, bool(ceil_mode))


def _per_axis(op: str, name: str, value: Sizes, rank: int, *, least: int) -> tuple[int, ...]:
    sizes = integers(op, name, value)
    if len(sizes) not in (1, rank) or not all(least <= size <= _LARGEST for size in sizes):
        raise ArgumentError(
            f"{op}: {name} must be one integer or {rank} of them, from {least} to {_LARGEST:,}, "
            f"but got {value!r}."
        )
    return sizes * (rank // len(sizes))


def _batched(op: str, rank: int, x: Any, layer: Callable[[Any], Any]) -> Any:
    names = ", ".join("DHW"[-rank:])
    if x.ndim not in (rank + 1, rank + 2) or (x.ndim == rank + 1 and not isinstance(x, Tensor)):
        raise ShapeError(
            f"{op}: the input must be (N, C, {names}) or (C, {names}), but is {x.shape}."
        )
    if 0 in x.shape[-rank:]:
        raise ShapeError(f"{op}: the images of shape {x.shape} have no pixels.")
    if x.ndim == rank + 2:
        return layer(x)
    result = layer(x[None])
    return tuple(part[0] for part in result) if isinstance(result, tuple) else result[0]
