"""Softmax, logistic and tanh of stored integers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpurt
from gpurt import quant
from tests.quant.pointwise import agrees, either_oracle, every, spread
from tests.support import random_bits

SOFTMAXES = pytest.mark.parametrize(
    ("source", "dtype"), [("int8", "int8"), ("int8", "int16"), ("int16", "int16")]
)
SQUASHES = pytest.mark.parametrize("name", ["logistic", "tanh"])


@either_oracle
@SQUASHES
def test_every_int8(vulkan_device, rng, name, check):
    for scale in (*spread(rng, 1e-3, 1, 150), *spread(rng, 1e-8, 50, 30), *2.0 ** np.arange(-9, 5)):
        check(name, every("int8"), scale=scale, zero_point=int(rng.integers(-128, 128)))


@either_oracle
@SQUASHES
def test_every_int16(vulkan_device, rng, name, check):
    nearly_powers = np.outer([2**-12, 2**-11], [0.9992, 0.9994, 1.0006, 1.0008]).ravel()
    powers = 2.0 ** np.arange(-15, -8)
    for scale in (*spread(rng, 2e-5, 2e-3, 15), *powers, *nearly_powers, 1e-11, 0.3, 2.6):
        check(name, every("int16"), scale=scale)


@pytest.mark.parametrize("shape", [(), (0, 3), (5, 7, 3)])
@pytest.mark.parametrize(("dtype", "scale"), [("int8", 0.05), ("int16", 2e-4)])
@pytest.mark.parametrize("name", ["logistic", "softmax"])
def test_views_of_any_shape(execute, rng, name, dtype, scale, shape):
    x = random_bits(rng, shape, dtype)
    agrees(name, x, execute=execute, layout="reversed" if shape else "dense", scale=scale)


@either_oracle
@SOFTMAXES
@pytest.mark.parametrize("shape", [(999, 2), (333, 12), (3, 23, 61)])
def test_softmax_at_random_scales(vulkan_device, rng, shape, source, dtype, check):
    unit = 1 / np.iinfo(source).max
    for scale in (*spread(rng, 0.3, 60, 16) * unit, 2**-4, 2**-12, 1e-7, 1.5):
        x = random_bits(rng, shape, source) >> int(rng.integers(3))
        check("softmax", x, scale=scale, beta=rng.choice([1, 0.7, 2.3]), dtype=dtype)


@either_oracle
@SOFTMAXES
def test_softmax_of_every_distance(vulkan_device, rng, source, dtype, check):
    x = np.stack([every(source), np.full_like(every(source), np.iinfo(source).max)], -1)
    for scale in (*spread(rng, 2, 20, 6) / np.iinfo(source).max, *[20, 1e4] * (source == "int8")):
        check("softmax", x, scale=scale, dtype=dtype)


@either_oracle
@pytest.mark.parametrize(
    ("source", "dtype", "length"),
    [("int8", "int8", 511), ("int8", "int16", 8191), ("int16", "int16", 65535)],
)
def test_softmax_of_the_largest_sum_that_tflite_takes(vulkan_device, source, dtype, length, check):
    check("softmax", np.full((1, length), -7, source), scale=1e-4, dtype=dtype)


@SOFTMAXES
def test_softmax_of_larger_sums(device, rng, source, dtype):
    x = np.minimum(random_bits(rng, (3, 140_001), source), 0)
    x[1, 1::4] = x[2, 1:] = np.iinfo(source).min
    scale = 30 / np.iinfo(source).max
    got = agrees("softmax", x, scale=scale, dtype=dtype)
    steps = 2**15 if source == "int16" else 2 ** np.iinfo(dtype).bits
    least = 0 if source == "int16" else np.iinfo(dtype).min
    weights = np.exp(scale * x[:2].astype(float))
    assert_allclose(got[:2].astype(int) - least, steps * weights / weights.sum(1)[:, None], atol=1)


@pytest.mark.parametrize("length", [1, 5, 16, 1001])
def test_softmax_of_rows_at_an_offset(vulkan_device, rng, length):
    def of_later_rows(softmax, x, layout):
        return softmax(gpurt.asarray(np.concatenate([x[:1], x]))[1:]).numpy()

    agrees("softmax", random_bits(rng, (7, length), "int8"), execute=of_later_rows, scale=0.1)


def test_int16_softmax_of_a_steep_scale(vulkan_device):
    got = agrees("softmax", np.int16([[-32768, 32766, 32767]]), scale=9)
    assert got[0, 0] <= 2 < got[0, 1] < 10 < 32700 < got[0, 2]


@pytest.mark.slow
def test_softmax_of_a_row_that_would_pass_a_loop_limit(vulkan_device):
    x = gpurt.full(90_000_000, -128, dtype=gpurt.int8)
    x[0] = x[-1] = 127
    y = quant.softmax(x, scale=0.2)
    assert y[:2].tolist() + y[-2:].tolist() == [0, -128, -128, 0]


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("name", ["softmax", "logistic", "tanh"])
def test_one_dispatch(vulkan_device, dispatches, name, dtype):
    getattr(quant, name)(gpurt.asarray(np.ones((5, 12), dtype)), scale=0.01)
    assert len(dispatches) == 1


@pytest.mark.parametrize(
    ("name", "dtype", "options", "message"),
    [
        ("softmax", "int8", {"scale": 0}, "scale must be one positive number"),
        ("softmax", "int8", {"beta": -1}, "beta must be one positive number"),
        ("softmax", "int8", {"dtype": "float32"}, "dtype must be int8 or int16"),
        ("softmax", "int16", {"dtype": "int8"}, "dtype must be int16"),
        ("softmax", "float32", {}, "x must be int8 or int16"),
        ("logistic", "int8", {"scale": np.inf}, "scale must be one positive number"),
        ("logistic", "int8", {"zero_point": 128}, "zero_point must be from -128 to 127"),
        ("logistic", "int16", {"zero_point": 1}, "zero_point must be 0 for int16"),
        ("tanh", "int16", {"scale": 6}, "scale must be below 16/3"),
        ("tanh", "uint8", {}, "x must be int8 or int16"),
    ],
)
def test_bad_arguments_are_named(vulkan_device, name, dtype, options, message):
    with pytest.raises((gpurt.ArgumentError, gpurt.UnsupportedError), match=f"{name}: {message}"):
        getattr(quant, name)(gpurt.zeros(3, dtype=dtype), **{"scale": 0.1} | options)
