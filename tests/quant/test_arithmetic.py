"""Sums, differences and products of stored integers."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpurt
from gpurt import quant
from tests.quant.pointwise import agrees, either_oracle, every, spread
from tests.support import random_bits, run

NAMES = ("add", "subtract", "multiply")
OPTIONS = {"scales": (0.02, 0.013), "zero_points": (5, -9), "output_scale": 0.031}


def draw(rng, name, dtype, powers_of_two):
    """Powers of two make ties common."""
    scales = spread(rng, 1e-4, 1) * spread(rng, 0.02, 1, 2)
    reach = scales.prod() * np.iinfo(dtype).max / 2 if name == "multiply" else scales.max()
    scales = np.append(scales, reach * spread(rng, 0.3, 4))
    *scales, output_scale = np.exp2(np.round(np.log2(scales))) if powers_of_two else scales
    centred = name == "multiply" and dtype == "int16"
    *zero_points, last = (random_bits(rng, 3, dtype) // (1, 1, 4) * (not centred)).tolist()
    return {
        "scales": scales,
        "zero_points": zero_points,
        "output_scale": output_scale,
        "output_zero_point": last,
    }


@either_oracle
@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("name", NAMES)
def test_every_value_at_random_scales(vulkan_device, rng, name, dtype, check):
    if dtype == "int8":
        a, b = every(dtype)[:, None], every(dtype)[None]
    else:
        a, b = np.append(every(dtype), np.int16([-32768, 32767])), rng.permutation(every(dtype))
        b = np.append(b, a[-2:])
    results = [check(name, a, b, **draw(rng, name, dtype, trial % 3 == 0)) for trial in range(30)]
    assert len(np.unique(results)) > 0.99 * len(every(dtype))  # The scales span the output.


@either_oracle
@pytest.mark.parametrize("name", NAMES)
def test_scales_far_apart(vulkan_device, name, check):
    a, b = every("int8")[:, None], every("int8")[None]
    for small in (1e-4, 1e-7, 2**-31, 1e-12):
        check(name, a, b, scales=(small, 1), zero_points=(127, -128), output_scale=0.9)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((3, 5, 7), (7,)),
        ((), (9,)),
        ((), ()),
        ((0, 3), (1, 3)),
        ((2, 1) * 3 + (3,), (1, 2) * 3 + (1,)),
    ],
)
def test_shapes_broadcast(execute, rng, a, b):
    hosts = random_bits(rng, a, "int8"), random_bits(rng, b, "int8")
    agrees("subtract", *hosts, execute=execute, **OPTIONS, clamp=(-20, 101))


@pytest.mark.parametrize("layout", [("transposed", "reversed"), ("reversed_rows", "dense")])
def test_views(execute, rng, layout):
    hosts = random_bits(rng, (2, 11, 13), "int16")
    agrees("add", *hosts, execute=execute, layout=layout, **OPTIONS)


def test_a_product_past_int32_saturates(vulkan_device):
    multiply = partial(quant.mul, scales=(1, 1), output_scale=1e-4, output_zero_point=7)
    got = run(multiply, np.int16([32767, -32768, 0, 1]), np.int16([32767, 32767, 5, 1]))
    assert_array_equal(got, [32767, -32768, 7, 10007])


@pytest.mark.parametrize("name", [*NAMES, "sub", "mul"])
def test_one_dispatch(vulkan_device, dispatches, name):
    a, b = gpurt.asarray(np.ones((5, 3), np.int8)), gpurt.asarray(np.ones(5, np.int8))
    getattr(quant, name)(a.T, b, **OPTIONS)
    assert len(dispatches) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scales": 0.1}, "scales must be a pair"),
        ({"scales": (0.1, 0)}, "each of scales must be one positive number"),
        ({"scales": (np.nan, 1)}, "each of scales .* got nan"),
        ({"zero_points": (0, 0, 0)}, "zero_points must be a pair"),
        ({"zero_points": (0, 128)}, "zero_points must be from -128 to 127 .* 128"),
        ({"zero_points": (0.5, 0)}, "zero_points must be an integer"),
        ({"output_scale": -1}, "output_scale must be one positive number"),
        ({"output_scale": 1e39}, "output_scale must be one positive number"),
        ({"output_scale": 1e-20}, "output_scale must be below 2"),
        ({"output_zero_point": -129}, "output_zero_point must be from -128"),
        ({"clamp": (5, 4)}, "clamp must be"),
        ({"clamp": (0, 128)}, "clamp must be"),
    ],
)
@pytest.mark.parametrize("name", NAMES)
def test_bad_options_are_named(vulkan_device, name, options, message):
    x = gpurt.zeros(3, dtype=gpurt.int8)
    with pytest.raises(gpurt.ArgumentError, match=f"{name}: .*{message}"):
        getattr(quant, name)(x, x, **OPTIONS | options)


def test_bad_operands_are_named(vulkan_device):
    x = gpurt.zeros(3, dtype=gpurt.int16)
    with pytest.raises(gpurt.ShapeError, match=r"add: .*\(3,\).*\(2,\)"):
        quant.add(x, x[:2], **OPTIONS)
    with pytest.raises(gpurt.UnsupportedError, match="b must be int16, but is int8"):
        quant.add(x, x.astype(gpurt.int8), **OPTIONS)
    with pytest.raises(gpurt.UnsupportedError, match="a must be int8 or int16, but is float32"):
        quant.add(x.astype(gpurt.float32), x, **OPTIONS)
    with pytest.raises(gpurt.ArgumentError, match="zero_points must be 0 for int16"):
        quant.multiply(x, x, **OPTIONS)
