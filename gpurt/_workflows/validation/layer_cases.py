"""Cases of convolution, pooling and matrix products."""

from functools import partial
from typing import Any

from gpurt._workflows.validation.notation import Family, Node, Random, constant_node, fed, fixed, op

_gemm, _matmul = partial(op, "Gemm"), partial(op, "MatMul")
_average, _max = partial(op, "AveragePool"), partial(op, "MaxPool")

_IMAGE = fed(1, 3, 11, 13)
_EVEN_IMAGE = fed(1, 3, 10, 14)  # A stride of 2 leaves a 3 x 3 window one cell to pad.
_NEGATIVE_IMAGE = fed(1, 3, 11, 13, within=(-3, -1))  # Padding with zeros would win a maximum.
_FILTERS = fixed(5, 3, 3, 3)
_PAD_1 = [1, 1, 1, 1]
_UNEVEN_PADS = [0, 2, 1, 0]


def _conv(x: Node | Random, weight: Random, *bias: Random, **attributes: Any) -> Node:
    return op("Conv", x, weight, *bias, kernel_shape=weight.shape[2:], **attributes)


def _same(auto_pad: str) -> tuple[Node, ...]:
    return tuple(_conv(_EVEN_IMAGE, _FILTERS, auto_pad=auto_pad, strides=[s, s]) for s in (1, 2))


# What feeds the other families' `after_conv` and `after_gemm`.
A_CONV = _conv(_IMAGE, _FILTERS, fixed(5))  # Gives [1, 5, 9, 11].
A_GEMM = _gemm(fed(7, 19), fixed(19, 11), fixed(11))  # Gives [7, 11].

FAMILIES: dict[str, Family] = {}

FAMILIES["conv"] = {
    "batch_2": _conv(fed(2, 3, 11, 13), _FILTERS),
    "batch_4_pointwise": _conv(fed(4, 6, 7, 9), fixed(5, 6, 1, 1)),
    "depthwise_1024_channels": _conv(fed(1, 1024, 7, 9), fixed(1024, 1, 3, 3), group=1024),
    "depthwise_grouped": _conv(fed(1, 7, 11, 13), fixed(7, 1, 3, 3), fixed(7), group=7),
    "dilated_3x3": _conv(_IMAGE, _FILTERS, dilations=[2, 2]),
    "dynamic": _conv(_IMAGE, fed(5, 3, 3, 3)),
    "explicit_padding": _conv(_IMAGE, _FILTERS, pads=_PAD_1),
    "grouped_many_groups": _conv(fed(1, 64 * 3, 7, 9), fixed(64 * 2, 3, 3, 3), group=64),
    "grouped_two_groups": _conv(fed(1, 6, 11, 13), fixed(10, 3, 3, 3), fixed(10), group=2),
    "huge_pointwise_1024": _conv(fed(1, 1024, 3, 5), fixed(1024, 1024, 1, 1)),
    "huge_pointwise_1024_dynamic": _conv(fed(1, 1024, 3, 5), fed(1024, 1024, 1, 1)),
    "kernel_3x3": _conv(_IMAGE, _FILTERS),
    "kernel_equals_input_spatial": _conv(fed(1, 3, 5, 7), fixed(11, 3, 5, 7)),
    "large_input_channels_1x1": _conv(fed(1, 1024, 5, 7), fixed(3, 1024, 1, 1)),
    "large_output_channels_1x1": _conv(fed(1, 3, 5, 7), fixed(1024, 3, 1, 1)),
    "large_spatial": _conv(fed(1, 2, 131, 157), fixed(3, 2, 3, 3)),
    "multi_channel": _conv(fed(1, 7, 11, 13), fixed(10, 7, 3, 3)),
    "non_square_kernel_1x3": _conv(_IMAGE, fixed(5, 3, 1, 3)),
    "non_square_kernel_3x1": _conv(_IMAGE, fixed(5, 3, 3, 1)),
    "non_uniform_stride": _conv(_IMAGE, _FILTERS, strides=[1, 2]),
    "pointwise_1x1": _conv(fed(1, 6, 11, 13), fixed(5, 6, 1, 1)),
    "pointwise_tiled_chain": _conv(
        _conv(fed(1, 261, 5, 7), fixed(301, 261, 1, 1)), fixed(259, 301, 1, 1)
    ),
    "real_asymmetric_padding": _conv(_IMAGE, _FILTERS, pads=_UNEVEN_PADS),
    "relu_conv_store": _conv(op("Relu", _IMAGE), _FILTERS),
    "same_lower_3x3": _same("SAME_LOWER"),
    "same_padding_3x3": _same("SAME_UPPER"),
    "simple": _conv(fed(1, 1, 7, 9), fixed(1, 1, 2, 2)),
    "stride_2": _conv(_IMAGE, _FILTERS, strides=[2, 2]),
    "with_bias_3x3": A_CONV,
    "with_constant": _conv(_IMAGE, constant_node(5, 3, 3, 3), constant_node(5)),
    "without_kernel_shape_attr": op("Conv", _IMAGE, fixed(5, 3, 2, 3)),
    "yolo11n_depthwise_head": _conv(
        fed(1, 64, 80, 80), fixed(64, 1, 3, 3), fixed(64), group=64, pads=_PAD_1
    ),
    "yolo11n_heavy": _conv(fed(1, 64, 80, 80), fixed(64, 64, 3, 3), fixed(64), pads=_PAD_1),
    "yolo11n_stem": _conv(
        fed(1, 3, 640, 640), fixed(16, 3, 3, 3), fixed(16), strides=[2, 2], pads=_PAD_1
    ),
}

FAMILIES["pool"] = {
    "avg_basic": _average(_IMAGE, kernel_shape=[2, 2]),
    "avg_ceil_mode": _average(fed(1, 3, 6, 6), kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    "avg_explicit_padding": _average(_IMAGE, kernel_shape=[3, 3], pads=_PAD_1),
    "avg_include_pad": _average(_IMAGE, kernel_shape=[3, 3], pads=_PAD_1, count_include_pad=1),
    "avg_large_channels": _average(fed(1, 1024, 3, 5), kernel_shape=[2, 2]),
    "avg_non_uniform_stride": _average(_IMAGE, kernel_shape=[3, 3], strides=[1, 2]),
    "avg_real_asymmetric_padding": _average(_IMAGE, kernel_shape=[3, 3], pads=_UNEVEN_PADS),
    "max_after_conv": _max(A_CONV, kernel_shape=[2, 2], strides=[2, 2]),
    "max_basic": _max(_IMAGE, kernel_shape=[2, 2]),
    "max_ceil_mode": _max(fed(1, 3, 6, 6), kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    "max_global_style_kernel_equals_input": _max(fed(2, 7, 3, 5), kernel_shape=[3, 5]),
    "max_non_square_kernel": _max(_IMAGE, kernel_shape=[2, 3]),
    "max_real_asymmetric_padding": _max(_NEGATIVE_IMAGE, kernel_shape=[3, 3], pads=_UNEVEN_PADS),
    "max_same_upper": _max(_EVEN_IMAGE, kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_UPPER"),
    "max_stride2_multichannel": _max(fed(1, 7, 11, 13), kernel_shape=[3, 3], strides=[2, 2]),
}

FAMILIES["gemm"] = {
    "alpha_beta": _gemm(fed(7, 19), fixed(19, 11), fixed(7, 11), alpha=0.7, beta=-1.9),
    "bias_rank2_broadcast": _gemm(fed(7, 19), fixed(19, 11), fixed(1, 11)),
    "dynamic": _gemm(fed(7, 19), fed(19, 11)),
    "dynamic_alpha": _gemm(fed(7, 19), fed(19, 11), alpha=0.7),
    "dynamic_beta": _gemm(fed(7, 19), fed(19, 11), fed(7, 11), beta=-1.9),
    "dynamic_bias": _gemm(fed(7, 19), fed(19, 11), fed(11)),
    "dynamic_bias_alpha_beta": _gemm(fed(7, 19), fed(19, 11), fed(11), alpha=0.7, beta=-1.9),
    "dynamic_transB": _gemm(fed(7, 19), fed(11, 19), transB=1),
    "huge_1024": _gemm(fed(67, 1024), fixed(1024, 1024)),
    "large": _gemm(fed(131, 301), fixed(301, 259)),
    "large_k_small_n": _gemm(fed(7, 1024), fixed(1024, 3)),
    "non_square": _gemm(fed(37, 21), fixed(21, 70)),
    "scalar_bias": _gemm(fed(7, 19), fixed(19, 11), fixed(within=(1.5, 2.5))),
    "simple": _gemm(fed(13, 13), fixed(13, 13)),
    "small": _gemm(fed(2, 3), fixed(3, 3)),
    "small_k_large_n": _gemm(fed(7, 3), fixed(3, 1024)),
    "transA": _gemm(fed(19, 7), fixed(19, 11), transA=1),
    "transA_transB": _gemm(fed(19, 7), fixed(11, 19), transA=1, transB=1),
    "transB": _gemm(fed(7, 19), fixed(11, 19), transB=1),
    "transB_with_bias": _gemm(fed(7, 19), fixed(11, 19), fixed(11), transB=1),
    "with_bias": A_GEMM,
}

FAMILIES["gemv"] = {
    "constant": _gemm(fixed(1, 37), fixed(37, 21), fixed(21)),
    "simple": _gemm(fed(1, 37), fixed(37, 21)),
    "with_heterogeneous_constant": _gemm(fed(1, 37), fixed(37, 21), fixed(1, 21)),
    "with_homogeneous_constant": _gemm(fed(1, 37), fixed(37, 21), fixed(1, 21, within=(1.7, 1.7))),
    "with_scalar_constant": _gemm(fed(1, 37), fixed(37, 21), fixed(within=(1.5, 2.5))),
}

FAMILIES["matmul"] = {
    "basic": _matmul(fed(7, 19), fixed(19, 11)),
    "batched_3d": _matmul(fed(3, 7, 19), fixed(3, 19, 11)),
    "batched_3d_dynamic": _matmul(fed(3, 7, 19), fed(3, 19, 11)),
    "batched_left_constant": _matmul(fixed(3, 7, 19), fed(3, 19, 11)),
    "batched_lhs_broadcast": _matmul(fed(1, 7, 19), fixed(3, 19, 11)),
    "batched_rhs_broadcast": _matmul(fed(3, 7, 19), fixed(1, 19, 11)),
    "dynamic": _matmul(fed(7, 19), fed(19, 11)),
    "huge_1024": _matmul(fed(67, 1024), fixed(1024, 1024)),
    "left_constant": _matmul(fixed(7, 19), fed(19, 11)),
    "matrix_vector": _matmul(fed(21, 37), fixed(37)),
    "vector_matrix": _matmul(fed(37), fixed(37, 21)),
    "yolo_attention": _matmul(fed(1, 2, 64, 400), _matmul(fed(1, 2, 400, 32), fed(1, 2, 32, 400))),
}
