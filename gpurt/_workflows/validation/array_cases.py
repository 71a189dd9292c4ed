"""Cases of elementwise math, reductions and the moving of data."""

from functools import partial

from gpurt._workflows.validation.layer_cases import A_CONV, A_GEMM
from gpurt._workflows.validation.notation import Family, Node, Range, fed, fixed, op

_gather, _mean = partial(op, "Gather"), partial(op, "ReduceMean")
_legacy_mean = partial(op, "ReduceMean", opset=13)
_nearest = partial(op, "Resize", fed(2, 3, 7, 9), None, mode="nearest")

_MATRIX, _VOLUME, _IMAGES = fed(13, 19), fed(5, 7, 11), fed(2, 5, 7, 9)
_DIVISORS = 0.5, 2.0
_SCALAR = fixed(within=(-1.9, -1.1))  # Neither 0, 1 nor a power of two.
_POSITIVE = fed(2, 5, 7, 9, within=(0, 2))  # A single mean near zero would be all rounding.
_LOGITS = -4, 4


def _broadcasts(op_type: str, within: Range = (-1, 1)) -> dict[str, Node]:
    shapes = {
        "basic": ((13, 19), (13, 19)),
        "channel_broadcast_1024": ((1, 1024, 5, 7), (1, 1024, 1, 1)),
        "leading_dimension_broadcast": ((3, 7, 11), (1, 7, 11)),
    }
    return {
        name: op(op_type, fed(*left), fed(*right, within=within))
        for name, (left, right) in shapes.items()
    }


FAMILIES: dict[str, Family] = {}

FAMILIES["add"] = _broadcasts("Add") | {
    "after_gemm": op("Add", A_GEMM, fixed(7, 11)),
    "broadcast_row": op("Add", _MATRIX, fixed(19)),
}

FAMILIES["sub"] = _broadcasts("Sub") | {
    "after_gemm": op("Sub", A_GEMM, fixed(7, 11)),
    "broadcast_row": op("Sub", _MATRIX, fixed(19)),
    "constant_lhs_broadcast": op("Sub", fixed(1, 19), _MATRIX),
}

FAMILIES["mul"] = _broadcasts("Mul") | {
    "after_conv": op("Mul", A_CONV, fixed(1, 5, 1, 1)),
    "scalar_constant": op("Mul", _MATRIX, _SCALAR),
}

FAMILIES["div"] = _broadcasts("Div", _DIVISORS) | {
    "after_gemm": op("Div", A_GEMM, fixed(7, 11, within=_DIVISORS)),
    "runtime_scalar_rhs": op("Div", _MATRIX, fed(1, within=(1.1, 1.9))),
    "scalar_constant": op("Div", _MATRIX, _SCALAR),
}

FAMILIES["relu"] = {
    "4d": op("Relu", _IMAGES),
    "after_conv": op("Relu", A_CONV),
    "after_gemm": op("Relu", A_GEMM),
    "basic": op("Relu", _MATRIX),
}

FAMILIES["sigmoid"] = {
    "4d": op("Sigmoid", fed(2, 5, 7, 9, within=_LOGITS)),
    "after_gemm": op("Sigmoid", A_GEMM),
    "basic": op("Sigmoid", fed(37, 53, within=(-120, 120))),  # exp overflows from 89.
}

FAMILIES["softmax"] = {
    "3d_last_axis": op("Softmax", fed(5, 7, 11, within=_LOGITS), axis=2),
    "basic": op("Softmax", fed(13, 19, within=_LOGITS)),
    "channel_axis": op("Softmax", fed(2, 5, 7, 9, within=_LOGITS), axis=1),
    "large_dimension_1024": op("Softmax", fed(3, 1024, within=(196, 204)), axis=1),
    "negative_axis": op("Softmax", fed(5, 7, 11, within=_LOGITS), axis=-2),
}

FAMILIES["reduce_mean"] = {
    "4d_spatial": _mean(_IMAGES, [2, 3], keepdims=1),
    "4d_spatial_keepdims_0": _mean(_IMAGES, [2, 3], keepdims=0),
    "after_conv": _mean(A_CONV, [2, 3]),
    "all_axes_keepdims_0": _mean(_POSITIVE, keepdims=0),
    "all_axes_keepdims_1": _mean(_POSITIVE, [0, 1, 2, 3], keepdims=1),
    "basic": _mean(_MATRIX, [1]),
    "channel_axis_nchw": _mean(_IMAGES, [1]),
    "keepdims_0": _mean(_MATRIX, [0], keepdims=0),
    "large_dimension_1024": _mean(fed(7, 1024), [1]),
    "legacy_axes_1_2_keepdims_1": _legacy_mean(_IMAGES, axes=[1, 2], keepdims=1),
    "legacy_axis1_keepdims_0": _legacy_mean(_VOLUME, axes=[1], keepdims=0),
    "legacy_axis1_keepdims_1": _legacy_mean(_VOLUME, axes=[1], keepdims=1),
    "legacy_empty_axes_noop": _mean(_VOLUME, [], noop_with_empty_axes=1),
    "legacy_nchw_spatial": _legacy_mean(_IMAGES, axes=[2, 3]),
    "legacy_negative_axis": _legacy_mean(_VOLUME, axes=[-1]),
    "legacy_reduce_all_keepdims_1": _legacy_mean(_POSITIVE, keepdims=1),
    "negative_axis": _mean(_VOLUME, [-1]),
}

FAMILIES["concat"] = {
    "channel_axis": op("Concat", _IMAGES, fed(2, 3, 7, 9), axis=1),
    "negative_axis": op("Concat", _VOLUME, fed(5, 7, 6), axis=-1),
    "three_inputs_channel_axis": op("Concat", _IMAGES, fed(2, 1, 7, 9), fed(2, 3, 7, 9), axis=1),
}

FAMILIES["gather"] = {
    "3d_input_axis1": _gather(_VOLUME, [6, 0, 3, 3, 1], axis=1),
    "axis0_matrix_indices": _gather(_MATRIX, [[12, 0, 5], [7, 5, 2]], axis=0),
    "axis1": _gather(_MATRIX, [18, 0, 7, 7, 2], axis=1),
    "negative_axis": _gather(_VOLUME, [10, 0, 3], axis=-1),
    "negative_indices": _gather(_MATRIX, [-1, 2, -13, -4, 0]),
}

FAMILIES["reshape"] = {
    "4d_to_2d_flatten": op("Reshape", _IMAGES, [2, 5 * 7 * 9]),
    "infer_dim_minus_one": op("Reshape", _IMAGES, [3, -1, 5]),
    "same_rank": op("Reshape", _VOLUME, [11, 5, 7]),
    "zero_copies_input_dim": op("Reshape", _IMAGES, [14, 0, 9]),
}

FAMILIES["resize"] = {
    "height_only": _nearest([1.0, 1.0, 3.0, 1.0]),
    "nearest_2x": _nearest([1.0, 1.0, 2.0, 2.0]),
    "nearest_downsample": _nearest([1.0, 1.0, 0.5, 0.625]),
    "non_uniform": _nearest([1.0, 1.0, 2.0, 3.0]),
    "width_only": _nearest([1.0, 1.0, 1.0, 3.0]),
    "with_sizes": _nearest(None, [2, 3, 11, 13]),
}

FAMILIES["slice"] = {
    "2d_basic": op("Slice", _MATRIX, [2, 3], [11, 14], [0, 1]),
    "after_conv": op("Slice", A_CONV, [1, 2], [4, 9], [1, 3]),
    "default_axes": op("Slice", _VOLUME, [1, 2, 3], [4, 7, 9]),
    "large_channel_1024": op("Slice", fed(1, 1024, 3, 5), [129], [771], [1]),
    "nchw_spatial_crop": op("Slice", _IMAGES, [1, 2], [6, 8], [2, 3]),
    "negative_axis": op("Slice", _VOLUME, [2], [9], [-1]),
    "negative_indices": op("Slice", _MATRIX, [-11, -7], [-2, -1], [0, 1]),
    "step2": op("Slice", _MATRIX, [1, 0], [10, 17], [0, 1], [2, 2]),
}

FAMILIES["split"] = {
    "basic": op("Split", _MATRIX, [6, 7], outputs=2),
    "equal_three_way": op("Split", fed(7, 15), axis=1, num_outputs=3, outputs=3),
    "negative_axis": op("Split", _VOLUME, [5, 6], axis=-1, outputs=2),
    "uneven_channel_axis_4d": op("Split", fed(2, 9, 5, 7), [1, 5, 3], axis=1, outputs=3),
}
