"""The linear layer."""

from math import prod

from gpurt._api.execute import apply
from gpurt._api.feature_maps import FeatureMap
from gpurt._api.image import Image
from gpurt._api.linear_algebra import factors, multiplied
from gpurt._api.operands import require_tensor
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ShapeError
from gpurt._core.shapes import require_broadcast
from gpurt._ops.matmul import MATMUL, ProductAlgorithm

__all__ = ["linear"]


def linear(
    input: FeatureMap,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    algorithm: ProductAlgorithm | None = None,
) -> FeatureMap:
    """input @ weight.T + bias.

    An image (N, C, H, W) gives an image. A weight with W features acts on each row, as for a
    tensor. Otherwise one with C * H * W acts on each flattened image: (N, out_features, 1, 1).
    """
    x, weight, *biases = factors(
        "linear", algorithm, input, weight, *([] if bias is None else [bias])
    )
    for parameter in (weight, *biases):
        require_tensor("linear", parameter)
    if isinstance(input, Image):
        return _of_image(input, weight, biases, algorithm)
    return _of_tensor(x, weight, biases, algorithm)


def _of_tensor(
    x: Tensor, weight: Tensor, biases: list[Tensor], algorithm: ProductAlgorithm | None
) -> Tensor:
    if weight.ndim not in (1, 2) or x.shape[-1:] != weight.shape[-1:]:
        raise ShapeError(
            f"linear: weight must be (out_features, in_features) and the input (..., in_features), "
            f"but they are {weight.shape} and {x.shape}."
        )
    for b in biases:
        require_broadcast("linear's bias", b.shape, (*x.shape[:-1], *weight.shape[:-1]))
    if weight.ndim == 1:
        return _of_tensor(x, weight[None], [b[..., None] for b in biases], algorithm)[..., 0]
    y: Tensor = multiplied(x[None] if x.ndim == 1 else x, weight.T, *biases, algorithm=algorithm)
    return y[0] if x.ndim == 1 else y


def _of_image(
    x: Image, weight: Tensor, biases: list[Tensor], algorithm: ProductAlgorithm | None
) -> Image:
    if weight.ndim != 2 or weight.shape[1] not in (x.shape[3], prod(x.shape[1:])):
        raise ShapeError(
            f"linear: for an image of {x.shape}, weight must be (out_features, {x.shape[3]}) to "
            f"act on each row, or (out_features, {prod(x.shape[1:])}) on each flattened image, but "
            f"is {weight.shape}."
        )
    flattened = weight.shape[1] != x.shape[3]
    for b in biases:
        require_broadcast(
            "linear's bias", b.shape, (*x.shape[: 1 if flattened else 3], len(weight))
        )
    addends = [b[..., None, None] if flattened else b for b in biases]
    return apply(MATMUL, x, weight.T, *addends, algorithm=algorithm, flattened=flattened)
