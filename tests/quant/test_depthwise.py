"""depthwise_conv2d, against NumPy and tflite-micro."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurt
from gpurt import quant
from tests.quant.products import as_weight, requantized, spanning, stored
from tests.quant.spatial import check_depthwise, depthwise_sums
from tests.support import assert_identical, run, seeded
from tests.tflite import oracle

UNIT = quant.Requant(2**30, 1)
AROUND = {"pads": ((1, 1), (1, 1))}
# The input's shape, the weight's, and options.
LAYERS = {
    "mobile": ((3, 11, 7, 24), (1, 3, 3, 24), AROUND),
    "halving": ((2, 14, 10, 8), (1, 3, 3, 8), {"stride": (2, 2), "pads": ((0, 1), (0, 1))}),
    "odd_multiplier": ((2, 9, 5, 7), (1, 5, 1, 21), {"stride": (3, 1), "pads": ((7, 2), (0, 3))}),
    "one_channel": ((2, 13, 9, 1), (1, 10, 8, 8), {"stride": (2, 2), "pads": ((4, 5), (3, 3))}),
    "dilated": ((1, 12, 8, 5), (1, 3, 3, 5), {"dilation": (3, 2), "stride": (2, 1), **AROUND}),
    "gaps": ((2, 17, 9, 6), (1, 2, 1, 12), {"stride": (3, 4)}),
}


@pytest.mark.parametrize(("dtype", "kind"), [("int8", "int8"), ("int8", "int4"), ("int16", "int8")])
@pytest.mark.parametrize("layer", LAYERS)
def test_layers(device, rng, layer, dtype, kind):
    check_depthwise(rng, LAYERS[layer], dtype, kind)


@pytest.mark.parametrize(("dtype", "rule"), [("int8", "reduced64"), ("int16", "double32")])
def test_the_other_rule_with_one_scale(device, rng, dtype, rule):
    check_depthwise(rng, LAYERS["mobile"], dtype, "int4", rule=rule, per_channel=False)


@pytest.mark.parametrize("layout", ["transposed", "reversed", "reversed_rows"])
@pytest.mark.parametrize("compiled", [False, True])
def test_views_of_the_input(device, rng, layout, compiled):
    check_depthwise(rng, LAYERS["mobile"], "int8", layout=layout, compiled=compiled)


def test_no_images(execute):
    x, w = np.zeros((0, 4, 5, 3), "int16"), np.ones((1, 3, 3, 6), "int8")
    got = execute(lambda x: quant.depthwise_conv2d(x, w, requant=UNIT), x)
    assert (got.shape, got.dtype) == ((0, 2, 3, 6), x.dtype)


@pytest.mark.parametrize("first", [1, 4])
def test_slices_of_input_and_weight(execute, rng, first):
    x, w = stored(rng, (2, 6, 5, 16), "int8"), stored(rng, (1, 4, 3, 16), "int8")
    key = np.s_[:, 1:, ::-1, first : first + 8]
    sums = depthwise_sums(x[key], w[key], 0)
    requant = spanning(rng, sums, "int8")
    got = execute(lambda x, w: quant.depthwise_conv2d(x[key], w[key], requant=requant), x, w)
    assert_identical(got, requantized(sums, requant, "int8"))


@seeded(8)
@given(data=st.data())
def test_any_geometry(vulkan_device, rng, data):
    def pair(least, most):
        return data.draw(st.tuples(*[st.integers(least, most)] * 2))

    channels, multiplier = pair(1, 5)
    options = {"stride": pair(1, 4), "dilation": pair(1, 2), "pads": (pair(0, 5), pair(0, 5))}
    layer = (2, *pair(9, 20), channels), (1, *pair(1, 5), channels * multiplier), options
    check_depthwise(rng, layer, "int8", data.draw(st.sampled_from(["int8", "int4"])))


@pytest.mark.parametrize("taps", [255, 257, 1100])
def test_sums_past_32_bits(device, taps):
    x, w = np.full((1, 1, taps, 2), -32768, "int16"), np.tile(np.int8([-128, 127]), (1, 1, taps, 1))
    requant = quant.Requant.from_scales(1, 3.1e-6, 1, 0, (-32768, 32767), "reduced64")
    got = run(lambda x: quant.depthwise_conv2d(x, w, requant=requant, input_zero_point=32767), x)
    assert_identical(got, requantized(depthwise_sums(x, w, 32767), requant, "int16"))


def test_the_largest_window_that_a_device_takes(vulkan_device, rng):
    if not (loops := vulkan_device.capabilities.max_loop_iterations):
        pytest.skip("no limit on loops (max_loop_iterations) here")
    taps = loops // 4
    check_depthwise(rng, ((1, 1, taps + 3, 2), (1, 1, taps, 2), {}), "int8")
    with pytest.raises(gpurt.UnsupportedError, match=f"up to {taps:,} taps"):
        check_depthwise(rng, ((1, 1, taps + 3, 2), (1, 1, taps + 1, 2), {}), "int8")


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize(("dtype", "kind"), [("int8", "int8"), ("int8", "int4"), ("int16", "int8")])
def test_equals_tflite_micro(device, rng, dtype, kind, ties):
    zx, zy, wide, rule = (
        (-9, 5, "int32", "double32") if dtype == "int8" else (0, 0, "int64", "reduced64")
    )
    x, w = stored(rng, (2, 14, 11, 5), dtype), stored(rng, (1, 3, 2, 15), kind)
    if ties:  # Small sums and a factor of few bits put many results on a tie.
        x, w = x // 8, w // (1 if kind == "int4" else 16)
    options = {"stride": (2, 1), "dilation": (1, 2), "pads": ((0, 1), (1, 1))}
    spread, limits = depthwise_sums(x, w, zx, **options).std(), np.iinfo(dtype)
    bias, factor = (rng.standard_normal(15) * spread / 2).astype(wide), limits.max / spread / 2
    scales = np.float32(factor * rng.uniform(0.5, 1, 15))
    scales = np.float32(0.75 * 2 ** np.ceil(np.log2(scales))) if ties else scales
    requant = quant.Requant.from_scales(0.5, scales, 0.5, zy, (limits.min, limits.max), rule)
    inputs = [
        oracle.Tensor(x.shape, dtype, 0.5, zx),
        oracle.constant(w, scales, axis=3, int4=kind == "int4"),
        oracle.constant(bias, scales / 2),
    ]
    operator = oracle.Operator(
        "DEPTHWISE_CONV_2D",
        inputs,
        oracle.Tensor((2, 7, 11, 15), dtype, 0.5, zy),
        padding="SAME",
        stride_h=2,
        dilation_w_factor=2,
        depth_multiplier=3,
    )
    (want,) = oracle.run(oracle.build(operator), x)
    assert (want.min(), want.max()) == (limits.min, limits.max)
    got = quant.depthwise_conv2d(
        gpurt.asarray(x), as_weight(w, kind), bias, requant=requant, input_zero_point=zx, **options
    )
    assert_identical(got.numpy(), want)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"x": np.zeros((5, 5, 4), "int8")}, gpurt.ShapeError, r"\(5, 5, 4\)"),
        ({"x": np.zeros((1, 5, 5, 0), "int8")}, gpurt.ShapeError, r"\(1, 5, 5, 0\)"),
        ({"x": np.zeros((1, 2, 5, 4), "int8")}, gpurt.ShapeError, "does not fit"),
        ({"x": np.zeros((1, 5, 5, 4), "float32")}, gpurt.UnsupportedError, "float32"),
        ({"w": np.zeros((4, 3, 3, 1), "int8")}, gpurt.ShapeError, r"\[1, KH, KW"),
        ({"w": np.zeros((1, 3, 3, 6), "int8")}, gpurt.ShapeError, r"\(1, 3, 3, 6\)"),
        ({"w": np.zeros((1, 0, 3, 4), "int8")}, gpurt.ShapeError, r"\(1, 0, 3, 4\)"),
        ({"bias": np.zeros(4, "int32")}, gpurt.ShapeError, "bias"),
        ({"requant": quant.Requant([1] * 4, 0)}, gpurt.ShapeError, "multiplier"),
        ({"requant": quant.Requant(1, 0, clamp=(0, 255))}, gpurt.ArgumentError, "clamp"),
        ({"requant": None}, gpurt.ArgumentError, "requant"),
        ({"input_zero_point": 128}, gpurt.ArgumentError, "input_zero_point"),
        ({"stride": 0}, gpurt.ArgumentError, "stride"),
    ],
)
def test_errors(vulkan_device, change, error, words):
    x, w = np.zeros((1, 5, 5, 4), "int8"), np.zeros((1, 3, 3, 8), "int8")
    arguments = {"x": x, "w": w, "requant": UNIT} | change
    with pytest.raises(error, match=f"quant.depthwise_conv2d: .*{words}"):
        quant.depthwise_conv2d(gpurt.asarray(arguments.pop("x")), **arguments)
