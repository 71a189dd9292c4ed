"""Between floats and stored integers, and between stored integers."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpurt
from gpurt import quant
from gpurt._api.execute import apply
from gpurt._ops.quant.pointwise import QUANTIZE
from tests.quant.pointwise import agrees, either_oracle, every, spread
from tests.quant.pointwise_reference import quantize_to_even
from tests.support import random_bits, run

EDGES = np.float32([0, 1e-45, 1e-38, 0.49999997, 0.5, 2**31 - 128, 2**31, 3e38, np.inf, np.nan])
EDGES = np.append(EDGES, -EDGES)
# Quotients by significands at the ends of their range come nearest to ties of their own rounding.
AWKWARD = np.uint32([0x3D7FFFFF, 0x3D7FFFFD, 0x3D800001, 0x3D800003]).view(np.float32)
REQUANTIZED = {
    "int8": ("int8", "uint8", "int16", "int32"),
    "uint8": ("int8",),
    "int16": ("int8", "int16", "int32"),
    "int32": ("int8", "int16"),
}


def near_ties(steps, scale):
    """The floats within three of each half step."""
    ties = np.float32((steps + 0.5) * float(scale))
    return (ties.view(np.int32)[:, None] + np.int32(range(-3, 4))).view(np.float32).ravel()


def to_even(x, scale, zero_point, dtype):
    limits = np.iinfo(dtype)
    options = {"dtype": np.dtype(dtype), "clamp": (limits.min, limits.max), "ties_to_even": True}
    got = run(partial(apply, QUANTIZE, **options), x, scale, zero_point)
    assert_array_equal(got, quantize_to_even(x, scale, zero_point, dtype), strict=True)


@either_oracle
@pytest.mark.parametrize(("dtype", "scales"), [("int8", 100), ("int16", 3)])
def test_floats_around_every_tie(vulkan_device, rng, dtype, scales, check):
    for scale in (*spread(rng, 1e-5, 10, scales), *AWKWARD, 1.2e-38, 2e33):
        zero_point = int(random_bits(rng, (), dtype))
        x = near_ties(every(dtype).astype(int) - zero_point, scale)
        check("quantize", x, scale=scale, zero_point=zero_point, dtype=dtype)


@pytest.mark.parametrize("zero_point", [-3, 5])
def test_what_int32_cannot_hold_saturates_by_its_sign(device, zero_point):
    x = np.float32([np.inf, 3e38, 2**31, 2**31 - 128, -(2**31), -3e38, -np.inf, np.nan])
    got = run(partial(quant.quantize, scale=1, zero_point=zero_point), x)
    assert got.tolist() == [127] * 4 + [-128] * 4


@either_oracle
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_floats_of_any_bits(vulkan_device, rng, dtype, check):
    x = np.append(EDGES, random_bits(rng, 20_001, "float32"))
    for scale, zero_point in [(1, 0), (0.01, -3), (1.3e-38, 5), (3e38, -128), (1e-33, 127)]:
        with np.errstate(invalid="ignore"):  # Past int32, C++ leaves the oracle's result undefined.
            defined = x[abs(x.astype("float64")) < 2**30 * scale]
        check("quantize", defined, scale=scale, zero_point=zero_point, dtype=dtype)


def test_ties_to_even(device, rng):
    scale = np.append(spread(rng, 1e-5, 10, 40), AWKWARD)[:, None]
    x = np.stack([near_ties(np.arange(-260, 260), each) for each in scale.flat])
    to_even(x, scale, random_bits(rng, scale.shape, "uint8"), "uint8")


def test_a_quotient_is_exact_to_its_last_bit(vulkan_device, rng):
    scale = np.append(spread(rng, 1e-44, 1e28, 60), AWKWARD)[:, None]
    x = np.float32(rng.uniform(-(2**26), 2**26, (len(scale), 2001)) * scale)
    to_even(x, scale, np.int32(0), "int32")


@pytest.mark.parametrize("floats", ["float32", "float16"])
def test_any_float_by_any_scale_saturates(vulkan_device, rng, floats):
    with np.errstate(over="ignore"):
        x = np.append(EDGES.astype(floats), random_bits(rng, 301, floats))
    to_even(x, x[:, None], np.int16(-9), "int16")


@either_oracle
@pytest.mark.parametrize(("source", "dtype"), [(a, b) for a in REQUANTIZED for b in REQUANTIZED[a]])
def test_requantizing_every_value(vulkan_device, rng, source, dtype, check):
    x = random_bits(rng, 9999, source) >> 8 if source == "int32" else every(source)
    even = min(np.iinfo(dtype).max, 2**22) / x.max()
    for factor in (*even * spread(rng, 0.1, 4, 8), 1, 0.5, 2**-8, 1e-11):
        scale = spread(rng, 1e-3, 1)
        check(
            "quantize",
            x,
            scale=scale,
            zero_point=int(rng.integers(128)),
            dtype=dtype,
            input_scale=scale * factor,
            input_zero_point=int(rng.choice(x)),
        )


def test_requantizing_past_int32_saturates(vulkan_device):
    options = {"scale": 2**-20, "zero_point": 5, "dtype": "int32", "input_scale": 1}
    got = run(partial(quant.quantize, **options), np.int16([32767, 1, 0]))
    assert_array_equal(got, [2**31 - 1, 2**20 + 5, 5])


@either_oracle
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_dequantizing_every_value(vulkan_device, rng, dtype, check):
    for scale in (*spread(rng, 1e-5, 10, 20), *AWKWARD, 1.2e-38, 1e33):
        check("dequantize", every(dtype), scale=scale, zero_point=int(random_bits(rng, (), dtype)))


@pytest.mark.parametrize(
    ("shape", "layout"), [((), "dense"), ((3, 0), "dense"), ((5, 7), "reversed")]
)
def test_views_of_any_shape(execute, rng, shape, layout):
    options = {"execute": execute, "layout": layout, "scale": 0.02, "zero_point": 99}
    x = agrees("quantize", np.asarray(rng.normal(size=shape), "float16"), dtype="uint8", **options)
    agrees("dequantize", agrees("quantize", x, input_scale=0.005, **options), **options)


def test_one_dispatch_each(vulkan_device, dispatches):
    x = quant.quantize(gpurt.asarray(np.ones((5, 3), np.float32)).T, 0.1)
    quant.dequantize(quant.quantize(x, 0.2, input_scale=0.1), 0.2)
    assert len(dispatches) == 3


@pytest.mark.parametrize(
    ("name", "source", "options", "message"),
    [
        ("quantize", "float32", {"scale": 0}, "scale must be one positive number"),
        ("quantize", "float32", {"scale": [0.1, 0.2]}, "scale must be one positive number"),
        ("quantize", "float32", {"scale": "1"}, "scale must be one positive number"),
        ("quantize", "float32", {"scale": 10**400}, "scale must be one positive number"),
        ("quantize", "float32", {"zero_point": -1, "dtype": "uint8"}, "zero_point must be from 0"),
        ("quantize", "float32", {"dtype": "int32"}, "dtype must be int8 or uint8 or int16 for"),
        ("quantize", "float32", {"input_scale": 1}, "input_scale and input_zero_point are for"),
        ("quantize", "int8", {}, "x is int8, so pass input_scale"),
        ("quantize", "int8", {"input_scale": -1}, "input_scale must be one positive number"),
        ("quantize", "int8", {"input_scale": 1e12}, "input_scale / scale must be below 2"),
        ("quantize", "int8", {"input_scale": 1, "input_zero_point": 200}, "input_zero_point must"),
        ("quantize", "int64", {"input_scale": 1}, "x must be"),
        ("dequantize", "int8", {"scale": 1e-40}, "scale must be one positive number"),
        ("dequantize", "uint8", {"zero_point": 256}, "zero_point must be from 0 to 255"),
        ("dequantize", "float32", {}, "x must be int8 or uint8 or int16"),
    ],
)
def test_bad_arguments_are_named(vulkan_device, name, source, options, message):
    with pytest.raises((gpurt.ArgumentError, gpurt.UnsupportedError), match=f"{name}: {message}"):
        getattr(quant, name)(gpurt.zeros(3, dtype=source), **{"scale": 0.1} | options)
