"""Pooling of a batch, (N, C, ...), by checked rules. Padding may differ between the two sides."""

from collections.abc import Callable
from math import prod

from gpurt._api import statistics
from gpurt._api.execute import apply
from gpurt._api.feature_maps import FeatureMap
from gpurt._api.image import Image
from gpurt._api.spatial import on_tensor
from gpurt._api.tensor import Tensor
from gpurt._ops.plan import Op
from gpurt._ops.pooling import AVG_POOL, MAX_POOL, MAX_POOL_INDICES, Pooling

# Up to here, converting an image costs more than a reduction saves.
_SMALL_IMAGE = 256


def maxima(x: FeatureMap, pooling: Pooling) -> FeatureMap:
    return _pooled(MAX_POOL, statistics.max, x, pooling)


def averages(x: FeatureMap, pooling: Pooling) -> FeatureMap:
    return _pooled(AVG_POOL, statistics.mean, x, pooling)


def maxima_and_indices(x: FeatureMap, pooling: Pooling) -> tuple[FeatureMap, Tensor]:
    """Indices count the positions of one channel in row-major order. No image holds int64."""
    source = x.to_tensor() if isinstance(x, Image) else x
    values = maxima(source, pooling)
    indices = apply(MAX_POOL_INDICES, source, values, pooling=pooling)
    return Image.from_tensor(values) if isinstance(x, Image) else values, indices


def _pooled(op: Op, reduce: Callable[..., Tensor], x: FeatureMap, pooling: Pooling) -> FeatureMap:
    """A reduction shares one window among many invocations, which pooling does not."""
    window = pooling.window
    is_global = (
        prod(pooling.size) == 1
        and window.size == x.shape[2:]
        and not any((*window.before, pooling.divisor))
        and max(window.dilation) == 1
    )
    if not is_global or (isinstance(x, Image) and window.taps <= _SMALL_IMAGE):
        return apply(op, x, pooling=pooling)
    return on_tensor(x, lambda x: reduce(x, tuple(range(2, x.ndim)), keepdims=True))
