"""Pooling, of a batch or of a single input.

With `return_indices`, a maximum also gives int64 indices that count the positions of one channel.
An `output_size` of None keeps the input's.
"""

from typing import Any

from gpurt._api.feature_maps import FeatureMap
from gpurt._api.tensor import Tensor
from gpurt.nn import _pooling_rules as rules
from gpurt.nn._arguments import Sizes
from gpurt.nn._pooling_rules import OutputSize

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "lp_pool1d",
    "lp_pool2d",
    "lp_pool3d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
]


def max_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """As `max_pool2d`, for an input of (N, C, L)."""
    return rules.max_pool(
        1, input, (kernel_size, stride, padding, dilation, ceil_mode), return_indices
    )


def max_pool2d(
    input: FeatureMap,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window of (N, C, H, W), and with `return_indices`, where it is."""
    return rules.max_pool(
        2, input, (kernel_size, stride, padding, dilation, ceil_mode), return_indices
    )


def max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """As `max_pool2d`, for an input of (N, C, D, H, W)."""
    return rules.max_pool(
        3, input, (kernel_size, stride, padding, dilation, ceil_mode), return_indices
    )


def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """As `avg_pool2d`, for an input of (N, C, L)."""
    geometry = kernel_size, stride, padding, 1, ceil_mode
    return rules.avg_pool(1, input, geometry, count_include_pad, divisor_override)


def avg_pool2d(
    input: FeatureMap,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> FeatureMap:
    """The mean of each window of (N, C, H, W)."""
    geometry = kernel_size, stride, padding, 1, ceil_mode
    return rules.avg_pool(2, input, geometry, count_include_pad, divisor_override)


def avg_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """As `avg_pool2d`, for an input of (N, C, D, H, W)."""
    geometry = kernel_size, stride, padding, 1, ceil_mode
    return rules.avg_pool(3, input, geometry, count_include_pad, divisor_override)


def lp_pool1d(
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """As `lp_pool2d`, for an input of (N, C, L)."""
    return rules.lp_pool(1, input, (kernel_size, stride, 0, 1, ceil_mode), norm_type)


def lp_pool2d(
    input: FeatureMap,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> FeatureMap:
    """The norm of each window of (N, C, H, W)."""
    return rules.lp_pool(2, input, (kernel_size, stride, 0, 1, ceil_mode), norm_type)


def lp_pool3d(
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """As `lp_pool2d`, for an input of (N, C, D, H, W)."""
    return rules.lp_pool(3, input, (kernel_size, stride, 0, 1, ceil_mode), norm_type)


def adaptive_max_pool1d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """As `adaptive_max_pool2d`, for an input of (N, C, L)."""
    return rules.adaptive_max_pool(1, input, output_size, return_indices)


def adaptive_max_pool2d(
    input: FeatureMap, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """As `max_pool2d`, with the windows that give `output_size`."""
    return rules.adaptive_max_pool(2, input, output_size, return_indices)


def adaptive_max_pool3d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """As `adaptive_max_pool2d`, for an input of (N, C, D, H, W)."""
    return rules.adaptive_max_pool(3, input, output_size, return_indices)


def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """As `adaptive_avg_pool2d`, for an input of (N, C, L)."""
    return rules.adaptive_avg_pool(1, input, output_size)


def adaptive_avg_pool2d(input: FeatureMap, output_size: OutputSize) -> FeatureMap:
    """As `avg_pool2d`, with the windows that give `output_size`."""
    return rules.adaptive_avg_pool(2, input, output_size)


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    """As `adaptive_avg_pool2d`, for an input of (N, C, D, H, W)."""
    return rules.adaptive_avg_pool(3, input, output_size)
