"""Elementwise functions take images, and give images whose spare lanes are zero."""

import operator

import numpy as np
import pytest

import gpurt
from gpurt import ArgumentError, Image, ShapeError, UnsupportedError, nn
from tests.recipes.images import assert_holds
from tests.support import FLOATS, assert_identical, normal


@pytest.mark.parametrize("dtype", [*FLOATS, "int32"])
@pytest.mark.parametrize(
    "other", [(2, 5, 3, 7), (1, 5, 1, 1), (2, 1, 3, 7), (1, 1, 3, 1), (1, 1, 1, 1)], ids=str
)
def test_broadcasting_with_images_and_tensors(device, rng, dtype, other):
    a, b = (rng.integers(-99, 99, shape).astype(dtype) for shape in [(2, 5, 3, 7), other])
    image = Image.from_tensor(a)
    assert_holds(Image.from_tensor(b) - image, b - a)
    assert_holds(gpurt.asarray(b[0]) - image, b[0] - a)


def test_both_operands_can_grow(execute, rng):
    a, b = normal(rng, (2, 1, 3, 1)), normal(rng, (6, 1, 5))
    assert_identical(execute(lambda a, b: nn.relu(Image.from_tensor(a) * b), a, b), (a * b).clip(0))


@pytest.mark.parametrize("channels", [1, 4, 6])
def test_spare_lanes_stay_zero(device, channels):
    zeros = np.zeros((2, channels, 3, 5), "float32")
    image = Image.from_tensor(zeros)
    assert_holds(gpurt.exp(image), zeros + 1)
    assert_holds(1 / image, zeros + np.inf)
    assert nn.hardsigmoid(image, inplace=True) is image
    assert_holds(image, zeros + 0.5)


def test_images_promote(device):
    x = np.arange(6, dtype="int32").reshape(1, 3, 1, 2)
    halves = x.astype("float16")
    assert_holds(Image.from_tensor(x) / 2, x.astype("float32") / 2)
    assert_holds(Image.from_tensor(halves) * 2, halves * 2)
    assert_holds(Image.from_tensor(halves) + np.float32(0.1), halves + np.float32(0.1))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (gpurt.isnan, UnsupportedError, "isnan: takes tensors, not images"),
        (lambda x: gpurt.less(x, 0), UnsupportedError, "less: takes tensors, not images"),
        (lambda x: gpurt.where(True, x, 0), UnsupportedError, "where: takes tensors, not images"),
        (lambda x: x + gpurt.ones((2, 1, 1, 1, 1)), ShapeError, "add: an image is"),
        (lambda x: operator.iadd(x.to_tensor(), x), ArgumentError, "a tensor takes no image"),
    ],
)
def test_refusals(device, call, error, message):
    with pytest.raises(error, match=message):
        call(Image.zeros((1, 3, 2, 2)))
