"""ONNX's quantized operators, bit for bit."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

import gpurt
from gpurt._runtime.profiling import profiling
from tests.onnx.support import (
    assert_alike,
    one_node,
    oracle,
    outputs_of,
)

MIXES = list(itertools.product(["uint8", "int8"], repeat=2))
# Which inputs are fed: the first, so that scales and zero points are known, or all.
FEEDINGS = pytest.mark.parametrize("fed", [[0], None], ids=["known", "fed"])


def stored(rng, dtype, shape=()):
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))


def scales(rng, shape=(), dtype="float32", about=1.0):
    return np.asarray(rng.uniform(0.5, 2, shape) * about, dtype)


def centred(x, zero_point):
    return x.astype("int64") - (0 if zero_point is None else zero_point)


def assert_exact(op_type, inputs, judge=oracle, **options):
    made, feeds = one_node(op_type, inputs, **options)
    assert_alike(gpurt.InferenceSession(made).run(None, feeds), judge(made).run(None, feeds), 0)


def near_ties(rng, scale, shape, most):
    """Quotients of n + 1/2, and their neighbours on both sides."""
    x = ((rng.integers(-most, most, shape) + 0.5) * scale).astype(scale.dtype)
    return np.nextafter(x, x * rng.integers(0, 3, shape).astype(x.dtype))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
def test_quantizing_rounds_ties_to_even_and_saturates(device, rng, dtype):
    scale, zero_point = scales(rng, 37), stored(rng, dtype, 37)
    x = near_ties(rng, scale, (101, 37), np.iinfo(dtype).max)
    x[:5] = np.float32([np.inf, -np.inf, 1e20, -1e20, np.nan])[:, None]
    assert_exact("QuantizeLinear", [x, scale, zero_point], opset=21)


@pytest.mark.parametrize("opset", [10, 13, 19, 21, 23, 24, 25, 28])
def test_one_scale_and_no_zero_point_in_each_version(vulkan_device, rng, opset):
    scale = scales(rng)
    x = near_ties(rng, scale, 999, 300)
    (y,) = outputs_of("QuantizeLinear", [x, scale], opset=opset)
    assert_array_equal(y, np.rint(x / scale).clip(0, 255).astype("uint8"), strict=True)
    assert_alike(outputs_of("DequantizeLinear", [y, scale], opset=opset), [y * scale], 0)


@pytest.mark.parametrize(
    ("shape", "axis", "block_size"),
    [
        ((1,), 7, 0),
        ((3,), 0, 0),
        ((11,), -2, 0),
        ((3, 4, 6), 1, 3),
        ((3, 11, 3), -1, 2),
        ((1, 11, 6), 0, 1 << 40),
    ],
)
def test_scales_by_axis_and_by_block(device, rng, shape, axis, block_size):
    both = scales(rng, shape), stored(rng, "int8", shape)
    options = {"axis": axis, "block_size": block_size, "opset": 21}
    assert_exact("QuantizeLinear", [scales(rng, (3, 11, 6), about=40), *both], **options)
    assert_exact("DequantizeLinear", [stored(rng, "int8", (3, 11, 6)), *both], **options)


@pytest.mark.parametrize("precision", [0, TensorProto.FLOAT, TensorProto.FLOAT16])
@pytest.mark.parametrize("dtypes", [*itertools.product(["float32", "float16"], repeat=2)], ids=str)
def test_dividing_in_the_precision_of_the_scale_or_the_attribute(device, rng, dtypes, precision):
    x, scale = rng.normal(0, 99, 2001).astype(dtypes[0]), scales(rng, (), dtypes[1])
    options = {"precision": precision, "output_dtype": TensorProto.INT16, "opset": 23}
    assert_exact("QuantizeLinear", [x, scale], **options)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_quantizing_integers(vulkan_device, dtype):
    inputs = [np.arange(-999, 999, dtype="int32"), np.array(6, dtype), np.int8(3)]
    assert_exact("QuantizeLinear", inputs, ReferenceEvaluator, opset=23)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "int32"])
@pytest.mark.parametrize(
    ("scale", "output"),
    [("float32", 0), ("float16", 0), ("float32", TensorProto.FLOAT16), ("float16", 1)],
)
def test_dequantizing(device, rng, dtype, scale, output):
    zero_point = None if dtype == "int32" else stored(rng, dtype, 37)
    inputs = [stored(rng, dtype, (29, 37)), scales(rng, 37, scale, about=1e-5), zero_point]
    assert_exact("DequantizeLinear", inputs, output_dtype=output, opset=23)


def test_dynamic_quantizing(device, rng):
    made, _ = one_node("DynamicQuantizeLinear", [np.zeros((13, 29), "float32")], outputs=3)
    ours, theirs = gpurt.InferenceSession(made), oracle(made)
    spreads = (rng.normal(rng.normal(), 1, (13, 29)) * rng.lognormal(0, 9) for _ in range(50))
    halves = np.resize(np.arange(-2.5, 253), (13, 29))  # The zero point is a tie.
    for x in (*spreads, halves, abs(halves), -abs(halves), 0 * halves):
        feeds = {"x0": np.float32(x)}
        assert_alike(ours.run(None, feeds), theirs.run(None, feeds), 0)


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_one_number_and_none(device, shape):
    x, both = np.full(shape, -7.7, "float32"), [np.float32(0.3), np.int8(5)]
    assert_exact("DynamicQuantizeLinear", [x], outputs=3)
    assert_exact("QuantizeLinear", [x, *both])
    assert_exact("DequantizeLinear", [x.astype("int8"), *both])


@FEEDINGS
@pytest.mark.parametrize("dtypes", MIXES, ids="-".join)
def test_integer_matrices_with_each_kind_of_zero_point(device, rng, dtypes, fed):
    a, b = stored(rng, dtypes[0], (13, 37)), stored(rng, dtypes[1], (37, 19))
    lefts = None, stored(rng, a.dtype), stored(rng, a.dtype, 13)
    rights = None, stored(rng, b.dtype), stored(rng, b.dtype, 19)
    for za, zb in itertools.product(lefts, rights):
        want = centred(a.T, za).T @ centred(b, zb)
        assert_alike(outputs_of("MatMulInteger", [a, b, za, zb], fed=fed), [np.int32(want)])


@FEEDINGS
@pytest.mark.parametrize(
    "shapes",
    [
        ((2, 3, 5, 9), (9, 7), (), (7,)),
        ((2, 1, 5, 9), (3, 9, 7), (2, 1, 5, 1), (3, 1, 7)),
        ((5, 9), (3, 9, 7), (), ()),
        ((9,), (3, 9, 7), (), (7,)),
        ((3, 5, 9), (9,), (3, 5, 1), ()),
        ((9,), (9,), (), ()),
        ((0, 9), (9, 7), (), ()),
        ((5, 9), (9, 0), (), ()),
        ((5, 0), (0, 7), (), ()),
    ],
    ids=str,
)
def test_integer_matrices_broadcast_as_numpy_does(device, rng, shapes, fed):
    a, b, za, zb = inputs = [stored(rng, "uint8", shape) for shape in shapes]
    want = np.asarray(centred(a, za) @ centred(b, zb), "int32")
    assert_alike(outputs_of("MatMulInteger", inputs, fed=fed), [want])


@FEEDINGS
def test_sums_wrap_around_in_32_bits(device, fed):
    a, b = np.full((1, 40_000), 255, "uint8"), np.full((40_000, 1), -128, "int8")
    (y,) = outputs_of("MatMulInteger", [a, b, np.uint8(1), np.int8(127)], fed=fed)
    assert y.item() == 254 * -255 * 40_000 + 2**32


def test_zeros_and_weights_cost_nothing_in_a_replay(device, rng):
    """More zero points than stay on the host."""
    a, b = stored(rng, "int8", (5, 24)), stored(rng, "uint8", (24, 1100))
    made, feeds = one_node(
        "MatMulInteger", [a, b, np.int8(3), np.full(1100, 128, "uint8")], fed=[0]
    )
    session = gpurt.InferenceSession(made)
    assert_alike(session.run(None, feeds), [np.int32(centred(a, 3) @ centred(b, 128))])
    with profiling(device._context) as profile:
        session.run(None, feeds)
    assert [event.kernel.partition("/")[0] for event in profile.events] == ["gemm"]


CONVOLUTIONS = {
    "line": ((2, 6, 17), (4, 3, 3), {"group": 2, "pads": [2, 1], "dilations": [2]}),
    "plain": ((2, 5, 9, 8), (7, 5, 3, 2), {"pads": [1, 0, 2, 1], "strides": [2, 1]}),
    "pointwise": ((1, 19, 4, 5), (21, 19, 1, 1), {}),
    "one_channel": ((1, 1, 8, 8), (3, 1, 2, 2), {"auto_pad": "SAME_UPPER"}),
    "depthwise": ((2, 5, 8, 7), (5, 1, 3, 3), {"group": 5, "pads": [1, 1, 1, 1]}),
    "doubling": ((1, 3, 8, 7), (6, 1, 3, 2), {"group": 3, "auto_pad": "SAME_LOWER"}),
    "volume": (
        (2, 4, 8, 5, 4),
        (6, 2, 3, 2, 2),
        {"group": 2, "pads": [1, 0, 1, 2, 1, 0], "strides": [2, 1, 2], "dilations": [2, 1, 1]},
    ),
    "no_images": ((0, 2, 3, 4, 4), (3, 2, 2, 2, 2), {"pads": [1] * 6}),
}


def convolution(x, zx, w, zw, options):
    """Sums this short are exact in float32."""
    made, feeds = one_node(
        "Conv", [np.float32(centred(x, zx)), np.float32(centred(w.T, zw).T)], **options
    )
    return np.int32(oracle(made).run(None, feeds)[0])


@FEEDINGS
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_integer_convolution(device, rng, name, fed):
    *shapes, options = CONVOLUTIONS[name]
    filters = shapes[1][0]
    kinds = ((), ()), ((), None), (None, filters), ((), filters)  # The zero points' shapes.
    for dtypes, kind in zip(MIXES, kinds, strict=True):
        x, w = (stored(rng, *pair) for pair in zip(dtypes, shapes, strict=True))
        pairs = zip(dtypes, kind, strict=True)
        zx, zw = (None if shape is None else stored(rng, dtype, shape) for dtype, shape in pairs)
        got = outputs_of("ConvInteger", [x, w, zx, zw], fed=fed, **options)
        assert_alike(got, [convolution(x, zx, w, zw, options)])


# onnxruntime lacks int8 by uint8, and its uint8 by int8 saturates on some processors.
@FEEDINGS
@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("name", ["line", "plain", "depthwise", "volume"])
def test_quantized_convolution(device, rng, name, dtype, fed):
    x, w, options = CONVOLUTIONS[name]
    inputs = [stored(rng, dtype, x), scales(rng), stored(rng, dtype)]
    inputs += [stored(rng, dtype, w), scales(rng, w[0]), np.zeros((), dtype)]
    inputs += [scales(rng, about=700), stored(rng, dtype), np.int32(stored(rng, "int16", w[0]))]
    assert_exact("QLinearConv", inputs, fed=fed, **options)


@FEEDINGS
@pytest.mark.parametrize("scale", ["float32", "float16"])
def test_quantized_matrices(device, rng, scale, fed):
    inputs = [stored(rng, "uint8", (3, 101, 33)), scales(rng, (), scale, 0.007), np.uint8(120)]
    inputs += [stored(rng, "uint8", (33, 70)), scales(rng, 70, scale, 0.007)]
    inputs += [stored(rng, "uint8", 70), scales(rng, (), scale, 0.04), np.uint8(131)]
    assert_exact("QLinearMatMul", inputs, fed=fed, opset=21)


@pytest.mark.parametrize("dtypes", MIXES, ids="-".join)
def test_scales_by_row_and_ties_before_an_odd_zero_point(device, rng, dtypes):
    a, b = (rng.integers(0, 6, (23, 23), dtype) for dtype in dtypes)
    sa, sb = np.float32(2.0 ** rng.integers(-1, 2, (2, 23)))
    za, zb = rng.integers(0, 6, 23, a.dtype), rng.integers(0, 6, 23, b.dtype)
    got = outputs_of("QLinearMatMul", [a, sa, za, b, sb, zb, np.float32(2), np.int8(-3)])
    real = (centred(a.T, za) * sa).T @ (centred(b, zb) * sb)
    assert_alike(got, [np.int8((np.rint(real / 2) - 3).clip(-128, 127))])


def zeros(*shape):
    return np.zeros(shape, "uint8")


def ones(*shape):
    return np.ones(shape, "float32")


IMAGE, FILTERS, UNIT = zeros(1, 4, 5, 5), zeros(6, 4, 3, 3), [ones(), zeros()]


@pytest.mark.parametrize(
    ("op_type", "inputs", "options", "message"),
    [
        ("QuantizeLinear", [ones(2, 3), ones(2)], {}, r"y_scale .* shape \(3,\), but .* \(2,\)"),
        ("QuantizeLinear", [ones(2, 3), ones(3), zeros(2)], {}, "y_zero_point must be"),
        ("QuantizeLinear", [ones(3), ones(3)], {"axis": 2}, "axis"),
        ("DequantizeLinear", [zeros(2, 7), ones(2, 2)], {"block_size": 3}, r"shape \(2, 3\)"),
        ("DequantizeLinear", [zeros(2, 7), ones(2, 2)], {"block_size": -4}, "block_size"),
        ("MatMulInteger", [zeros(2, 3), zeros(4, 5)], {}, r"\(2, 3\) and \(4, 5\)"),
        ("MatMulInteger", [zeros(2, 2, 3), zeros(3, 3, 5)], {}, "batch axes"),
        ("MatMulInteger", [zeros(2, 3), zeros(3, 5), zeros(3)], {}, "a_zero_point"),
        ("MatMulInteger", [zeros(2, 3), zeros(3, 5), None, zeros(3)], {}, "b_zero_point"),
        ("ConvInteger", [IMAGE, FILTERS], {"group": 2}, "group=2"),
        ("ConvInteger", [IMAGE, FILTERS], {"dilations": [3, 3]}, "does not fit"),
        ("ConvInteger", [IMAGE, FILTERS, zeros(4)], {}, "x_zero_point must be one number, but"),
        ("QLinearConv", [IMAGE, *UNIT, FILTERS, ones(4), zeros(), *UNIT], {}, "w_scale"),
        ("QLinearConv", [IMAGE, *UNIT, FILTERS, *UNIT, *UNIT, np.int32([1])], {}, "bias"),
    ],
)
def test_misfits_are_named(vulkan_device, op_type, inputs, options, message):
    with pytest.raises(gpurt.ShapeError, match=f"{op_type}.*{message}"):
        outputs_of(op_type, inputs, opset=21, **options)


def test_a_precision_that_devices_lack_is_refused_at_load():
    made, _ = one_node("QuantizeLinear", [ones(2), ones()], precision=TensorProto.DOUBLE, opset=23)
    with pytest.raises(gpurt.UnsupportedError, match="QuantizeLinear with precision=11"):
        gpurt.InferenceSession(made)
