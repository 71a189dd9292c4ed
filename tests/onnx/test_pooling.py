import numpy as np
import pytest

import gpurt
from tests.onnx.support import assert_alike, assert_matches, one_node, outputs_of
from tests.support import normal

pytestmark = pytest.mark.usefixtures("device")

LINE, IMAGE, VOLUME = (2, 3, 11), (2, 3, 8, 7), (2, 2, 5, 4, 6)
SQUARE = {"kernel_shape": [3, 3], "strides": [2, 2]}
UNEVEN = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [2, 0, 1, 1]}
CASES = {
    "max": ("MaxPool", IMAGE, {**UNEVEN, "opset": 7}),
    "max_indices": ("MaxPool", IMAGE, {**UNEVEN, "dilations": [2, 1], "outputs": 2}),
    "max_columns": ("MaxPool", VOLUME, {"kernel_shape": [2] * 3, "storage_order": 1, "outputs": 2}),
    "max_same_lower": ("MaxPool", IMAGE, {**SQUARE, "auto_pad": "SAME_LOWER"}),
    "max_whole": ("MaxPool", IMAGE, {"kernel_shape": [8, 7], "outputs": 2}),
    "max_no_images": ("MaxPool", (0, 3, 8, 7), {**SQUARE, "outputs": 2}),
    "no_window_starts_in_padding": (
        "MaxPool",
        LINE,
        {"kernel_shape": [2], "strides": [3], "pads": [1, 1], "ceil_mode": 1},
    ),
    "window_overhangs": ("MaxPool", (1, 3, 2, 7), SQUARE),
    "no_window_fits": ("MaxPool", (1, 3, 1, 7), SQUARE),
    "average": ("AveragePool", IMAGE, UNEVEN),
    "average_of_padding": ("AveragePool", IMAGE, {**UNEVEN, "count_include_pad": 1, "opset": 7}),
    "average_overhangs": ("AveragePool", (1, 3, 2, 7), {**SQUARE, "count_include_pad": 1}),
    "average_ceil": ("AveragePool", IMAGE, {**SQUARE, "count_include_pad": 1, "ceil_mode": 1}),
    "average_valid_ceil": ("AveragePool", IMAGE, {**SQUARE, "auto_pad": "VALID", "ceil_mode": 1}),
    "average_same_upper": ("AveragePool", IMAGE, {**SQUARE, "auto_pad": "SAME_UPPER"}),
    "average_dilated": ("AveragePool", IMAGE, {**UNEVEN, "dilations": [2, 1], "opset": 19}),
    "lp": ("LpPool", IMAGE, {**UNEVEN, "ceil_mode": 1}),
    "lp_odd": ("LpPool", LINE, {"kernel_shape": [3], "dilations": [2], "p": 3}),
    "global_average": ("GlobalAveragePool", VOLUME, {}),
    "global_max": ("GlobalMaxPool", LINE, {}),
    "global_lp": ("GlobalLpPool", IMAGE, {"p": 3}),
    "lrn": ("LRN", (2, 7, 3, 5), {"size": 3, "alpha": 0.3, "beta": 0.6, "bias": 2.0}),
}


@pytest.mark.parametrize("case", CASES)
def test_matches_onnxruntime(rng, case):
    op_type, shape, options = CASES[case]
    assert_matches(*one_node(op_type, [normal(rng, shape)], **options))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float16"])
def test_the_first_of_equal_maxima_wins(rng, dtype):
    x = rng.integers(-3, 3, IMAGE).astype(dtype)
    assert_matches(*one_node("MaxPool", [x], outputs=2, **UNEVEN))


@pytest.mark.parametrize(
    ("options", "want"),
    [({"dilations": [2]}, [2, 3, 4, 5, 4, 5]), ({"strides": [3], "kernel_shape": [1]}, [0, 3])],
    ids=str,
)
def test_same_padding_covers_the_dilated_kernel_and_is_never_negative(options, want):
    x, options = np.arange(6, dtype="float32")[None, None], {"kernel_shape": [3], **options}
    (y,) = outputs_of("MaxPool", [x], auto_pad="SAME_UPPER", **options)
    assert y.tolist() == [[want]]


def test_a_dilated_average_of_padding_divides_by_every_tap():
    options = {"kernel_shape": [2], "strides": [2], "dilations": [2], "ceil_mode": 1, "opset": 19}
    (y,) = outputs_of(
        "AveragePool", [np.ones((1, 1, 4), "float32")], count_include_pad=1, **options
    )
    assert y.tolist() == [[[1, 0.5]]]


@pytest.mark.parametrize("op_type", ["LpPool", "GlobalLpPool"])
def test_squares_of_float16_do_not_overflow(op_type):
    options = {"kernel_shape": [2]} if op_type == "LpPool" else {}
    assert outputs_of(op_type, [np.array([[[300, -400]]], "float16")], **options)[0] == 500


def test_an_even_lrn_window_reaches_further_forward(rng):
    x = normal(rng, (2, 7, 5))
    sums = np.stack([(x[:, max(c - 1, 0) : c + 3] ** 2).sum(1) for c in range(7)], 1)
    assert_alike(outputs_of("LRN", [x], size=4, alpha=2.0), [x / (1 + sums / 2) ** 0.75])


@pytest.mark.parametrize("shape", [None, IMAGE])
def test_unpooling_keeps_the_last_of_equal_indices(rng, shape):
    x = normal(rng, (2, 3, 4, 3))
    inputs = [x, rng.integers(90, size=x.shape), *([shape] if shape else [])]
    assert_matches(*one_node("MaxUnpool", inputs, fed=[0, 1], **UNEVEN))


@pytest.mark.parametrize("index", [-1, 3])
def test_unpooling_checks_its_indices(index):
    with pytest.raises(gpurt.IndexingError, match=f"MaxUnpool: index {index} is out of range"):
        outputs_of("MaxUnpool", [np.ones((1, 1, 2), "float32"), [[[0, index]]]], kernel_shape=[2])


@pytest.mark.parametrize(
    ("op_type", "shape", "options", "message"),
    [
        ("MaxPool", IMAGE, {"kernel_shape": [2]}, "kernel_shape needs 2 values"),
        ("MaxPool", (2, 3), {"kernel_shape": [2]}, r"must be \(N, C\) and then more axes"),
        ("AveragePool", LINE, {"kernel_shape": [20]}, "does not fit"),
        ("AveragePool", LINE, {"kernel_shape": [2], "pads": [-1, 0]}, "pads must be"),
        ("GlobalLpPool", LINE, {"p": 0}, "p must be positive"),
    ],
)
def test_errors(rng, op_type, shape, options, message):
    with pytest.raises(gpurt.Error, match=message):
        outputs_of(op_type, [normal(rng, shape)], **options)
