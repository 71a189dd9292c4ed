"""conv2d, fully_connected and batch_matmul, on every family of kernels."""

from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import quant
from gpurt._ops.quant.kernel_choice import ON_MATRICES
from gpurt._ops.tiling import fits
from tests.quant.products import as_weight, convolution_sums, requantized, spanning, stored
from tests.support import COOPERATIVE, assert_identical, run

UNIT = quant.Requant(2**30, 1)


@pytest.fixture(params=[None, "dot", COOPERATIVE])
def algorithm(request, device):
    caps = device.capabilities
    if request.param == "dot" and "DotProduct" not in caps.features:
        pytest.skip(f"no DotProduct under the {device.driver} driver")
    if request.param == "cooperative" and not caps.int8_matrix_shapes:
        pytest.skip(f"no 8-bit CooperativeMatrixKHR under the {device.driver} driver")
    return request.param


# The input's shape, the weight's, and options.
LAYERS = {
    "stem": ((2, 13, 11, 3), (9, 3, 3, 3), {"stride": (2, 2), "pads": ((0, 1), (0, 1))}),
    "pointwise": ((3, 5, 7, 32), (48, 1, 1, 32), {}),
    "dilated": ((1, 9, 8, 17), (5, 2, 3, 17), {"dilation": (3, 2), "pads": ((4, 0), (1, 5))}),
    "groups": ((2, 6, 5, 15), (21, 3, 1, 5), {"stride": (1, 2), "pads": ((1, 1), (0, 0))}),
    "channel_groups": ((2, 6, 5, 3), (6, 3, 2, 1), {"stride": (2, 1), "pads": ((4, 1), (0, 3))}),
    "split_sums": ((1, 3, 3, 2001), (3, 3, 3, 2001), {"pads": ((0, 1), (1, 0))}),
    "few_filters": ((3, 13, 11, 5), (7, 1, 2, 5), {}),
    "many_pixels": ((3, 13, 11, 9), (35, 2, 1, 9), {}),
    "no_images": ((0, 4, 4, 3), (2, 3, 3, 3), {}),
}


def check_convolution(rng, layer, dtype, kind, *, layout="dense", compiled=False, **others):
    x_shape, w_shape, options = LAYERS[layer]
    x, w = stored(rng, x_shape, dtype), stored(rng, w_shape, kind)
    sums = convolution_sums(x, w, -77, **options)
    wide = "int32" if dtype == "int8" else "int64"
    bias = (rng.standard_normal(len(w)) * abs(sums).max(initial=0) / 8).astype(wide)
    requant, weight = spanning(rng, sums, dtype), as_weight(w, kind)

    def conv(x, bias):
        return quant.conv2d(
            x, weight, bias, requant=requant, input_zero_point=-77, **options, **others
        )

    got = run(conv, x, bias, layout=[layout, "reversed"], compiled=compiled)
    assert_identical(got, requantized(sums + bias, requant, dtype))


@pytest.mark.parametrize("kind", ["int8", "int4"])
@pytest.mark.parametrize("layer", LAYERS)
def test_int8_convolution(algorithm, rng, layer, kind):
    check_convolution(rng, layer, "int8", kind, algorithm=algorithm)


@pytest.mark.parametrize("kind", ["int8", "int4"])
@pytest.mark.parametrize("layer", ["stem", "groups", "split_sums", "many_pixels"])
def test_int16_convolution(device, rng, layer, kind):
    check_convolution(rng, layer, "int16", kind)


def test_a_group_for_each_channel_may_have_any_window(device, rng):
    x, w = stored(rng, (1, 1, 16_403, 2), "int8"), stored(rng, (2, 1, 16_401, 1), "int8")
    requant = spanning(rng, sums := convolution_sums(x, w), "int8")
    got = run(partial(quant.conv2d, requant=requant), x, w)
    assert_identical(got, requantized(sums, requant, "int8"))


@pytest.mark.parametrize("layout", ["transposed", "reversed", "reversed_rows"])
def test_views_under_compile(device, rng, layout):
    check_convolution(rng, "pointwise", "int8", "int4", layout=layout, compiled=True)


@pytest.mark.slow
@pytest.mark.parametrize("tiling", ON_MATRICES, ids=str)
def test_every_tile_of_the_matrix_kernel(vulkan_device, rng, tiling):
    caps = vulkan_device.capabilities
    if not (caps.int8_matrix_shapes and fits(caps, tiling)):
        pytest.skip("no 8-bit CooperativeMatrixKHR that fits this tile")
    x, w = stored(rng, (301, 533), "int8"), stored(rng, (139, 533), "int8")
    sums = (x.astype("int64") - 9) @ w.T
    requant = spanning(rng, sums, "int8")
    layer = partial(quant.fully_connected, requant=requant, input_zero_point=9, algorithm=tiling)
    assert_identical(run(layer, x, w), requantized(sums, requant, "int8"))


def test_a_large_layer(algorithm, rng):
    x, w = stored(rng, (515, 517), "int8"), stored(rng, (513, 517), "int8")
    sums = (x.astype("float64") @ w.T).astype("int64")
    requant = spanning(rng, sums, "int8")
    got = run(partial(quant.fully_connected, requant=requant, algorithm=algorithm), x, w)
    assert_identical(got, requantized(sums, requant, "int8"))


@pytest.mark.parametrize("shape", [(21,), (1, 21), (2, 3, 21), (0, 21), (2, 0)], ids=str)
def test_fully_connected_of_any_rank(algorithm, rng, shape):
    x, w, bias = (
        stored(rng, shape, "int8"),
        stored(rng, (7, shape[-1]), "int8"),
        [9, -900] * 3 + [0],
    )
    sums = (x.astype("int64") + 128) @ w.T + bias
    requant = spanning(rng, sums, "int8", per_channel=False)
    options = {"requant": requant, "input_zero_point": -128, "algorithm": algorithm}
    got = run(lambda x, w: quant.fully_connected(x, w, bias, **options), x, w)
    assert_identical(got, requantized(sums, requant, "int8"))


@pytest.mark.parametrize(("dtype", "depth"), [("int8", 300_001), ("int16", 70_001)])
def test_the_largest_terms_pass_32_bits(device, dtype, depth):
    least = np.iinfo(dtype).min
    a, b = np.full((2, depth), least, dtype), np.full((depth, 3), least, dtype)
    b[:, 1] = -least - 1
    sums = a.astype("int64") @ b
    requant = quant.Requant(
        1610612736, -26 if dtype == "int8" else -31, 0, (least, -least - 1), "reduced64"
    )
    got = run(partial(quant.batch_matmul, requant=requant), a, b)
    assert_identical(got, requantized(sums, requant, dtype))
    assert 50 < got[0, 0] < -least - 1


@pytest.mark.parametrize("zero_points", [(0, 0), (-128, 0), (3, -101)])
@pytest.mark.parametrize(("adj_x", "adj_y"), [(False, False), (True, True)])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_batch_matmul(execute, rng, dtype, adj_x, adj_y, zero_points):
    a, b = stored(rng, (3, 1, 7, 19), dtype), stored(rng, (2, 19, 5), dtype)
    sums = (a.astype("int64") - zero_points[0]) @ (b.astype("int64") - zero_points[1])
    requant = spanning(rng, sums, dtype, per_channel=False)
    options = {"requant": requant, "zero_points": zero_points, "adj_x": adj_x, "adj_y": adj_y}
    got = execute(
        partial(quant.batch_matmul, **options), a.mT if adj_x else a, b.mT if adj_y else b
    )
    assert_identical(got, requantized(sums, requant, dtype))


@pytest.mark.parametrize("rule", ["double32", "reduced64"])
def test_zero_points_whose_terms_pass_32_bits(device, rng, rule):
    """They cancel, as the values lie near them."""
    a, b = (rng.integers(-32768, -32760, shape, "int16") for shape in ((3, 70_001), (70_001, 2)))
    sums = (a.astype("int64") + 32764) @ (b.astype("int64") + 32765)
    requant = spanning(rng, abs(sums) * [1, -1], "int16", per_channel=False, rule=rule)
    got = run(partial(quant.batch_matmul, requant=requant, zero_points=(-32764, -32765)), a, b)
    assert_identical(got, requantized(sums, requant, "int16"))


@pytest.mark.parametrize("rule", ["double32", "reduced64"])
def test_every_shift_with_extreme_multipliers_and_ties(device, rng, rule):
    """The sums are the biases. Each channel's lies on or beside a tie of its own shift."""
    shifts = np.repeat(np.arange(-31, 31 if rule == "double32" else 15), 60)
    multipliers = rng.choice([0, 1, 2**30, 2**30, 2**31 - 1, 1288490189], shifts.size)
    halves = rng.integers(-9, 9, shifts.size) * 2 + 1
    bias = (halves * 2.0 ** (-shifts)).astype("int64") + rng.integers(-2, 3, shifts.size)
    bias[::7] = rng.integers(-(2**31), 2**31, bias[::7].size)
    bias = bias.clip(-(2**31), 2**31 - 1).astype("int32") if rule == "double32" else bias
    requant = quant.Requant(multipliers, shifts, 7, (-32768, 32767), rule)
    x, w = np.zeros((1, 1), "int16"), np.zeros((shifts.size, 1), "int8")
    got = run(partial(quant.fully_connected, requant=requant), x, w, bias)
    assert_identical(got, requantized(bias[None], requant, "int16"))


def test_int4_weights_stay_packed(vulkan_device, rng):
    weight, x = as_weight(stored(rng, (1001, 1024), "int4"), "int4"), gpurt.ones((1, 1024), "int8")
    pool = vulkan_device._context.pool
    before = pool.used_bytes
    pool.reset_peak()
    quant.fully_connected(x, weight, requant=UNIT, input_zero_point=1).numpy()
    assert pool.peak_bytes - before < 0.6 * 1001 * 1024


X, W = np.zeros((1, 4, 4, 6), "int8"), np.zeros((4, 3, 3, 6), "int8")


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"x": X.astype("float32")}, gpurt.UnsupportedError, "x must be int8 or int16"),
        ({"w": W.astype("int16")}, gpurt.UnsupportedError, "weight .* must be int8, but is int16"),
        ({"w": W[0]}, gpurt.ShapeError, "weight needs 4 axes"),
        ({"w": W[..., :4]}, gpurt.ShapeError, r"\[O, KH, KW, C / groups\]"),
        ({"w": W[..., :2]}, gpurt.ShapeError, "3 groups .* must divide its 4 filters"),
        ({"bias": np.zeros(3, "int32")}, gpurt.ShapeError, "bias needs a value for each of 4"),
        ({"bias": [0.5] * 4}, gpurt.UnsupportedError, "bias must be int32 or int64"),
        (
            {"input_zero_point": 128},
            gpurt.ArgumentError,
            "input_zero_point must be from -128 to 127",
        ),
        ({"requant": 0.5}, gpurt.ArgumentError, "requant must be a gpurt.quant.Requant"),
        ({"requant": quant.Requant([1, 2], 0)}, gpurt.ShapeError, "one for each of 4 output"),
        ({"requant": quant.Requant(1, 0, 129)}, gpurt.ArgumentError, "zero point is 129"),
        ({"requant": quant.Requant(1, 0, 0, (0, 200))}, gpurt.ArgumentError, r"clamp .*\(0, 200\)"),
        ({"bias": np.zeros(4)}, gpurt.UnsupportedError, "bias must be .* but is float64"),
        ({"pads": ((0, -1), (0, 0))}, gpurt.ArgumentError, "pads must be"),
        ({"dilation": 2}, gpurt.ShapeError, "does not fit"),
        ({"pads": "same"}, gpurt.ArgumentError, "pads must be"),
        ({"algorithm": "fast"}, gpurt.ArgumentError, "no algorithm 'fast'"),
        ({"x": X.astype("int16"), "algorithm": "dot"}, gpurt.UnsupportedError, "needs int8 inputs"),
    ],
)
def test_errors(vulkan_device, changes, error, message):
    arguments = {"x": X, "w": W, "requant": UNIT} | changes
    with pytest.raises(error, match=f"quant.conv2d: .*{message}"):
        quant.conv2d(gpurt.asarray(arguments.pop("x")), **arguments)
