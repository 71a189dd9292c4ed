"""Pooling of a batch, (N, C, ...), by checked rules. Padding may differ between the two sides."""

from collections.abc import Callable
from math import prod

from gpurt._api import statistics
from gpurt._api.execute import apply
from gpurt._api.feature_maps import FeatureMap, on_tensor
from gpurt._api.image import Image
from gpurt._api.tensor import Tensor
from gpurt._ops.plan import Op
from gpurt._ops.pooling import AVG_POOL, MAX_POOL, MAX_POOL_INDICES, Pooling

# Up to this many pixels, converting an image costs more than a reduction saves.
_SMALL = 256


def maxima(x: FeatureMap, pooling: Pooling) -> FeatureMap:
    return _pooled(MAX_POOL, statistics.max, x, pooling)


def averages(x: FeatureMap, pooling: Pooling) -> FeatureMap:
    return _pooled(AVG_POOL, statistics.mean, x, pooling)


def indices_of(found: Tensor, x: Tensor, pooling: Pooling) -> Tensor:
    """Where the `maxima` of `x` were found, counting one channel's positions in row-major order."""
    return apply(MAX_POOL_INDICES, x, found, pooling=pooling)


def _pooled(op: Op, reduce: Callable[..., Tensor], x: FeatureMap, pooling: Pooling) -> FeatureMap:
    """A reduction shares one window among many invocations, which pooling does not."""
    if not pooling.is_global(x.shape) or (isinstance(x, Image) and prod(x.shape[2:]) <= _SMALL):
        return apply(op, x, pooling=pooling)
    return on_tensor(x, lambda x: reduce(x, tuple(range(2, x.ndim)), keepdims=True))
