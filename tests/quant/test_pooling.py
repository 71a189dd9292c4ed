"""avg_pool2d, max_pool2d and mean, against NumPy and tflite-micro."""

import math
from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import quant
from gpurt._workflows.validation.quantized import reference
from gpurt._workflows.validation.quantized.rounding import fixed_point
from tests.quant.products import scaled
from tests.quant.spatial import check_pool, spread_out
from tests.support import assert_identical
from tests.tflite import oracle

POOLS = {"avg_pool2d": "AVERAGE_POOL_2D", "max_pool2d": "MAX_POOL_2D"}
NO_PADS = (0, 0), (0, 0)
# The input's shape, the window, the stride and the pads.
WINDOWS = {
    "tiles": ((2, 9, 6, 8), (2, 2), (2, 2), NO_PADS),
    "uneven": ((3, 7, 11, 5), (4, 3), (1, 2), ((3, 1), (0, 2))),
    "whole": ((5, 4, 6, 12), (4, 6), (1, 1), NO_PADS),
    "in_parts": ((2, 67, 69, 3), (66, 70), (2, 1), ((1, 2), (2, 0))),
    "no_images": ((0, 4, 4, 3), (2, 2), (2, 2), NO_PADS),
}


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("geometry", WINDOWS)
@pytest.mark.parametrize("name", POOLS)
def test_pools(device, rng, name, geometry, dtype):
    check_pool(rng, name, WINDOWS[geometry], dtype)


@pytest.mark.parametrize("layout", ["transposed", "reversed"])
@pytest.mark.parametrize("name", POOLS)
def test_clamped_pools_of_views(execute, rng, name, layout):
    check_pool(rng, name, WINDOWS["uneven"], "int8", (-70, 60), partial(execute, layout=layout))


@pytest.mark.parametrize("taps", [2, 4098])
def test_averages_round_away_from_zero(execute, taps):
    x = np.int8([[1, -1, 127, -128, 0], [0, 0, 126, -127, 0]]).repeat(taps // 2, 0)[None, None]
    got = execute(lambda x: quant.avg_pool2d(x, (1, taps)), x)
    assert got.ravel().tolist() == [1, -1, 127, -128, 0]


def test_the_stride_is_the_window(device):
    x = gpurt.arange(12, dtype="int8").reshape(1, 2, 6, 1)
    assert quant.max_pool2d(x, 2).ravel().tolist() == [7, 9, 11]


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("name", POOLS)
def test_pools_equal_tflite_micro(device, rng, name, dtype):
    x = spread_out(rng, (3, 7, 12, 13), dtype)
    source, result = (oracle.Tensor(shape, dtype, 0.5) for shape in (x.shape, (3, 7, 6, 13)))
    options = {"filter_height": 4, "filter_width": 3, "stride_h": 1, "stride_w": 2}
    model = oracle.build(oracle.Operator(POOLS[name], [source], result, padding="SAME", **options))
    got = getattr(quant, name)(gpurt.asarray(x), (4, 3), (1, 2), ((1, 2), (0, 1)))
    assert_identical(got.numpy(), *oracle.run(model, x))


@pytest.mark.parametrize(
    ("shape", "change", "error", "words"),
    [
        ((5, 5, 4), {}, gpurt.ShapeError, r"\(5, 5, 4\)"),
        ((1, 2, 5, 4), {}, gpurt.ShapeError, "does not fit"),
        ((1, 0, 5, 4), {"pads": 2}, gpurt.ShapeError, "does not fit"),
        ((1, 5, 5, 4), {"window": 0}, gpurt.ArgumentError, "window"),
        ((1, 5, 5, 4), {"stride": (1, 2, 3)}, gpurt.ArgumentError, "stride"),
        ((1, 5, 5, 4), {"pads": ((0, 0), (0, 3))}, gpurt.ArgumentError, "pads"),
        ((1, 5, 5, 4), {"clamp": (0, 128)}, gpurt.ArgumentError, "clamp"),
        ((1, 5, 5, 4), {"clamp": (1, 0)}, gpurt.ArgumentError, "clamp"),
    ],
)
@pytest.mark.parametrize("name", POOLS)
def test_errors_of_pools(vulkan_device, name, shape, change, error, words):
    with pytest.raises(error, match=f"quant.{name}: .*{words}"):
        getattr(quant, name)(gpurt.zeros(shape, "int8"), **{"window": 3} | change)


NAMES = "input_scale", "input_zero_point", "output_scale", "output_zero_point"
SCALES = {
    "same": dict(zip(NAMES, (0.3, 0, 0.3, 0), strict=True)),
    "finer": dict(zip(NAMES, (0.031, -17, 0.027, -21), strict=True)),
    "vanishing": dict(zip(NAMES, (1e-5, 3, 7e3, 9), strict=True)),
}


def mean_of(x, axes, keepdims, input_scale, input_zero_point, output_scale, output_zero_point):
    count = math.prod(x.shape[axis] for axis in axes)
    ratio = float(np.float32(input_scale)) / float(np.float32(output_scale))
    multiplier, shift = map(int, fixed_point(ratio))
    moved = min(int(math.log2(count)), 31 + shift)
    sums = (x.astype("int64") - input_zero_point).sum(axes, keepdims=keepdims)
    values = np.frompyfunc(scaled, 4, 1)(
        sums, multiplier * 2**moved // count, shift - moved, "double32"
    )
    return np.clip(values + output_zero_point, *reference.limits(x.dtype)).astype(x.dtype)


@pytest.mark.parametrize(
    ("shape", "axes", "keepdims", "dtype", "scales"),
    [
        ((3, 7, 7, 20), (1, 2), True, "int8", "finer"),
        ((3, 5, 6, 7), (0, 2), False, "int16", "finer"),
        ((41, 4), (1,), True, "int8", "same"),
        ((5, 9001), (1,), False, "int16", "same"),
        ((5, 3), (0, 1), False, "int8", "finer"),
        ((5, 300), (1,), False, "int16", "vanishing"),
        ((), (), False, "int8", "finer"),
        ((0, 3, 5), (1,), False, "int8", "finer"),
    ],
)
def test_mean(execute, rng, shape, axes, keepdims, dtype, scales):
    x, scales = np.asarray(spread_out(rng, shape, dtype, axes)), SCALES[scales]
    got = execute(
        lambda x: quant.mean(x, axes, keepdims=keepdims, **scales), x, layout="transposed"
    )
    assert_identical(got, mean_of(x, axes, keepdims, **scales))


@pytest.mark.parametrize("scales", SCALES)
@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize(("axes", "keepdims"), [((1, 2), True), ((0,), False), ((3, 1), False)])
def test_mean_equals_tflite_micro(vulkan_device, rng, axes, keepdims, dtype, scales):
    x, scales = spread_out(rng, (4, 6, 7, 23), dtype, axes), SCALES[scales]
    got = quant.mean(gpurt.asarray(x), axes, keepdims=keepdims, **scales).numpy()
    source = oracle.Tensor(x.shape, dtype, scales["input_scale"], scales["input_zero_point"])
    shape = x.sum(axes, keepdims=keepdims).shape
    result = oracle.Tensor(shape, dtype, scales["output_scale"], scales["output_zero_point"])
    inputs = [source, oracle.constant(np.int32(axes))]
    model = oracle.build(oracle.Operator("MEAN", inputs, result, keep_dims=keepdims))
    assert_identical(got, *oracle.run(model, x))


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"axis": 2}, gpurt.IndexingError, "axis 2"),
        ({"axis": None}, gpurt.ShapeError, "nothing"),
        ({"input_scale": 0}, gpurt.ArgumentError, "input_scale"),
        ({"output_scale": float("nan")}, gpurt.ArgumentError, "output_scale"),
        ({"output_scale": 1e-20}, gpurt.ArgumentError, "input_scale / output_scale"),
        ({"input_zero_point": -129}, gpurt.ArgumentError, "input_zero_point"),
        ({"output_zero_point": 0.5}, gpurt.ArgumentError, "output_zero_point"),
    ],
)
def test_errors_of_mean(vulkan_device, change, error, words):
    with pytest.raises(error, match=f"quant.mean: .*{words}"):
        quant.mean(gpurt.zeros((0, 3), "int8"), **{"axis": 1, **SCALES["same"]} | change)
