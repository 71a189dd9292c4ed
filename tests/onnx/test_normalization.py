import numpy as np
import pytest

import gpurt
from tests.onnx.support import assert_alike, assert_matches, model, node, one_node, outputs_of
from tests.support import normal

pytestmark = pytest.mark.usefixtures("device")

X, CHANNELS = (2, 6, 3, 5), [(6,)] * 4
CASES = {
    "softmax": ("Softmax", [X], {}),
    "softmax_channels": ("Softmax", [X], {"axis": 1}),
    "softmax_flattens": ("Softmax", [X], {"opset": 9}),
    "softmax_empty": ("Softmax", [(0, 3, 5)], {"opset": 11}),
    "log_softmax_flattens": ("LogSoftmax", [X], {"axis": -2, "opset": 11}),
    "hardmax": ("Hardmax", [X], {"axis": 1}),
    "hardmax_flattens": ("Hardmax", [X], {"axis": 0, "opset": 11}),
    "batch": ("BatchNormalization", [X, *CHANNELS], {"epsilon": 0.1}),
    "batch_of_numbers": ("BatchNormalization", [(7,), *[(1,)] * 4], {}),
    "batch_by_position": ("BatchNormalization", [X, *[X[1:]] * 4], {"spatial": 0, "opset": 7}),
    "batch_training": (
        "BatchNormalization",
        [X, *CHANNELS],
        {"training_mode": 1, "momentum": 0.7, "outputs": 3},
    ),
    "batch_trains_by_its_outputs": (
        "BatchNormalization",
        [X, *CHANNELS],
        {"outputs": 5, "opset": 9},
    ),
    "instance": ("InstanceNormalization", [X, (6,), (6,)], {"epsilon": 0.1}),
    "group_18": ("GroupNormalization", [X, (3,), (3,)], {"num_groups": 3}),
    "group_21": ("GroupNormalization", [X, (6,), (6,)], {"num_groups": 2, "opset": 21}),
    "layer": ("LayerNormalization", [X, (5,), (5,)], {}),
    "layer_statistics": ("LayerNormalization", [X, X[2:]], {"axis": 2, "outputs": 3}),
    "layer_mean": ("LayerNormalization", [X, X], {"axis": 0, "outputs": 2}),
    "layer_broadcast": ("LayerNormalization", [X, (1, 3, 1), (5,)], {"axis": -2}),
    "layer_by_sample": ("LayerNormalization", [X, (2, 1, 1, 5), (6, 1, 1)], {}),
    "rms": ("RMSNormalization", [X, (5,)], {"axis": 2, "epsilon": 0.1, "opset": 23}),
    "mean_variance": ("MeanVarianceNormalization", [X], {}),
    "l1": ("LpNormalization", [X], {"p": 1, "axis": 1}),
    "l2": ("LpNormalization", [X], {}),
}


def _inputs(rng, shapes):
    """A fifth is a variance."""
    return [abs(normal(rng, s)) if at == 4 else normal(rng, s) for at, s in enumerate(shapes)]


@pytest.mark.parametrize("case", CASES)
def test_matches_onnxruntime(rng, case):
    op_type, shapes, options = CASES[case]
    assert_matches(*one_node(op_type, _inputs(rng, shapes), **options))


@pytest.mark.parametrize("case", ["batch_training", "layer_statistics", "layer_by_sample", "l2"])
def test_float16_survives_squares_past_its_range(rng, case):
    op_type, shapes, options = CASES[case]
    x, *rest = _inputs(rng, shapes)
    assert_matches(*one_node(op_type, [x * 300, *rest], **options), 3e-3, precision="float16")


def test_batch_normalization_folds_into_a_convolution(rng, spy, device):
    feeds = {"x": normal(rng, (1, 4, 5, 7))}
    weights = dict(zip("sbmv", _inputs(rng, [(), *[(8,)] * 4])[1:], strict=True))
    weights["w"] = normal(rng, (8, 4, 3, 3))
    nodes = [node("Conv", ["x", "w"], ["z"]), node("BatchNormalization", [*"zsbmv"], ["y"])]
    calls = spy(device)
    for count, output in [(1, "z"), (2, "y")]:
        assert_matches(model(nodes[:count], feeds, [output], weights), feeds)
    alone, both = (sum(map(len, stages)) for (stages,) in calls["record"])
    assert both == alone


def test_mean_variance_normalization_of_float16_far_from_zero(rng):
    x = normal(rng, X, "float16") + 500
    wide = x.astype(float)
    want = (wide - wide.mean((1, 3), keepdims=True)) / wide.std((1, 3), keepdims=True)
    got = outputs_of("MeanVarianceNormalization", [x], axes=[1, -1])
    assert_alike(got, [want.astype("float16")], 1e-3)


def test_hardmax_picks_the_first_of_equals():
    (y,) = outputs_of("Hardmax", [np.float32([[1, 3, 3], [2, 2, 2]])])
    assert y.tolist() == [[0, 1, 0], [1, 0, 0]]


def test_lp_normalization_of_zeros_and_of_extremes():
    x = np.float32([[0, 0], [3e30, -4e30], [3e-30, 4e-30]])
    assert_alike(
        outputs_of("LpNormalization", [x]), [np.float32([[0, 0], [0.6, -0.8], [0.6, 0.8]])]
    )


@pytest.mark.parametrize(
    ("op_type", "shapes", "options", "message"),
    [
        ("Softmax", [X], {"axis": 4}, "Softmax: axis 4"),
        ("LayerNormalization", [X, (3,)], {}, "scale and bias"),
        ("GroupNormalization", [X, (4,), (4,)], {"num_groups": 4, "opset": 21}, "must divide"),
        ("BatchNormalization", [X, *[(5,)] * 4], {"training_mode": 1, "outputs": 3}, "channel"),
    ],
)
def test_shapes_that_do_not_fit(rng, op_type, shapes, options, message):
    with pytest.raises(gpurt.ShapeError, match=message):
        outputs_of(op_type, _inputs(rng, shapes), **options)
