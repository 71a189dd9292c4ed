import operator

import numpy as np
import pytest

import gpurt
from gpurt import nn
from tests.support import INTEGERS, assert_identical, random_bits, run


@pytest.mark.parametrize("dtype", INTEGERS)
def test_products_wrap_around_as_numpys(device, rng, dtype):
    for depth, columns in [(19, 7), (20, 8)]:
        a, b = random_bits(rng, (5, depth), dtype), random_bits(rng, (depth, columns), dtype)
        assert_identical(run(operator.matmul, a, b), a @ b)


@pytest.mark.parametrize("layout", ["transposed", "reversed", "reversed_rows"])
@pytest.mark.parametrize("rows", [3, 13])
def test_views(device, rng, layout, rows):
    a, b = random_bits(rng, (2, rows, 20), "int8"), random_bits(rng, (2, 20, 8), "int8")
    assert_identical(run(operator.matmul, a, b, layout=layout), a @ b)


@pytest.mark.parametrize("depth", [19, 256, 65_536])
def test_a_product_of_bools_is_true_however_many_terms_are(device, rng, depth):
    a, b = (rng.random(shape) < depth**-0.5 for shape in [(5, depth), (depth, 7)])
    a[0] = b[:, 0] = True
    assert_identical(run(operator.matmul, a, b), a @ b)


@pytest.mark.parametrize("dtype", ["int8", "int64"])
def test_very_long_sums_take_every_term(device, rng, dtype):
    a, b = random_bits(rng, (2, 300_007), dtype), random_bits(rng, (300_007, 3), dtype)
    assert_identical(run(operator.matmul, a, b), a @ b)


def test_mixed_dtypes_are_promoted(device, rng):
    a, b = random_bits(rng, (5, 19), "int8"), random_bits(rng, (19, 7), "uint8")
    assert_identical(run(operator.matmul, a, b), a @ b)


def test_adds_after_an_integer_product_stay_exact(execute, rng):
    x, weight, bias = (random_bits(rng, shape, "int32") for shape in [(5, 19), (7, 19), (7,)])
    got = execute(lambda x, w, b: gpurt.maximum(nn.linear(x, w, b) + b, 0), x, weight, bias)
    assert_identical(got, np.maximum(x @ weight.T + bias + bias, 0))


def test_algorithms_are_for_floats(device):
    x = gpurt.ones((2, 2), dtype="int32")
    with pytest.raises(gpurt.UnsupportedError, match="'tiled' is for floats, but got int32"):
        gpurt.matmul(x, x, algorithm="tiled")
