"""Softmax and norms. Whatever `stash_type` says, statistics are taken in float32."""

from collections.abc import Callable
from math import prod
from typing import Literal

from gpurt import _api as xp
from gpurt import nn
from gpurt._api.statistics import moments
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float32
from gpurt._core.errors import ShapeError
from gpurt._core.shapes import as_axes, as_axis, require_broadcast
from gpurt._onnx.definition import Ints, Site, dtype_of, operator


@operator("Softmax")
def softmax(x: Tensor, *, axis: int | None = None, site: Site) -> Tensor:
    return _along("Softmax", nn.softmax, x, axis, site)


@operator("LogSoftmax")
def log_softmax(x: Tensor, *, axis: int | None = None, site: Site) -> Tensor:
    return _along("LogSoftmax", nn.log_softmax, x, axis, site)


@operator("Hardmax")
def hardmax(x: Tensor, *, axis: int | None = None, site: Site) -> Tensor:
    return _along("Hardmax", _first_maximum, x, axis, site)


def _along(
    op: str, function: Callable[[Tensor, int], Tensor], x: Tensor, axis: int | None, site: Site
) -> Tensor:
    """Before opset 13, `axis` and all that follow it count as one."""
    if site.version >= 13:
        return function(x, as_axis(op, -1 if axis is None else axis, x.ndim))
    axis = as_axis(op, 1 if axis is None else axis, x.ndim)
    return function(x.reshape(*x.shape[:axis], prod(x.shape[axis:])), axis).reshape(x.shape)


def _first_maximum(x: Tensor, axis: int) -> Tensor:
    if not x.size:
        return x
    positions = xp.arange(x.shape[axis], device=x.device)[(..., *[None] * (x.ndim - axis - 1))]
    return xp.equal(positions, xp.argmax(x, axis, keepdims=True)).astype(x.dtype)


@operator("BatchNormalization", since=7)
def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
    site: Site,
) -> Tensor | tuple[Tensor, ...]:
    """Before opset 14, a node asks for training by listing more outputs."""
    shape, stored = x.shape, mean.shape
    if x.ndim == 1 or not spatial:  # Each position in a sample is a channel.
        x = x.reshape(*shape[:1], prod(shape[1:]))
        scale, bias, mean, variance = (xp.ravel(v) for v in (scale, bias, mean, variance))
    if not (training_mode or any(site.wanted[1:])):
        return nn.batch_norm(x, mean, variance, scale, bias, eps=epsilon).reshape(shape)
    if not mean.shape == variance.shape == x.shape[1:2]:
        raise ShapeError(
            f"BatchNormalization: an input of {shape} needs a mean and a variance for each "
            f"channel, but their shapes are {mean.shape} and {variance.shape}."
        )
    centre, spread = map(xp.ravel, moments(x, (0, *range(2, x.ndim))))
    y = nn.batch_norm(x, centre, spread, scale, bias, eps=epsilon)
    running = [
        xp.asarray(old, float32) * momentum + new * (1 - momentum)
        for old, new in ((mean, centre), (variance, spread))
    ]
    # As in onnxruntime, the old `saved_var` is the inverse of the standard deviation.
    statistics = (*running, centre, xp.rsqrt(spread + epsilon))[: len(site.wanted) - 1]
    return y.reshape(shape), *(xp.asarray(v, mean.dtype).reshape(stored) for v in statistics)


@operator("InstanceNormalization", since=6)
def instance_normalization(
    x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5
) -> Tensor:
    return nn.instance_norm(x, weight=scale, bias=bias, eps=epsilon)


@operator("GroupNormalization")
def group_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    site: Site,
) -> Tensor:
    """In opset 18, the scale and the bias have a value for each group, not for each channel."""
    if site.version < 21 and x.ndim > 1 and num_groups > 0 and scale.shape == (num_groups,):
        scale, bias = (xp.repeat(v, x.shape[1] // num_groups) for v in (scale, bias))
    return nn.group_norm(x, num_groups, scale, bias, epsilon)


@operator("LayerNormalization")
def layer_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    site: Site,
) -> Tensor | tuple[Tensor, ...]:
    op = "LayerNormalization"
    axis = as_axis(op, axis, x.ndim)
    y = _over_last_axes(op, nn.layer_norm, x, axis, epsilon, scale, bias)
    if not any(site.wanted[1:]):
        return y
    mean, variance = moments(x, tuple(range(axis, x.ndim)))
    statistics = (mean, xp.rsqrt(variance + epsilon))[: len(site.wanted) - 1]
    return y, *(xp.asarray(v, dtype_of(stash_type)) for v in statistics)


@operator("RMSNormalization")
def rms_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    op = "RMSNormalization"
    x = xp.asarray(x, xp.result_type(x, scale))
    y = _over_last_axes(op, nn.rms_norm, x, as_axis(op, axis, x.ndim), epsilon, scale)
    return xp.asarray(y, scale.dtype)


def _over_last_axes(
    op: str,
    norm: Callable[..., Tensor],
    x: Tensor,
    axis: int,
    epsilon: float,
    scale: Tensor,
    bias: Tensor | None = None,
) -> Tensor:
    line, affine = x.shape[axis:], [scale] if bias is None else [scale, bias]
    for v in affine:
        require_broadcast(f"{op}'s scale and bias", v.shape, x.shape)
    if all(v.size == prod(v.shape[-len(line) :]) for v in affine):  # They are alike for all lines.
        affine = [xp.broadcast_to(v.reshape(v.shape[-len(line) :]), line) for v in affine]
        return norm(x, line, *affine, eps=epsilon)
    y = norm(xp.asarray(x, float32), line, eps=epsilon) * scale
    return xp.asarray(y if bias is None else y + bias, x.dtype)


@operator("MeanVarianceNormalization")
def mean_variance_normalization(
    x: Tensor, *, axes: Ints = (0, 2, 3), epsilon: float = 1e-9
) -> Tensor:
    """ONNX's own function takes only float32, and its E[x^2] - E[x]^2 cancels."""
    mean, variance = moments(x, as_axes("MeanVarianceNormalization", axes or range(x.ndim), x.ndim))
    return xp.asarray((x - mean) / (xp.sqrt(variance) + epsilon), x.dtype)


@operator("LpNormalization")
def lp_normalization(x: Tensor, *, axis: int = -1, p: Literal[1, 2] = 2) -> Tensor:
    """A line of zeros stays so."""
    axis = as_axis("LpNormalization", axis, x.ndim)
    if not x.size:
        return x
    # With its peak at 1, a line's squares neither overflow nor all vanish.
    peak = xp.asarray(abs(x).max(axis, keepdims=True), float32)
    y = x / xp.where((peak == 0) | xp.isinf(peak), 1, peak)
    total = xp.maximum((abs(y) if p == 1 else y * y).sum(axis, keepdims=True), 1)
    return xp.asarray(y / (total if p == 1 else xp.sqrt(total)), x.dtype)
