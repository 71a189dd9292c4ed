"""A generated model for every operator and option: singly, in a batch, and in tflite-micro."""

from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt._tflite import operators  # noqa: F401
from gpurt._tflite.definition import OPERATORS
from tests.tflite import oracle
from tests.tflite.oracle import Operator, Tensor, constant
from tests.tflite.support import (
    activation,
    assert_all_identical,
    filled,
    indices,
    joined,
    layer,
    like,
    recurrent,
    run,
    samples_for,
)

RELU, RELU6, RELU1 = ({"fused_activation_function": x} for x in ("RELU", "RELU6", "RELU_N1_TO_1"))
INT16, VALID = {"dtype": "int16", "bias": "int64"}, {"padding": "VALID"}
IMAGE = 1, 7, 6, 3
FIXED = {"int8": (2**-8, -128), "int16": (2**-15, 0)}


def case(make, *arguments, **options):
    return lambda rng: make(rng, *arguments, **options)


conv = partial(case, layer, "CONV_2D")
depthwise = partial(case, layer, "DEPTHWISE_CONV_2D")
dense = partial(case, layer, "FULLY_CONNECTED")


def rescaling(rng, name, shapes, out, dtype="int8", reach=8, fixed=None, extra=(), **options):
    """The input at `fixed` is constant."""
    inputs = [activation(rng, shape, dtype) for shape in shapes]
    if fixed is not None:
        inputs[fixed] = filled(rng, inputs[fixed])
    return Operator(name, [*inputs, *extra], activation(rng, out, dtype, reach), **options)


def moving(rng, name, shapes, out, *extra, dtype="int8", fixed=None, **options):
    y = Tensor(out, dtype) if dtype == "float32" else activation(rng, out, dtype)
    inputs = [like(y, shape) for shape in shapes]
    if fixed is not None:
        inputs[fixed] = filled(rng, inputs[fixed])
    return Operator(name, [*inputs, *extra], y, **options)


def pool(name, out, window, stride, x=IMAGE, **options):
    names = "filter_height", "filter_width", "stride_h", "stride_w"
    return case(moving, name, [x], out, **dict(zip(names, window + stride, strict=True)), **options)


def mean(x, axes, out, **options):
    return case(rescaling, "MEAN", [x], out, reach=3, extra=[indices(*axes)], **options)


def matmul(a, b, out, **options):
    return case(rescaling, "BATCH_MATMUL", [a, b], out, reach=100, **options)


def sliced(x, out, *bounds, **options):
    return case(moving, "STRIDED_SLICE", [x], out, *(indices(*each) for each in bounds), **options)


def squashing(rng, name, dtype, output=None, shape=(1, 3, 11), **options):
    y = Tensor(shape, *(output or (dtype, *FIXED[dtype])))
    return Operator(name, [activation(rng, shape, dtype, 4)], y, **options)


def converting(rng, name, *dtypes):
    x, y = (Tensor(IMAGE, d) if d == "float32" else activation(rng, IMAGE, d) for d in dtypes)
    if y.dtype == "int32":
        y.scale *= 1024  # Or the product overflows, which C leaves undefined.
    return Operator(name, [x], y)


def padding_with_a_value(rng):
    x = activation(rng, (1, 5, 4))
    value = constant(np.int8([-77]), x.scale, x.zero_point)
    return Operator("PADV2", [x, indices([1, 0], [0, 2], [3, 1]), value], like(x, (2, 7, 8)))


def keras_flatten(rng):
    x = activation(rng, IMAGE)
    shape, batch, wanted = (Tensor(each, "int32") for each in ((4,), (), (2,)))
    bounds = indices(0), indices(1), indices(1)
    flat = like(x, (1, 126))
    return [
        Operator("SHAPE", [x], shape, out_type="INT32"),
        Operator("STRIDED_SLICE", [shape, *bounds], batch, shrink_axis_mask=1),
        Operator("PACK", [batch, constant(np.int32(126))], wanted, values_count=2),
        Operator("RESHAPE", [x, wanted], flat),
        layer(rng, "FULLY_CONNECTED", flat, (9, 126), (1, 9)),
    ]


def shape_beside_data(rng):
    x = activation(rng, IMAGE)
    shape = Operator("SHAPE", [x], Tensor((4,), "int32"), out_type="INT32")
    return [Operator("RELU", [x], like(x)), shape]


def between_floats(rng, inner):
    op = inner(rng)
    x, y = op.inputs[0], op.outputs[0]
    return [
        Operator("QUANTIZE", [Tensor(x.shape, "float32")], x),
        op,
        Operator("DEQUANTIZE", [y], Tensor(y.shape, "float32")),
    ]


def last_step(rng):
    lstm = recurrent(rng, (1, 6, 4), units=11)
    (y,), bounds = lstm.outputs, (indices(0, -1, 0), indices(0, 0, 0), indices(1, 1, 1))
    masks = {"begin_mask": 5, "end_mask": 5, "shrink_axis_mask": 2}
    return [lstm, Operator("STRIDED_SLICE", [y, *bounds], like(y, (1, 11)), **masks)]


def residual(rng):
    first = layer(rng, "CONV_2D", IMAGE, (3, 3, 3, 3), IMAGE, **RELU)
    x, y = first.inputs[0], first.outputs[0]
    again = Operator("CONV_2D", [y, first.inputs[1], None], activation(rng, IMAGE))
    return [first, again, Operator("ADD", [x, *again.outputs], activation(rng, IMAGE, reach=12))]


STRIDED, DILATED = {"stride_h": 2, "stride_w": 3}, {"dilation_h_factor": 3, "dilation_w_factor": 2}
SAME_5, ONE = ((5, 3, 3, 3), (1, 7, 6, 5)), {"depth_multiplier": 1}
ROW = (1, 37), (21, 37), (1, 21)
CASES = {
    "conv": conv(IMAGE, *SAME_5),
    "conv valid relu": conv(IMAGE, (5, 2, 3, 3), (1, 6, 4, 5), **VALID, **RELU),
    "conv strided relu6": conv(IMAGE, (5, 4, 4, 3), (1, 4, 2, 5), **STRIDED, **RELU6),
    "conv stride past the window": conv(IMAGE, (5, 1, 1, 3), (1, 4, 2, 5), **STRIDED),
    "conv dilated relu1": conv(IMAGE, (5, 2, 3, 3), (1, 7, 6, 5), **DILATED, **RELU1),
    "conv one scale, no bias": conv(IMAGE, *SAME_5, each=False, bias=None),
    "conv int4": conv(IMAGE, *SAME_5, int4=True),
    "conv groups": conv((1, 5, 5, 6), (4, 3, 3, 3), (1, 5, 5, 4)),
    "conv saved with batch 2": conv((2, 7, 6, 3), (5, 3, 3, 3), (2, 7, 6, 5)),
    "conv int16": conv(IMAGE, *SAME_5, **INT16, **RELU6),
    "conv int16, int32 bias": conv(IMAGE, *SAME_5, "int16", "int32"),
    "conv int16, no bias": conv(IMAGE, *SAME_5, "int16", None),
    "conv int16, int32 sums": conv(IMAGE, *SAME_5, "int16", None, quantized_bias_type="INT32"),
    "depthwise": depthwise(IMAGE, (1, 3, 3, 3), IMAGE, **ONE, **RELU6),
    "depthwise times 2": depthwise(
        IMAGE, (1, 4, 2, 6), (1, 4, 2, 6), depth_multiplier=2, **STRIDED
    ),
    "depthwise dilated": depthwise(IMAGE, (1, 2, 2, 3), (1, 4, 4, 3), **ONE, **DILATED, **VALID),
    "depthwise int4, one scale": depthwise(
        IMAGE, (1, 3, 3, 3), IMAGE, **ONE, int4=True, each=False
    ),
    "depthwise int16": depthwise(IMAGE, (1, 3, 3, 3), IMAGE, **ONE, **INT16),
    "dense": dense(*ROW, each=False),
    "dense per channel relu": dense(*ROW, **RELU),
    "dense int4, no bias": dense(*ROW, each=False, int4=True, bias=None),
    "dense int16": dense(*ROW, **INT16),
    "dense int16, int32 bias": dense(*ROW, "int16", "int32"),
    "dense int16, no bias": dense(*ROW, "int16", None),
    "dense int16, int32 sums": dense(*ROW, "int16", None, quantized_bias_type="INT32"),
    "dense of an image": dense(IMAGE, (21, 126), (1, 21)),
    "dense of rows": dense((1, 5, 7), (9, 7), (5, 9)),
    "dense keeping axes": dense((1, 5, 7), (9, 7), (1, 5, 9), keep_num_dims=True),
    "dense of a vector": dense((37,), *ROW[1:]),
    "matmul": matmul((1, 5, 7), (1, 7, 3), (1, 5, 3)),
    "matmul adjoints": matmul((1, 2, 7, 5), (1, 2, 3, 7), (1, 2, 5, 3), adj_x=True, adj_y=True),
    "matmul by weights": matmul((1, 2, 5, 7), (7, 3), (1, 2, 5, 3), fixed=1),
    "matmul of weights": matmul((4, 5, 1), (1, 9), (4, 5, 9), fixed=0),
    "matmul summing axis 0": matmul((1, 5), (1, 7), (5, 7), adj_x=True),
    "matmul int16": matmul((1, 5, 7), (1, 7, 3), (1, 5, 3), dtype="int16"),
    "lstm": case(recurrent, (1, 6, 4)),
    "lstm clipped": case(recurrent, (1, 6, 4), cell_clip=0.7, cell_scale=2**-13),
    "lstm clipped past int16": case(recurrent, (1, 6, 4), cell_clip=100.0),
    "lstm time-major": case(recurrent, (6, 1, 4), time_major=True),
    "lstm time-major, saved with batch 3": case(recurrent, (1, 3, 4), time_major=True),
    "lstm saved with batch 2": case(recurrent, (2, 6, 4)),
    "lstm int16": case(recurrent, (1, 6, 4), "int16"),
    "lstm between floats": case(between_floats, case(recurrent, (6, 1, 4), time_major=True)),
    "lstm's last step": last_step,
    "average": pool("AVERAGE_POOL_2D", (1, 4, 2, 3), (3, 4), (2, 3)),
    "average int16": pool(
        "AVERAGE_POOL_2D", (1, 3, 3, 3), (2, 2), (2, 2), dtype="int16", **VALID, **RELU
    ),
    "max": pool("MAX_POOL_2D", (1, 4, 6, 3), (3, 2), (2, 1), **RELU6),
    "average past the input": pool("AVERAGE_POOL_2D", (1, 4, 6, 3), (14, 10), (2, 1)),
    "max of a huge window": pool("MAX_POOL_2D", (1, 7, 2, 3), (1, 1 << 15), (1, 3)),
    "max int16": pool("MAX_POOL_2D", (1, 5, 2, 3), (3, 3), (1, 2), dtype="int16", **VALID),
    "mean": mean(IMAGE, (1, 2), (1, 3)),
    "mean keeping axes": mean(IMAGE, (2, 1), (1, 1, 1, 3), keep_dims=True),
    "mean of axis 0": mean(IMAGE, (0, -1, 3), (7, 6)),
    "mean to a scalar": mean((1, 9), (0, 1), ()),
    "mean int16": mean((1, 9, 13), (1,), (1, 13), dtype="int16"),
    "add": case(rescaling, "ADD", [IMAGE, IMAGE], IMAGE, **RELU),
    "add a vector": case(rescaling, "ADD", [IMAGE, (3,)], IMAGE, fixed=1),
    "add across axis 0": case(rescaling, "ADD", [(1, 6), (5, 1)], (5, 6), fixed=1),
    "add inputs of two ranks": case(rescaling, "ADD", [(1, 6), (1, 5, 1)], (1, 5, 6)),
    "add int16": case(rescaling, "ADD", [IMAGE, IMAGE], IMAGE, "int16", **RELU6),
    "sub from a scalar": case(rescaling, "SUB", [(), IMAGE], IMAGE, fixed=0, reach=16),
    "sub int16": case(rescaling, "SUB", [IMAGE, (1, 1, 6, 1)], IMAGE, "int16", **RELU1),
    "mul": case(rescaling, "MUL", [IMAGE, (1, 1, 1, 3)], IMAGE, reach=40, **RELU6),
    "mul int16": case(rescaling, "MUL", [IMAGE, IMAGE], IMAGE, "int16", reach=40),
    "minimum": case(moving, "MINIMUM", [IMAGE, (6, 1)], IMAGE, fixed=1),
    "maximum int16": case(moving, "MAXIMUM", [IMAGE, IMAGE], IMAGE, dtype="int16"),
    "relu": case(moving, "RELU", [IMAGE], IMAGE),
    "relu rescaling": case(rescaling, "RELU", [IMAGE], IMAGE, reach=3),
    "relu int16": case(rescaling, "RELU", [IMAGE], IMAGE, "int16", reach=11),
    "relu6": case(moving, "RELU6", [IMAGE], IMAGE),
    "relu6 int16, to another scale": case(rescaling, "RELU6", [IMAGE], IMAGE, "int16"),
    "softmax": case(squashing, "SOFTMAX", "int8", beta=1.0),
    "softmax int16": case(squashing, "SOFTMAX", "int16", beta=0.7),
    "softmax to int16": case(squashing, "SOFTMAX", "int8", ("int16", 2**-16, -32768), beta=2.0),
    "softmax of a vector": case(squashing, "SOFTMAX", "int8", shape=(21,), beta=1.0),
    "logistic": case(squashing, "LOGISTIC", "int8"),
    "logistic int16": case(squashing, "LOGISTIC", "int16"),
    "tanh": case(squashing, "TANH", "int8", ("int8", 2**-7, 0)),
    "tanh int16": case(squashing, "TANH", "int16"),
    **{
        f"quantize {x} to {y}": case(converting, "QUANTIZE", x, y)
        for x, targets in {
            "float32": ("int8", "int16"),
            "int8": ("int8", "uint8", "int16"),
            "uint8": ("int8",),
            "int16": ("int8", "int16", "int32"),
            "int32": ("int8", "int16"),
        }.items()
        for y in targets
    },
    **{
        f"dequantize {x}": case(converting, "DEQUANTIZE", x, "float32")
        for x in ("int8", "uint8", "int16")
    },
    "dense between floats": case(between_floats, dense(*ROW)),
    "pad": case(moving, "PAD", [IMAGE], (1, 10, 7, 3), indices([0, 0], [1, 2], [0, 1], [0, 0])),
    "pad axis 0": case(moving, "PAD", [(1, 9)], (4, 10), indices([1, 2], [1, 0]), dtype="int16"),
    "pad floats": case(moving, "PAD", [(1, 9)], (1, 11), indices([0, 0], [1, 1]), dtype="float32"),
    "pad with a value": padding_with_a_value,
    "transpose": case(moving, "TRANSPOSE", [IMAGE], (1, 3, 7, 6), indices(0, 3, 1, 2)),
    "transpose axis 0": case(moving, "TRANSPOSE", [IMAGE], (6, 1, 3, 7), indices(2, 0, 3, 1)),
    "reshape": case(moving, "RESHAPE", [IMAGE], (1, 126), indices(1, 126)),
    "reshape axis 0": case(moving, "RESHAPE", [IMAGE], (42, 3), indices(-1, 3)),
    "reshape by option": case(moving, "RESHAPE", [IMAGE], (126,), new_shape=[126]),
    "squeeze": case(moving, "SQUEEZE", [(1, 9, 1, 2)], (1, 9, 2), squeeze_dims=[2]),
    "squeeze axis 0": case(moving, "SQUEEZE", [(1, 9, 1, 2)], (9, 2)),
    "expand": case(moving, "EXPAND_DIMS", [(1, 9, 2)], (1, 9, 1, 2), indices(-2)),
    "concatenate": case(moving, "CONCATENATION", [(1, 4, 2), (1, 4, 3)], (1, 4, 5), axis=-1),
    "concatenate axis 0": case(moving, "CONCATENATION", [(1, 9)] * 3, (3, 9), dtype="int16"),
    "concatenate a constant": case(
        moving, "CONCATENATION", [(1, 2), (1, 9)], (1, 11), fixed=0, axis=1
    ),
    "pack": case(moving, "PACK", [(1, 9)] * 2, (1, 9, 2), fixed=1, values_count=2, axis=2),
    "slice": sliced((1, 9, 8), (1, 3, 4), (0, 1, -1), (1, 99, 0), (1, 3, -2)),
    "slice by masks": sliced(
        (1, 9, 8),
        (9, 6),
        (0, 4, 2),
        (1, 5, 3),
        (1, -1, 1),
        begin_mask=2,
        end_mask=6,
        shrink_axis_mask=1,
    ),
    "shape": shape_beside_data,
    "keras flatten": keras_flatten,
    "residual, with shared weights": residual,
}


def operators_of(name, rng):
    made = CASES[name](rng)
    return made if isinstance(made, list) else [made]


def test_every_operator_has_a_case(rng):
    assert {op.name for name in CASES for op in operators_of(name, rng)} == OPERATORS.keys()


@pytest.mark.parametrize("name", CASES)
def test_it_equals_tflite_micro(device, rng, name):
    oracle.micro()
    model = oracle.build(*operators_of(name, rng))
    session = gpurt.InferenceSession(model)
    samples = samples_for(rng, session, 12)
    results = [run(session, sample) for sample in samples]
    for sample, got in zip(samples, results, strict=True):
        assert_all_identical(got, oracle.run(model, *sample, arena_size=1 << 18))
    assert len(np.unique([got[0] for got in results])) >= 10


@pytest.mark.sampled(every=4)
@pytest.mark.parametrize("name", CASES)
def test_a_batch_gives_the_results_of_its_samples(vulkan_device, rng, name):
    session = gpurt.InferenceSession(oracle.build(*operators_of(name, rng)))
    inputs, samples = session.get_inputs(), samples_for(rng, session, 5)
    if "batch" in inputs[0].shape:
        want = joined([run(session, sample) for sample in samples], session.get_outputs())
        assert_all_identical(run(session, joined(samples, inputs)), want)
    else:
        assert any(words in name for words in ("saved with batch", "of a vector", "to a scalar"))
        with pytest.raises(gpurt.ShapeError, match=r"must be int8 of shape"):
            run(session, [np.concatenate([sample[0] for sample in samples])])


@pytest.mark.parametrize(
    "name", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL", "RELU"]
)
def test_factors_are_derived_in_the_same_precision(vulkan_device, rng, name):
    """121 times each factor is so near 100.5 that a float32's last bit decides the result."""
    shape, layers = (1,) * (4 if "CONV" in name else 2), []
    for _ in range(40):
        input_scale, weight_scale = rng.uniform(0.01, 0.1, 2).astype(np.float32).tolist()
        inputs = [Tensor(shape, "int8", input_scale)]
        if name != "RELU":
            inputs += [constant(np.ones(shape, np.int8), weight_scale)]
            input_scale *= weight_scale
        if name in ("CONV_2D", "DEPTHWISE_CONV_2D"):
            inputs += [constant(np.int32([0]), input_scale)]
        options = ONE if name == "DEPTHWISE_CONV_2D" else {}
        y = Tensor(shape, "int8", input_scale * 121 / 100.5)
        layers.append(Operator(name, inputs, y, **options))
    model, sample = oracle.build(*layers), [np.full(shape, 121, np.int8)] * len(layers)
    want = oracle.run(model, *sample)
    assert_all_identical(run(gpurt.InferenceSession(model), sample), want)
    assert np.unique(want).tolist() == [100, 101]


@pytest.mark.parametrize("options", [{}, INT16])
@pytest.mark.parametrize(
    "shapes",
    [
        ("CONV_2D", IMAGE, *SAME_5),
        ("DEPTHWISE_CONV_2D", IMAGE, (1, 3, 3, 3), IMAGE),
        ("FULLY_CONNECTED", *ROW),
    ],
    ids=lambda shapes: shapes[0],
)
def test_int4_weights_act_as_int8_ones_where_tflite_micro_has_none(
    vulkan_device, rng, shapes, options
):
    op = layer(rng, *shapes, int4=True, **options)
    packed, w = gpurt.InferenceSession(oracle.build(op)), op.inputs[1]
    halves = np.stack([w.data << 4, w.data], axis=-1).view(np.int8) >> 4
    w.dtype, w.data = "int8", halves.ravel()[: np.prod(w.shape)]
    (sample,) = samples_for(rng, packed, 1)
    assert_all_identical(run(packed, sample), run(gpurt.InferenceSession(oracle.build(op)), sample))


@pytest.mark.parametrize("name", ["RELU6", "MAX_POOL_2D"])
def test_clamps_round_as_tflite_micro_does(vulkan_device, rng, name):
    """Six is a whole number of steps and a half, to a float32's last bit."""
    inputs = [Tensor((1, 1, 2, 1), "int8", 6 / (steps + 0.5), -100) for steps in range(190, 235)]
    window = {"filter_height": 1, "filter_width": 1, "stride_h": 1, "stride_w": 1}
    options = {} if name == "RELU6" else window | RELU6
    model = oracle.build(*(Operator(name, [x], like(x), **options) for x in inputs))
    sample = [np.int8([-128, 127]).reshape(1, 1, 2, 1)] * len(inputs)
    assert_all_identical(run(gpurt.InferenceSession(model), sample), oracle.run(model, *sample))
