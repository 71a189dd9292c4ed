"""Linear layers, normalization and activations."""

from numpy.typing import DTypeLike

from gpurt._api import Tensor, exp, sqrt
from gpurt._api.arithmetic import compute, update
from gpurt._api.execute import apply
from gpurt._api.operands import as_operand, converted, promoted, require_tensor
from gpurt._core.dtypes import as_dtype, float32
from gpurt._core.errors import ArgumentError, ShapeError, UnsupportedError
from gpurt._core.shapes import as_axes, integer, non_negative, require_broadcast
from gpurt._ops.elementwise import RELU, SCALE_SHIFT
from gpurt._ops.matmul import MATMUL
from gpurt._ops.reduction import LONGEST_SOFTMAX, SOFTMAX
from gpurt._ops.tiling import Algorithm, check_algorithm

__all__ = ["batch_norm", "linear", "relu", "softmax"]


def linear(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, *, algorithm: Algorithm | None = None
) -> Tensor:
    """input @ weight.T + bias."""
    check_algorithm("linear", algorithm)
    x, weight, *biases = promoted("linear", input, weight, *([] if bias is None else [bias]))
    if weight.ndim not in (1, 2) or x.shape[-1:] != weight.shape[-1:]:
        raise ShapeError(
            f"linear: weight must be (out_features, in_features) and the input (..., in_features), "
            f"but they are {weight.shape} and {x.shape}."
        )
    for b in biases:
        require_broadcast("linear's bias", b.shape, (*x.shape[:-1], *weight.shape[:-1]))
    rows = x[None] if x.ndim == 1 else x
    if weight.ndim == 1:
        y = apply(
            MATMUL, rows, weight[:, None], *(b[..., None] for b in biases), algorithm=algorithm
        )[..., 0]
    else:
        y = apply(MATMUL, rows, weight.T, *biases, algorithm=algorithm)
    return y[0] if x.ndim == 1 else y


def batch_norm(
    input: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalizes axis 1 by stored statistics. The result has the input's dtype."""
    if training or running_mean is None or running_var is None:
        raise UnsupportedError(
            "batch_norm: training is not supported. Pass running_mean and running_var, and leave "
            "training=False."
        )
    (x,) = promoted("batch_norm", input)
    eps = non_negative("batch_norm", "eps", eps)

    def per_channel(name: str, value: Tensor) -> Tensor:
        value = as_operand("batch_norm", value, x._storage.context, float32)
        if x.ndim < 2 or value.shape != x.shape[1:2]:
            raise ShapeError(
                f"batch_norm: {name} needs one value for each channel of an (N, C, ...) input, but "
                f"has shape {value.shape} for an input of {x.shape}."
            )
        return value[(..., *[None] * (x.ndim - 2))]

    deviation = sqrt(per_channel("running_var", running_var) + eps)
    scale = (1 if weight is None else per_channel("weight", weight)) / deviation
    scaled_mean = per_channel("running_mean", running_mean) * scale
    shift = (0 if bias is None else per_channel("bias", bias)) - scaled_mean
    return apply(SCALE_SHIFT, x, scale, shift)


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    if not inplace:
        return compute(RELU, input)
    require_tensor("relu", input)
    update(RELU, input)
    return input


def softmax(input: Tensor, dim: int | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """`dim` may be left out for a vector or a matrix, and is then the last axis."""
    (x,) = promoted("softmax", input)
    if dim is None and x.ndim > 2:  # PyTorch would guess, and not the last axis.
        raise ArgumentError(f"softmax: pass dim= to say which axis of shape {x.shape} sums to 1.")
    dim = -1 if dim is None else dim
    if dtype is not None:
        x = converted("softmax", x, as_dtype("softmax", dtype))
    if x.ndim == 0:
        return softmax(x[None], dim)[0]
    (axis,) = as_axes("softmax", integer("softmax", "dim", dim), x.ndim)
    if x.shape[axis] <= LONGEST_SOFTMAX:
        return apply(SOFTMAX, x, axis=axis)
    wide = converted("softmax", x, float32)
    weights = exp(wide - wide.max(axis, keepdims=True))
    return converted("softmax", weights / weights.sum(axis, keepdims=True), x.dtype)
