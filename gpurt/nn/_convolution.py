"""Convolutions, and transposed ones."""

from collections.abc import Sequence
from operator import sub

from gpurt._api.execute import apply
from gpurt._api.feature_maps import FeatureMap
from gpurt._api.image import Image
from gpurt._api.operands import promoted, scalar
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ArgumentError, ShapeError, UnsupportedError
from gpurt._core.shapes import integer
from gpurt._ops.convolution.forward import CONVOLUTIONS, FORWARD
from gpurt._ops.convolution.transposed import TRANSPOSED, TRANSPOSED_CONVOLUTIONS
from gpurt._ops.tiling import check_algorithm
from gpurt._ops.window import Window
from gpurt.nn._arguments import (
    AXES,
    Padding,
    Sizes,
    batched,
    refuse_named_padding,
    sizes,
    sliding_window,
)

__all__ = ["conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"]


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    *,
    algorithm: str | None = None,
) -> Tensor:
    """As `conv2d`, for an input of (N, C, L)."""
    return _convolve(1, input, weight, bias, stride, padding, dilation, groups, algorithm)


def conv2d(
    input: FeatureMap,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    *,
    algorithm: str | None = None,
) -> FeatureMap:
    """Convolves a tensor or an image of (N, C, H, W) with filters of (O, C / groups, KH, KW).

    Gives an image for an image. `algorithm` forces one way to compute it. `padding` may also be
    ((top, bottom), (left, right)), "valid" or "same".
    """
    return _convolve(2, input, weight, bias, stride, padding, dilation, groups, algorithm)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    *,
    algorithm: str | None = None,
) -> Tensor:
    """As `conv2d`, for an input of (N, C, D, H, W)."""
    return _convolve(3, input, weight, bias, stride, padding, dilation, groups, algorithm)


def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
    *,
    algorithm: str | None = None,
) -> Tensor:
    """As `conv_transpose2d`, for an input of (N, C, L)."""
    return _transposed(
        1, input, weight, bias, stride, padding, output_padding, groups, dilation, algorithm
    )


def conv_transpose2d(
    input: FeatureMap,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
    *,
    algorithm: str | None = None,
) -> FeatureMap:
    """The transpose of `conv2d`, with a weight of (C, O / groups, KH, KW).

    Gives an image for an image. `algorithm` forces one way to compute it. `padding` is cropped from
    the result, and may also be ((top, bottom), (left, right)).
    """
    return _transposed(
        2, input, weight, bias, stride, padding, output_padding, groups, dilation, algorithm
    )


def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
    *,
    algorithm: str | None = None,
) -> Tensor:
    """As `conv_transpose2d`, for an input of (N, C, D, H, W)."""
    return _transposed(
        3, input, weight, bias, stride, padding, output_padding, groups, dilation, algorithm
    )


def _convolve(
    rank: int,
    input: FeatureMap,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Padding | str,
    dilation: Sizes,
    groups: int,
    algorithm: str | None,
) -> FeatureMap:
    op = CONVOLUTIONS[rank]
    check_algorithm(op.name, algorithm, FORWARD.by_name)
    x, weight, biases = _operands(op.name, rank, input, weight, bias)
    _check_weight(op.name, rank, weight, "filters, channels / groups")
    addends = _per_filter(op.name, rank, biases, weight.shape[0])
    window = sliding_window(op.name, weight.shape[2:], stride, padding, dilation)
    options = {"window": window, "groups": _groups(op.name, groups), "algorithm": algorithm}
    return batched(op.name, x, lambda x: apply(op, x, weight, *addends, **options), rank)


def _transposed(
    rank: int,
    input: FeatureMap,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Padding,
    output_padding: Sizes,
    groups: int,
    dilation: Sizes,
    algorithm: str | None,
) -> FeatureMap:
    op = TRANSPOSED_CONVOLUTIONS[rank]
    check_algorithm(op.name, algorithm, TRANSPOSED.by_name)
    refuse_named_padding(op.name, padding)
    window = sliding_window(op.name, (1,) * rank, stride, padding, dilation)
    extra = sizes(op.name, "output_padding", output_padding, rank, least=0)
    if any(
        n >= max(steps) for n, *steps in zip(extra, window.stride, window.dilation, strict=True)
    ):
        raise ArgumentError(
            f"{op.name}: output_padding must be less than the stride or the dilation, but got "
            f"{extra} with stride {window.stride} and dilation {window.dilation}."
        )
    window = window._replace(after=tuple(map(sub, window.after, extra)))
    return spread(input, weight, bias, window, groups, algorithm)


def spread(
    input: FeatureMap,
    weight: Tensor,
    bias: Tensor | None,
    window: Window,
    groups: int,
    algorithm: str | None = None,
) -> FeatureMap:
    """A transposed convolution, with the weight's size of window. Negative padding enlarges it."""
    op, rank = TRANSPOSED_CONVOLUTIONS[window.rank], window.rank
    x, weight, biases = _operands(op.name, rank, input, weight, bias)
    _check_weight(op.name, rank, weight, "channels, filters / groups")
    groups, (channels, filters, *taps) = _groups(op.name, groups), weight.shape
    addends = _per_filter(op.name, rank, biases, groups * filters)
    window = window._replace(size=tuple(taps))

    def layer(x: FeatureMap) -> FeatureMap:
        if x.shape[1] != channels or channels % groups:
            raise ShapeError(
                f"{op.name}: the input's {x.shape[1]} channels (shape {x.shape}) must be the first "
                f"axis of weight {weight.shape}, and groups={groups} must divide them."
            )
        by_group = weight.reshape(groups, channels // groups, filters, *taps)
        return apply(op, x, by_group, *addends, window=window, groups=groups, algorithm=algorithm)

    return batched(op.name, x, layer, rank)


def _operands(
    op: str, rank: int, x: FeatureMap, weight: Tensor, bias: Tensor | None
) -> tuple[FeatureMap, Tensor, Sequence[Tensor]]:
    """All in one float dtype."""
    parameters = [weight] if bias is None else [weight, bias]
    if any(isinstance(parameter, Image) for parameter in parameters):
        raise UnsupportedError(f"{op}: weight and bias must be tensors. Pass image.to_tensor().")
    if not isinstance(x, Image):
        x, weight, *biases = promoted(op, x, *parameters)
        return x, weight, biases
    if rank != 2:
        raise UnsupportedError(f"{op}: takes tensors, not images. Pass image.to_tensor().")
    stand_in = scalar(op, x._storage.context, 0, x.dtype)
    _, weight, *biases = promoted(op, stand_in, *parameters)
    return x.astype(weight.dtype, copy=False), weight, biases


def _check_weight(op: str, rank: int, weight: Tensor, first_axes: str) -> None:
    if weight.ndim != rank + 2 or 0 in weight.shape[2:]:
        raise ShapeError(
            f"{op}: weight must be ({first_axes}, {AXES[rank]}), with at least one tap, but is "
            f"{weight.shape}."
        )


def _per_filter(op: str, rank: int, biases: Sequence[Tensor], filters: int) -> list[Tensor]:
    if biases and biases[0].shape != (filters,):
        raise ShapeError(
            f"{op}: bias needs one value for each filter, shape {(filters,)}, but has shape "
            f"{biases[0].shape}."
        )
    return [bias[(..., *[None] * rank)] for bias in biases]


def _groups(op: str, groups: int) -> int:
    if (groups := integer(op, "groups", groups)) < 1:
        raise ArgumentError(f"{op}: groups must be at least 1, but got {groups}.")
    return groups
