"""Softmax. `dim` may be left out for a vector or a matrix, and is then the last axis."""

from numpy.typing import DTypeLike

from gpurt._api.execute import apply
from gpurt._api.feature_maps import FeatureMap, float_map
from gpurt._api.image import Image
from gpurt._api.operands import converted, promoted, require_tensor
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import as_dtype, float32
from gpurt._core.errors import ArgumentError
from gpurt._core.shapes import as_axes, integer
from gpurt._ops.elementwise import EXP, LOG
from gpurt._ops.image_softmax import IMAGE_SOFTMAX
from gpurt._ops.normalization import LOG_SOFTMAX, SOFTMAX, suits_workgroups
from gpurt._ops.plan import Op

__all__ = ["log_softmax", "softmax"]


def softmax(
    input: FeatureMap, dim: int | None = None, *, dtype: DTypeLike | None = None
) -> FeatureMap:
    if isinstance(input, Image) and dtype is None:
        return apply(IMAGE_SOFTMAX, float_map("softmax", input), axis=_axis("softmax", input, dim))
    return _along(SOFTMAX, input, dim, dtype)


def log_softmax(input: Tensor, dim: int | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    return _along(LOG_SOFTMAX, input, dim, dtype)


def _along(op: Op, x: Tensor, dim: int | None, dtype: DTypeLike | None) -> Tensor:
    if dtype is not None:
        require_tensor(op.name, x)
        x = converted(op.name, x, as_dtype(op.name, dtype))
    (x,) = promoted(op.name, x)
    if x.ndim == 0:
        return _along(op, x[None], dim, None)[0]
    axis = _axis(op.name, x, dim)
    if suits_workgroups(x._spec, x.shape[axis]):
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
    return as_axes(op, -1 if dim is None else integer(op, "dim", dim), x.ndim)[0]
