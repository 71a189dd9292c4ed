"""Softmax. `dim` may be left out for a vector or a matrix, and is then the last axis."""

from numpy.typing import DTypeLike

from gpurt._api.evaluation import as_array
from gpurt._api.execute import apply
from gpurt._api.feature_maps import FeatureMap, float_map
from gpurt._api.image import Image
from gpurt._api.operands import converted
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import as_dtype, float32
from gpurt._core.errors import ArgumentError
from gpurt._core.shapes import as_axis, integer
from gpurt._ops.elementwise import EXP, LOG
from gpurt._ops.image_softmax import IMAGE_SOFTMAX
from gpurt._ops.normalization import LOG_SOFTMAX, SOFTMAX, suits_workgroups
from gpurt._ops.plan import Op

__all__ = ["log_softmax", "softmax", "softmin"]


def softmax(
    input: FeatureMap, dim: int | None = None, *, dtype: DTypeLike | None = None
) -> FeatureMap:
    """exp(x), scaled to sum to 1 along `dim`."""
    return _along(SOFTMAX, _floats("softmax", input, dtype), dim)


def log_softmax(
    input: FeatureMap, dim: int | None = None, *, dtype: DTypeLike | None = None
) -> FeatureMap:
    """The logarithm of `softmax`."""
    return _along(LOG_SOFTMAX, _floats("log_softmax", input, dtype), dim)


def softmin(
    input: FeatureMap, dim: int | None = None, *, dtype: DTypeLike | None = None
) -> FeatureMap:
    """`softmax` of -x."""
    x = _floats("softmin", input, dtype)
    return _along(SOFTMAX, -x, _axis("softmin", x, dim) if x.ndim else dim)


def _floats(op: str, x: FeatureMap, dtype: DTypeLike | None) -> FeatureMap:
    if dtype is not None:
        x = as_array(op, x).astype(as_dtype(op, dtype), copy=False)
    return float_map(op, x)


def _along(op: Op, x: FeatureMap, dim: int | None) -> FeatureMap:
    if isinstance(x, Image):
        return apply(IMAGE_SOFTMAX, x, axis=_axis(op.name, x, dim), log=op is LOG_SOFTMAX)
    if x.ndim == 0:
        return _along(op, x[None], dim)[0]
    axis = _axis(op.name, x, dim)
    if suits_workgroups(x._spec, x.shape[axis], innermost=x._spec.strides[axis] == 1):
        return apply(op, x, axis=axis)
    wide = converted(op.name, x, float32)
    centred = wide - wide.max(axis, keepdims=True)
    weights = apply(EXP, centred)
    total = weights.sum(axis, keepdims=True)
    y = weights / total if op is SOFTMAX else centred - apply(LOG, total)
    return converted(op.name, y, x.dtype)


def _axis(op: str, x: Tensor | Image, dim: int | None) -> int:
    if dim is None and x.ndim > 2:  # PyTorch would guess, and not the last axis.
        raise ArgumentError(f"{op}: pass dim= to say which axis of shape {x.shape} sums to 1.")
    return as_axis(op, -1 if dim is None else integer(op, "dim", dim), x.ndim)
