"""Corners of the elementwise, shape, indexing and reduction operators that ONNX's tests leave out.

Each row runs with its inputs fed, with only the first fed, and with none, which folds on the host.
"""

import numpy as np
import pytest
from onnx import TensorProto

import gpurt
from gpurt._runtime.profiling import profiling
from tests.onnx.support import assert_alike, one_node, oracle, outputs_of

_rng = np.random.default_rng(0)
F16, F32, I32, I64 = np.float16, np.float32, np.int32, np.int64
X = _rng.standard_normal((3, 5, 7)).astype(F32)
COUNTS = _rng.integers(-9, 10, (3, 5, 7))
EMPTY = np.zeros((2, 0, 3), F32)
SIGNS = I64([7, -7, 7, -7, 0, 2**62 + 1]), I64([2, 2, -2, -2, 5, -3])
FAR = 2**63 - 1

# The operator, its inputs, and its attributes, among which may be the opset and the output count.
ROWS = [
    ("Div", SIGNS, {}),
    ("Div", [x.astype(I32) for x in SIGNS], {}),
    ("Div", [np.uint8([255, 7]), np.uint8(2)], {}),
    ("Mod", SIGNS, {}),
    ("Mod", [x.astype(I32) for x in SIGNS], {"fmod": 1}),
    ("Mod", [X, F32(-0.7)], {"fmod": 1}),
    ("Pow", [X, F32(2)], {}),
    ("Pow", [X, I64([3])], {}),
    ("Pow", [X[0, 0], F32([[2]])], {}),
    ("Pow", [abs(X), F32(-0.5)], {}),
    ("Pow", [I64([3, -3, 10]), I64([20, 3, 0])], {}),
    ("Pow", [I32([2, 9, 7, 2]), F32([3, 0.5, 10, -1])], {}),
    ("Pow", [I32([2, 1, -1]), I64([-1, -2, -3])], {}),
    ("Pow", [X, F32(1)], {}),
    ("Pow", [I64([3, -3]), F32(21)], {}),
    ("Pow", [I32([3, -3]), I64([19, 2])], {}),
    ("Sum", [X, X[0], F32(2)], {}),
    ("Mean", [X, X[::-1], X[:, ::-1]], {}),
    ("Max", [COUNTS, I64(0), COUNTS[0]], {}),
    ("Min", [F32([1, np.nan]), F32([np.nan, 0])], {}),
    ("Clip", [X], {"min": -0.5, "opset": 9}),
    ("Clip", [X, None, F32(0.25)], {}),
    ("Clip", [F32([-np.inf, np.inf]), F32(0)], {}),
    ("Clip", [F32([-np.inf, np.inf])], {"opset": 9}),
    ("Clip", [X, F32(1), F32(-1)], {}),
    ("Clip", [COUNTS, I64(-FAR), I64(3)], {}),
    ("Round", [F32([0.5, 1.5, -2.5, 1e30])], {}),
    ("Where", [COUNTS[0] > 0, I64(2**40), COUNTS], {}),
    ("IsInf", [F32([np.inf, -np.inf, np.nan])], {"detect_negative": 0, "detect_positive": 0}),
    ("Cast", [F32([-1.9, 1.9, 3e9, -0.0])], {"to": TensorProto.INT64}),
    ("Cast", [F32([0.1, np.nan, -0.0])], {"to": TensorProto.BOOL}),
    ("Cast", [I64([2**32, 257, -1])], {"to": TensorProto.UINT8}),
    ("Cast", [F32([7e4, 1e-8, 0.1])], {"to": TensorProto.FLOAT16}),
    ("PRelu", [X, X[0, :, :1]], {}),
    ("PRelu", [X[:, :1], X[0]], {}),
    ("Relu", [COUNTS.astype(I32)], {}),
    ("Softplus", [X * 40], {}),
    ("HardSigmoid", [X * 4], {"alpha": 1 / 6}),
    ("HardSigmoid", [X * 4], {}),
    ("HardSigmoid", [X * 4], {"beta": 0.25}),
    ("Shrink", [COUNTS.astype(np.int8)], {"bias": 1.5, "lambd": 2.5}),
    ("Shrink", [abs(COUNTS).astype(np.uint16)], {"bias": -2.0}),
    ("Selu", [X], {"alpha": 0.5, "gamma": -2.0}),
    ("Shape", [X], {"start": -9, "end": -1}),
    ("Reshape", [X, [0, -1]], {}),
    ("Reshape", [EMPTY, [3, 0, 5]], {"allowzero": 1}),
    ("Reshape", [F32([4]), I64([])], {}),
    ("Flatten", [X], {"axis": 3}),
    ("Flatten", [EMPTY], {"axis": -1}),
    ("Squeeze", [X[:1, :, :1]], {}),
    ("Squeeze", [X[:1, :, :1]], {"axes": [-1], "opset": 11}),
    ("Unsqueeze", [X, [-1, 0, 2]], {}),
    ("Unsqueeze", [I64(4)], {"axes": [0], "opset": 9}),
    ("Transpose", [X], {}),
    ("Expand", [X[:, :1], [2, 1, 4, 1]], {}),
    ("Expand", [F32(1), [0, 3]], {}),
    ("Tile", [COUNTS[0], [0, 2]], {}),
    ("Tile", [X[:1, :, :1], [4, 1, 2]], {}),
    ("Concat", [X, X[:, :0], X[:, :2]], {"axis": -2}),
    ("Concat", [EMPTY, EMPTY], {"axis": 0}),
    ("ConstantOfShape", [I64([])], {}),
    ("ConstantOfShape", [[41, 43]], {}),
    ("Range", [I32(10), I32(-3), I32(-4)], {}),
    ("Range", [I64(2**53), I64(2**53 + 4001), I64(2)], {}),
    ("Range", [I64(5), I64(1), I64(1)], {}),
    ("Range", [F32(1), F32(1.3), F32(0.1)], {}),
    ("Range", [F32(-0.59716815), F32(15.402832), F32(1)], {}),
    ("Range", [F32(0), F32(-700), F32(-0.25)], {}),
    ("Trilu", [X, I64(-FAR)], {}),
    ("Trilu", [COUNTS > 0, I64(2)], {"upper": 0}),
    ("Slice", [X, [-1, FAR], [-FAR, -9], [0, -1], [-1, -3]], {}),
    ("Slice", [X, [-99], [-99], [1], [-1]], {}),
    ("Slice", [X, [-2, 3], [FAR, 2**31 - 1], [1, 2], [-1, -2]], {}),
    ("Slice", [X, I32([4]), I32([2]), I32([2])], {}),
    ("Slice", [X, [1], [FAR], None, [FAR]], {}),
    ("Slice", [X], {"starts": [1, -2], "ends": [9, 9], "axes": [2, 0], "opset": 9}),
    ("Split", [X], {"axis": -1, "num_outputs": 3, "outputs": 3}),
    ("Split", [X, [0, 5]], {"axis": 1, "outputs": 2}),
    ("Split", [X], {"split": [2, 1], "outputs": 2, "opset": 11}),
    ("Split", [X], {"outputs": 3, "opset": 13}),
    ("Pad", [X, [0, -1, 2, 1, 3, -3], F32(9)], {}),
    ("Pad", [X, [-2, 3], None, [-1]], {"mode": "reflect"}),
    ("Pad", [COUNTS, [2, 1, 0, 3], None, [2, 0]], {"mode": "edge"}),
    ("Pad", [X, [0, 0, 9, 0, 0, 8]], {"mode": "wrap", "opset": 19}),
    ("Pad", [COUNTS, [1, 0, 0, 0, 0, 1], I64([2**60 + 1])], {}),
    ("Pad", [EMPTY, [0, 1, 0, 0, 1, 0], F32(2)], {}),
    ("Pad", [X], {"pads": [0, 1, 0, 0, 0, 2], "value": -1.5, "opset": 9}),
    ("Compress", [X, np.array([True, False, True])], {"axis": -1}),
    ("Compress", [X, np.True_], {"axis": 1}),
    ("Compress", [X, COUNTS.ravel() > 99], {}),
    ("ReverseSequence", [X, [5, 1, 3]], {"batch_axis": 0, "time_axis": 1}),
    ("ReverseSequence", [X, [1, 3, 2, 3, 2]], {}),
    ("Gather", [X, I32(-1)], {"axis": -2}),
    ("Gather", [X, [[-2]]], {"axis": 1}),
    ("Gather", [X, [[0, -7], [6, 3]]], {"axis": 2}),
    ("Gather", [X, I64([])], {"axis": 1}),
    ("GatherElements", [X, COUNTS[:2, :4, :3] // 2], {"axis": -1}),
    ("GatherND", [X, COUNTS[:, :, :1, None] // 2], {"batch_dims": 2}),
    ("GatherND", [X, [-1, 2]], {}),
    ("ScatterElements", [X, COUNTS[:2] // 2, X[1:]], {"axis": 2, "reduction": "add"}),
    ("ScatterElements", [COUNTS, COUNTS // 4, -COUNTS], {"reduction": "max"}),
    ("ScatterND", [X, [[0, -1], [2, 1], [0, 4]], X[:, 0]], {"reduction": "mul"}),
    ("ScatterND", [X, np.zeros((0, 3), I64), F32([])], {}),
    ("OneHot", [I64([[0, -1], [9, -9]]), I64([3]), F32([-1, 2])], {"axis": 1}),
    ("ReduceSum", [COUNTS.astype(I32), [0, -1]], {"keepdims": 0}),
    ("ReduceSum", [X], {"axes": [1], "opset": 11}),
    ("ReduceSum", [F32(3)], {}),
    ("ReduceProd", [I64([3, 5, 7])], {"keepdims": 0}),
    ("ReduceMean", [COUNTS.astype(I32), [-1]], {}),
    ("ReduceMax", [EMPTY, [1]], {}),
    ("ReduceMin", [EMPTY, [0]], {}),
    ("ReduceL2", [COUNTS.astype(I32), [0]], {}),
    ("ReduceL1", [X, I64([])], {"noop_with_empty_axes": 1}),
    ("ReduceSumSquare", [X, I64([])], {"noop_with_empty_axes": 1}),
    ("ReduceLogSumExp", [X * 200, [1]], {}),
    ("ReduceLogSumExp", [F32([[-np.inf, -np.inf], [-np.inf, 1]]), [1]], {}),
    ("CumSum", [COUNTS, I32(-2)], {"exclusive": 1, "reverse": 1}),
    ("CumSum", [X, I64([0])], {"reverse": 1}),
    ("ArgMax", [COUNTS.astype(F32)], {"axis": -1, "select_last_index": 1, "keepdims": 0}),
    ("ArgMin", [COUNTS.astype(I32)], {}),
    ("TopK", [COUNTS, [4]], {"axis": 1, "largest": 0, "outputs": 2}),
    ("TopK", [X, [0]], {"outputs": 2}),
    ("TopK", [X], {"k": 3, "outputs": 2, "opset": 9}),
    ("NonZero", [COUNTS > 5], {}),
    ("NonZero", [EMPTY], {}),
    ("Unique", [COUNTS], {"sorted": 0, "outputs": 4}),
    ("Unique", [COUNTS[:, :1].clip(0, 1)], {"axis": -1, "sorted": 0, "outputs": 4}),
]


@pytest.mark.parametrize(("op_type", "inputs", "attributes"), ROWS, ids=[row[0] for row in ROWS])
def test_matches_onnxruntime(device, op_type, inputs, attributes):
    made, feeds = one_node(op_type, inputs, **attributes)
    want = oracle(made).run(None, feeds)
    for fed in (None, [0], []):
        made, feeds = one_node(op_type, inputs, fed=fed, **attributes)
        assert_alike(gpurt.InferenceSession(made).run(None, feeds), want)


TENTHS = np.full((500, 2), 0.1, F16)
WILD = F32([np.nan, np.inf, -np.inf, 3e38, -3e9, 2.0**63 + 2.0**40, -1.5])
LOGS = np.stack([X.ravel() * 50, np.where(COUNTS.ravel() < 7, -np.inf, X.ravel())], 1)
# Where onnxruntime has no kernel, is inexact, or leaves the result to the processor.
KNOWN = [
    ("Cast", [WILD], {"to": TensorProto.INT64}, I64([0, 0, 0, 0, -3e9, 2**40 - 2**63, -1])),
    ("Cast", [WILD], {"to": TensorProto.INT32}, I32([0, 0, 0, 0, 2**32 - 3e9, 0, -1])),
    ("Pow", [I64([3, -3]), F32([39, 0.5])], {}, I64([3**39, 0])),
    ("Pow", [I64([3, -1]), np.uint64([39, 3])], {}, I64([3**39, -1])),
    ("Pow", [F16([-1, 2]), F32([2049, 0.5])], {}, F16([-1, 2**0.5])),
    ("Shrink", [I64([2**60 + 1, -FAR, 0])], {"bias": 2.0}, I64([2**60 - 1, 2 - FAR, 0])),
    ("ReduceSum", [TENTHS, [0]], {}, TENTHS.sum(0, F32, keepdims=True).astype(F16)),
    ("ReduceProd", [F16([[6e4] * 2, [6e4] * 2, [0] * 2]), [0]], {}, F16([[0, 0]])),
    ("CumSum", [TENTHS, I64(0)], {}, TENTHS.cumsum(0, F32).astype(F16)),
    ("LogCumSumExp", [LOGS], {"opset": 29}, np.logaddexp.accumulate(LOGS)),
    ("CenterCropPad", [X, I32([2, 6])], {"axes": [1, 0]}, np.pad(X[:, 1:3], {0: (1, 2)})),
    (
        "MeanVarianceNormalization",
        [X],
        {"axes": [1], "epsilon": 0.5, "opset": 29},
        (X - X.mean(1, keepdims=True)) / (X.std(1, keepdims=True) + 0.5),
    ),
    (
        "Resize",
        [np.bool([1, 0, 1]), None, None, [6]],
        {"mode": "linear"},
        np.bool([1, 1, 0, 0, 1, 1]),
    ),
]


@pytest.mark.parametrize(("op_type", "inputs", "attributes", "want"), KNOWN)
def test_the_host_and_the_device_give_the_known_result(device, op_type, inputs, attributes, want):
    for fed in (None, [0], []):
        assert_alike(outputs_of(op_type, inputs, fed=fed, **attributes), [want])


COSTS = [
    ("Cast", [X], {"to": TensorProto.FLOAT}, 0),
    ("Expand", [X, [2, 1, 1, 1]], {}, 0),
    ("Gather", [X, [1]], {}, 0),
    ("Pow", [X, F32(1)], {}, 0),
    ("Slice", [X, [4], [0], [1], [-2]], {}, 0),
    ("Split", [X], {"num_outputs": 3, "outputs": 3}, 0),
    ("Tile", [X[:1], [4, 1, 1]], {}, 0),
    ("Clip", [X, F32(0)], {}, 1),
    ("HardSigmoid", [X], {"alpha": 0.1666667}, 1),
    ("Pad", [X, [0, 1, 2, 0, -1, 2], F32(1)], {}, 1),
    ("Pow", [X.astype(F16), F32(3)], {}, 1),
    ("Pow", [COUNTS, F32(3)], {}, 1),
    ("ReduceMean", [X, [1, 2]], {}, 1),
    ("HardSigmoid", [X], {}, 1),
]


@pytest.mark.parametrize(("op_type", "inputs", "attributes", "count"), COSTS)
def test_common_nodes_take_few_dispatches(vulkan_device, op_type, inputs, attributes, count):
    made, feeds = one_node(op_type, inputs, fed=[0], **attributes)
    session = gpurt.InferenceSession(made)
    session.run(None, feeds)
    with profiling(vulkan_device._context) as profile:
        session.run(None, feeds)
    assert sum(event.origin is not None for event in profile.events) == count


MISFITS = [
    ("Add", [X, X.T], {}, "do not broadcast"),
    ("Reshape", [X, [4, -1]], {}, "cannot make"),
    ("Reshape", [X, [-2, 7]], {}, "cannot make"),
    ("Squeeze", [X, [1]], {}, "squeeze"),
    ("Transpose", [X], {"perm": [0, 0, 1]}, "twice"),
    ("Concat", [X, X.T], {"axis": 0}, "may differ only"),
    ("Expand", [X, [2, 2]], {}, "do not broadcast"),
    ("Tile", [X, [2]], {}, "a count for each axis"),
    ("Range", [I64(0), I64(3), I64(0)], {}, "delta cannot be 0"),
    ("Range", [I64([0, 1]), I64(3), I64(1)], {}, "one number"),
    ("ConstantOfShape", [[-1]], {}, "negative"),
    ("Slice", [X, [0], [1], [0], [0]], {}, "step other than 0"),
    ("Split", [X, [1, 1]], {"outputs": 2}, "do not make up"),
    ("Pad", [X, [1, 1]], {}, "two pads for each"),
    ("Pad", [X, [-2, 0, 0, -2, 0, 0]], {}, "crop more"),
    ("Gather", [X, I64(3)], {}, "out of range"),
    ("Gather", [X, [-4]], {}, "out of range"),
    ("Gather", [X, [0, -4]], {}, "out of range"),
    ("Tile", [X[:1], [-1, 1, 1]], {}, "cannot be negative"),
    ("CenterCropPad", [X, [2]], {}, "a size for each"),
    ("ScatterND", [X, [[0]], X[0]], {}, "updates must have shape"),
    ("TopK", [X, [8]], {"outputs": 2}, "topk"),
    ("EyeLike", [X], {}, "do not fit the operator"),
]


@pytest.mark.parametrize("fed", [None, []], ids=["fed", "constant"])
@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "message"), MISFITS, ids=[row[0] for row in MISFITS]
)
def test_inputs_that_do_not_fit(vulkan_device, op_type, inputs, attributes, message, fed):
    made, feeds = one_node(op_type, inputs, fed=fed, **attributes)
    with pytest.raises(gpurt.Error, match=rf"(?s){message}.*in ONNX node 'y0' \({op_type}, "):
        gpurt.InferenceSession(made).run(None, feeds)
