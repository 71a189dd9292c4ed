"""Layers that divide by the length of a vector. They compute in float32."""

from collections.abc import Sequence
from math import inf
from numbers import Real

from gpurt._api.arithmetic import maximum
from gpurt._api.execute import apply
from gpurt._api.feature_maps import FeatureMap, in_float32
from gpurt._api.manipulation import broadcast_to, reshape
from gpurt._api.operands import converted, promoted
from gpurt._api.pooling import averages
from gpurt._api.statistics import count_nonzero
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import as_float32, float32
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import as_axes, as_axis, broadcast_shapes, non_negative
from gpurt._core.spec import Shape
from gpurt._ops.elementwise import SQRT
from gpurt._ops.pooling import Pooling
from gpurt._ops.window import Window
from gpurt.nn._arguments import sizes

__all__ = ["cosine_similarity", "local_response_norm", "normalize"]


def normalize(
    input: FeatureMap, p: float = 2.0, dim: int | Sequence[int] = 1, eps: float = 1e-12
) -> FeatureMap:
    """Divides by the p-norm along `dim`, or by `eps` if that is larger."""
    op = "normalize"
    if not isinstance(p, Real):
        raise ArgumentError(f"{op}: p must be a number, but got {p!r}.")
    eps = non_negative(op, "eps", eps)
    return in_float32(op, input, lambda x: _normalized(x, p, as_axes(op, dim, x.ndim), eps))


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors along `dim`. A length under `eps` counts as `eps`."""
    op = "cosine_similarity"
    pair, eps = promoted(op, x1, x2), non_negative(op, "eps", eps)
    shape = broadcast_shapes(op, *(x.shape for x in pair))
    axis = as_axis(op, dim, len(shape))

    def direction(x: Tensor) -> Tensor:
        own = [1] * (len(shape) - x.ndim) + list(x.shape)
        own[axis] = shape[axis]  # Only repeats along the axis add to a length.
        return _normalized(broadcast_to(converted(op, x, float32), tuple(own)), 2, (axis,), eps)

    a, b = map(direction, pair)
    return converted(op, (a * b).sum(axis), pair[0].dtype)


def local_response_norm(
    input: FeatureMap, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> FeatureMap:
    """x / (k + alpha * m) ** beta, where m is the mean square of `size` neighbouring channels."""
    op = "local_response_norm"
    (size,) = sizes(op, "size", size, 1, least=1)
    alpha, beta, k = (as_float32(op, *n) for n in (("alpha", alpha), ("beta", beta), ("k", k)))
    window = Window((size, 1), before=(size // 2, 0), after=((size - 1) // 2, 0))

    def layer(x: Tensor) -> Tensor:
        if x.ndim < 3:
            raise ShapeError(f"{op}: the input must be (N, C, L, ...), but has shape {x.shape}.")
        if not x.size:
            return x.copy()
        squares = reshape(x * x, (x.shape[0], 1, x.shape[1], -1))
        means = averages(squares, Pooling(window, squares.shape[2:], counts_padding=True))
        return x / (k + alpha * reshape(means, x.shape)) ** beta

    return in_float32(op, input, layer)


def _normalized(x: Tensor, p: float, axes: Shape, eps: float) -> Tensor:
    return x / maximum(_norm(x, p, axes), eps) if x.size else x.copy()


def _norm(x: Tensor, p: float, axes: Shape) -> Tensor:
    if p == 0:
        return count_nonzero(x, axes, keepdims=True).astype(float32)
    if p in (inf, -inf):
        return (abs(x).max if p > 0 else abs(x).min)(axes, keepdims=True)
    if p == 2:
        return apply(SQRT, (x * x).sum(axes, keepdims=True))
    return (abs(x) ** p).sum(axes, keepdims=True) ** (1 / p)
