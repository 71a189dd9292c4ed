"""Normalization. Statistics are taken in float32, and the result has the input's dtype."""

from collections.abc import Sequence
from math import prod

import numpy as np

from gpurt._api.execute import apply
from gpurt._api.feature_maps import FeatureMap, float_map, on_tensor
from gpurt._api.manipulation import broadcast_to, reshape
from gpurt._api.operands import as_operand, beside, converted, promoted, scalar
from gpurt._api.statistics import mean_square, moments
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DType, float32
from gpurt._core.errors import ShapeError, UnsupportedError
from gpurt._core.shapes import as_shape, integer, non_negative
from gpurt._core.spec import Shape
from gpurt._ops.elementwise import SCALE, SCALE_SHIFT, SQRT
from gpurt._ops.normalization import LAYER_NORM, RMS_NORM, suits_workgroups
from gpurt._ops.plan import Op

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "rms_norm"]


def layer_norm(
    input: FeatureMap,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> FeatureMap:
    """Normalizes over the last axes, to mean 0 and variance 1."""
    return on_tensor(
        input, lambda x: _over_last_axes(LAYER_NORM, x, normalized_shape, weight, bias, eps)
    )


def rms_norm(
    input: FeatureMap,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> FeatureMap:
    """Divides by the root mean square of the last axes. `eps` defaults to float32's epsilon."""
    eps = float(np.finfo(float32).eps) if eps is None else eps
    return on_tensor(
        input, lambda x: _over_last_axes(RMS_NORM, x, normalized_shape, weight, None, eps)
    )


def group_norm(
    input: FeatureMap,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> FeatureMap:
    """Normalizes each group of channels of each sample, to mean 0 and variance 1."""
    x = _with_channels("group_norm", input, weight, bias)
    groups = integer("group_norm", "num_groups", num_groups)
    if groups < 1 or x.shape[1] % groups:
        raise ShapeError(
            f"group_norm: num_groups must divide the {x.shape[1]} channels of shape {x.shape}, but "
            f"is {groups}."
        )
    split = groups, x.shape[1] // groups
    return on_tensor(x, lambda x: _by_groups("group_norm", x, split, weight, bias, eps))


def instance_norm(
    input: FeatureMap,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> FeatureMap:
    """Normalizes each channel of each sample, to mean 0 and variance 1."""
    x = _with_channels("instance_norm", input, running_mean, running_var, weight, bias)
    if not use_input_stats:
        return _by_stored("instance_norm", x, running_mean, running_var, weight, bias, eps)
    if running_mean is not None or running_var is not None:
        raise UnsupportedError(
            "instance_norm: updating running statistics is not supported. Leave them out, or pass "
            "use_input_stats=False to normalize by them."
        )
    return on_tensor(
        x, lambda x: _by_groups("instance_norm", x, (x.shape[1], 1), weight, bias, eps)
    )


def batch_norm(
    input: FeatureMap,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> FeatureMap:
    """Normalizes axis 1 by stored statistics."""
    if training:
        raise UnsupportedError("batch_norm: training is not supported. Leave training=False.")
    x = _with_channels("batch_norm", input, running_mean, running_var, weight, bias)
    return _by_stored("batch_norm", x, running_mean, running_var, weight, bias, eps)


def _over_last_axes(
    op: Op,
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> Tensor:
    (x,) = promoted(op.name, beside(op.name, input, weight, bias))
    shape, eps = as_shape(op.name, normalized_shape), non_negative(op.name, "eps", eps)
    if not shape or x.shape[-len(shape) :] != shape:
        raise ShapeError(
            f"{op.name}: normalized_shape must be the last sizes of the input's shape {x.shape}, "
            f"at least one, but is {shape}."
        )
    if suits_workgroups(x._spec, prod(shape)):
        return _in_one_pass(op.name, op, x, x.shape, weight, bias, shape, ndim=len(shape), eps=eps)
    scale = _parameter(op.name, "weight", weight, x, shape, float32)
    shift = _parameter(op.name, "bias", bias, x, shape, float32)
    axes = tuple(range(x.ndim - len(shape), x.ndim))
    return _standardized(x, axes, scale, shift, eps, centred=op is LAYER_NORM)


def _by_groups(
    op: str, x: Tensor, split: Shape, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    """`split` is the number of groups, and the channels in each."""
    grouped, eps = (x.shape[0], *split, *x.shape[2:]), non_negative(op, "eps", eps)
    if x._spec.is_contiguous and suits_workgroups(x._spec, prod(grouped[2:])):
        options = {"ndim": x.ndim - 1, "eps": eps, "groups": split[0]}
        return _in_one_pass(op, LAYER_NORM, x, grouped, weight, bias, x.shape[1:2], **options)
    scale, shift = (
        v if v is None else reshape(v, (*split, *v.shape[1:]))
        for v in (_per_channel(op, "weight", weight, x), _per_channel(op, "bias", bias, x))
    )
    axes = tuple(range(2, len(grouped)))
    return reshape(_standardized(reshape(x, grouped), axes, scale, shift, eps), x.shape)


def _in_one_pass(
    name: str,
    op: Op,
    x: Tensor,
    view: Shape,
    weight: Tensor | None,
    bias: Tensor | None,
    parameter_shape: Shape,
    /,
    **options: float,
) -> Tensor:
    # Parameters of another dtype keep their precision.
    exact = all(getattr(v, "dtype", x.dtype) == x.dtype for v in (weight, bias))
    wide = x if exact else converted(name, x, float32)
    scale = _parameter(name, "weight", weight, x, parameter_shape, wide.dtype)
    shift = _parameter(name, "bias", bias, x, parameter_shape, wide.dtype)
    if scale is None and shift is not None:
        scale = _repeated(1, x, parameter_shape, wide.dtype)
    affine = [v for v in (scale, shift) if v is not None]
    lines = wide if view == x.shape else reshape(wide, view)
    y = converted(name, apply(op, lines, *affine, **options), x.dtype)
    return y if view == x.shape else reshape(y, x.shape)


def _by_stored(
    op: str,
    x: FeatureMap,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> FeatureMap:
    mean = _per_channel(op, "running_mean", running_mean, x)
    variance = _per_channel(op, "running_var", running_var, x)
    if mean is None or variance is None:
        raise UnsupportedError(
            f"{op}: training is not supported. Pass running_mean and running_var."
        )
    scale = _scale(_per_channel(op, "weight", weight, x), variance, non_negative(op, "eps", eps))
    return _scale_about(x, mean, scale, _per_channel(op, "bias", bias, x))


def _standardized(
    x: Tensor,
    axes: Shape,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    centred: bool = True,
) -> Tensor:
    """By reductions, so for any axes and any length."""
    if not centred:
        kept = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
        squares = mean_square(x, _repeated(0, x, kept, float32), axes)
        return apply(SCALE, x, _scale(weight, squares, eps))
    mean, variance = moments(x, axes)
    scale = _scale(weight, variance, eps)
    if x.dtype != float32:
        return _scale_about(x, mean, scale, bias)
    # Folded into the shift, a mean far from zero would cost digits that only float32 has.
    return (
        apply(SCALE, x - mean, scale) if bias is None else apply(SCALE_SHIFT, x - mean, scale, bias)
    )


def _scale(weight: Tensor | None, variance: Tensor, eps: float) -> Tensor:
    return (1 if weight is None else weight) / apply(SQRT, variance + eps)


def _scale_about(x: FeatureMap, mean: Tensor, scale: Tensor, bias: Tensor | None) -> FeatureMap:
    return apply(SCALE_SHIFT, x, scale, (0 if bias is None else bias) - mean * scale)


def _with_channels(op: str, input: FeatureMap, *parameters: Tensor | None) -> FeatureMap:
    x = float_map(op, beside(op, input, *parameters))
    if x.ndim < 2:
        raise ShapeError(f"{op}: the input must be (N, C, ...), but has shape {x.shape}.")
    return x


def _per_channel(op: str, name: str, value: Tensor | None, x: FeatureMap) -> Tensor | None:
    vector = _parameter(op, name, value, x, x.shape[1:2], float32)
    return vector if vector is None else vector[(..., *[None] * (x.ndim - 2))]


def _parameter(
    op: str, name: str, value: Tensor | None, x: FeatureMap, shape: Shape, dtype: DType
) -> Tensor | None:
    if value is None:
        return None
    value = as_operand(op, value, x._storage.context, dtype)
    if value.shape != shape:
        raise ShapeError(
            f"{op}: {name} must have shape {shape} for an input of {x.shape}, but has shape "
            f"{value.shape}."
        )
    return value


def _repeated(value: float, x: Tensor, shape: Shape, dtype: DType) -> Tensor:
    return broadcast_to(scalar("normalization", x._storage.context, value, dtype), shape)
