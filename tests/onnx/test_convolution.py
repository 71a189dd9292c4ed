import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import gpurt
from gpurt import nn
from gpurt._runtime.profiling import profiling
from tests.onnx.support import assert_alike, assert_matches, model, node, one_node, outputs_of
from tests.support import normal

pytestmark = pytest.mark.usefixtures("device")

X, W = (2, 4, 6, 7), (4, 4, 3, 2)
UNEVEN = {"strides": [2, 1], "pads": [0, 1, 2, 0], "dilations": [1, 2]}
CASES = {
    "plain": ("Conv", [X, W, (4,)], {"kernel_shape": [3, 2], "opset": 7}),
    "uneven": ("Conv", [X, (6, 2, 3, 2)], {**UNEVEN, "group": 2, "fed": [0]}),
    "same_upper": ("Conv", [X, W], {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    "same_lower": ("Conv", [X, W], {"auto_pad": "SAME_LOWER", "strides": [2, 2]}),
    "valid": ("Conv", [X, W], {"auto_pad": "VALID"}),
    "pads_past_the_kernel": ("Conv", [(1, 3, 5), (2, 3, 2)], {"pads": [4, 3], "strides": [3]}),
    "volume": ("Conv", [(2, 2, 3, 5, 4), (3, 2, 2, 3, 1), (3,)], {"pads": [1, 0, 0, 0, 2, 1]}),
    "no_images": ("Conv", [(0, 4, 6, 7), W], {}),
    "transposed": ("ConvTranspose", [X, (4, 3, 3, 2), (6,)], {**UNEVEN, "group": 2}),
    "output_padding": ("ConvTranspose", [X, W], {"strides": [3, 2], "output_padding": [2, 1]}),
    "smaller_output": ("ConvTranspose", [X, W], {"strides": [2, 2], "output_shape": [10, 13]}),
    "larger_output": ("ConvTranspose", [X, W, (4,)], {"strides": [3, 2], "output_shape": [20, 15]}),
    "transposed_upper": ("ConvTranspose", [X, W], {"auto_pad": "SAME_UPPER", "strides": [2, 1]}),
    "transposed_lower": ("ConvTranspose", [X, W], {"auto_pad": "SAME_LOWER", "strides": [2, 1]}),
    "transposed_line": ("ConvTranspose", [(1, 3, 5), (3, 2, 4)], {"strides": [2], "pads": [1, 2]}),
    "transposed_volume": ("ConvTranspose", [(2, 2, 3, 2, 4), (2, 3, 2, 3, 1)], {}),
    "deformed": ("DeformConv", [X, W, (2, 12, 4, 6)], {"opset": 19}),
    "deformed_groups": (
        "DeformConv",
        [X, (6, 2, 3, 2), (2, 24, 3, 6), (6,), (2, 12, 3, 6)],
        {**UNEVEN, "group": 2, "offset_group": 2, "opset": 22},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_matches_onnxruntime(rng, case):
    op_type, shapes, options = CASES[case]
    assert_matches(*one_node(op_type, [normal(rng, shape) for shape in shapes], **options))


@pytest.mark.parametrize("case", ["plain", "larger_output", "deformed_groups"])
def test_float16(rng, case):
    op_type, shapes, options = CASES[case]
    halves = [normal(rng, shape, "float16") for shape in shapes]
    (want,) = outputs_of(op_type, [x.astype("float32") for x in halves], **options)
    assert_alike(outputs_of(op_type, halves, **options), [want.astype("float16")], 2e-3)


@pytest.mark.parametrize(
    ("options", "pads"),
    [
        ({"auto_pad": "SAME_UPPER", "dilations": [2, 3]}, [2, 1, 2, 2]),
        ({"auto_pad": "SAME_LOWER", "dilations": [2, 3], "strides": [2, 1]}, [2, 2, 1, 1]),
        ({"auto_pad": "SAME_LOWER", "strides": [6, 7]}, [0, 0, 0, 0]),
    ],
    ids=str,
)
def test_same_padding_covers_the_dilated_kernel_and_is_never_negative(rng, options, pads):
    inputs, explicit = [normal(rng, X), normal(rng, W)], {**options, "auto_pad": "NOTSET"}
    want = outputs_of("Conv", inputs, pads=pads, **explicit)
    assert_alike(outputs_of("Conv", inputs, **options), want)


def test_transposed_same_padding_fills_the_gap_after_a_short_kernel():
    x, w, b = (np.array(a, "float32") for a in ([[[1, 2]]], [[[3]]], [10]))
    (y,) = outputs_of("ConvTranspose", [x, w, b], auto_pad="SAME_LOWER", strides=[3])
    assert y.tolist() == [[[13, 10, 10, 16, 10, 10]]]


@pytest.mark.parametrize("lengths", [(9,), (3, 5, 4)])
def test_whole_offsets_move_a_convolution(rng, lengths):
    rank = len(lengths)
    x, w = normal(rng, (2, 3, *lengths)), normal(rng, (5, 3, *[2] * rank))
    offset = np.zeros((2, 2**rank, rank, *(n - 1 for n in lengths)), "float32")
    offset[:, :, 0] = 1
    inputs = [x, w, offset.reshape(2, -1, *offset.shape[3:])]
    want = outputs_of("Conv", [x[:, :, 1:], w], pads=[0] * rank + [1] + [0] * (rank - 1))
    assert_alike(outputs_of("DeformConv", inputs, opset=19), want)


@pytest.mark.parametrize(
    ("shape", "image", "block", "options"),
    [
        ((2, 4, 7), [7], [2], {"strides": [2], "dilations": [2], "pads": [4, 4]}),
        ((2, 18, 18), [6, 7], [3, 2], UNEVEN),
        ((2, 8, 18), [3, 4, 5], [2, 1, 2], {"strides": [1, 2, 1], "pads": [0, 1, 0, 0, 0, 0]}),
    ],
    ids=["line", "image", "volume"],
)
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_col2im(rng, shape, image, block, options, dtype):
    """onnxruntime misplaces dilated taps, except in two dimensions."""
    options = {"dilations": [1, 1, 2], **options}
    x = normal(rng, shape) if dtype == "float32" else rng.integers(-(2**60), 2**60, shape)
    made, feeds = one_node("Col2Im", [x, image, block], fed=[0], **options)
    want = ReferenceEvaluator(made).run(None, feeds)
    assert_alike(gpurt.InferenceSession(made).run(None, feeds), want)


def test_a_network_makes_the_dispatches_of_the_tensor_api(device, rng):
    x = normal(rng, (1, 4, 11, 13))
    weights = {"w": normal(rng, (8, 4, 3, 3)), "b": normal(rng, 8), "d": normal(rng, (8, 1, 3, 3))}
    nodes = [
        node("Conv", ["x", "w", "b"], ["stem"], pads=[1] * 4),
        node("Relu", ["stem"], ["active"]),
        node("MaxPool", ["active"], ["small"], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
        node("Conv", ["small", "d", "b"], ["mixed"], group=8, auto_pad="SAME_UPPER"),
        node("AveragePool", ["mixed"], ["smooth"], kernel_shape=[2, 2]),
        node("GlobalAveragePool", ["smooth"], ["y"]),
    ]
    session = gpurt.InferenceSession(model(nodes, {"x": x}, constants=weights))
    w, b, d = map(gpurt.constant, weights.values())

    @gpurt.compile
    def network(x):
        x = nn.max_pool2d(nn.relu(nn.conv2d(x, w, b, padding=1)), 3, 2, 1)
        x = nn.avg_pool2d(nn.conv2d(x, d, b, padding=1, groups=8), 2, 1)
        return nn.adaptive_avg_pool2d(x, 1)

    def dispatches(run):
        run()
        with profiling(device._context) as profile:
            run()
        return [(event.kernel, event.workgroups) for event in profile.events]

    want = dispatches(lambda: network(gpurt.asarray(x)).numpy())
    assert dispatches(lambda: session.run(None, {"x": x})) == want != []


@pytest.mark.parametrize(
    ("op_type", "shapes", "options", "message"),
    [
        ("Conv", [X, W], {"pads": [1, 1]}, "pads needs 4 values"),
        ("Conv", [X, W], {"strides": [0, 1]}, "strides must be"),
        ("Conv", [X, W], {"kernel_shape": [3, 3]}, "is not that of weight"),
        ("Conv", [X, (4, 4, 3)], {}, "as many axes"),
        ("Conv", [(1,) * 6, (1,) * 6], {}, "one to three axes"),
        ("ConvTranspose", [X, W], {"output_shape": [9]}, "output_shape needs 2 values"),
        ("DeformConv", [X, W, (2, 12, 4, 5)], {"opset": 19}, r"offset must .* \(2, 12, 4, 6\)"),
        ("DeformConv", [X, W, (2, 36, 4, 6)], {"opset": 19, "offset_group": 3}, "must divide"),
    ],
)
def test_errors(rng, op_type, shapes, options, message):
    with pytest.raises(gpurt.Error, match=message):
        outputs_of(op_type, [normal(rng, shape) for shape in shapes], **options)
