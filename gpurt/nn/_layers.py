"""Linear layers, normalization and activations."""

from gpurt._api.arithmetic import compute, update
from gpurt._api.execute import apply
from gpurt._api.operands import promoted, require_tensor
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ShapeError
from gpurt._core.shapes import require_broadcast
from gpurt._ops.elementwise import RELU
from gpurt._ops.matmul import MATMUL
from gpurt._ops.tiling import Algorithm, check_algorithm

__all__ = ["linear", "relu"]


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


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    if not inplace:
        return compute(RELU, input)
    require_tensor("relu", input)
    update(RELU, input)
    return input
