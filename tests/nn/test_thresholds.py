from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import nn
from tests.nn.support import on_images
from tests.support import EPS, FLOATS, assert_rounded, in_float64, normal, run

CASES = {
    "threshold": ({"threshold": 0.5, "value": -2}, lambda x: np.where(x <= 0.5, -2, x)),
    "hardshrink": ({}, lambda x: np.where(abs(x) <= 0.5, 0, x)),
    "softshrink": ({"lambd": 0.3}, lambda x: np.sign(x) * np.maximum(abs(x) - 0.3, 0)),
    "tanhshrink": ({}, lambda x: x - np.tanh(x)),
    "dropout": ({"training": False}, lambda x: x),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", CASES)
def test_tensors_and_images(device, rng, name, dtype):
    options, reference = CASES[name]
    x = normal(rng, (2, 5, 3, 7), dtype)
    x[0, 0, 0] = np.nan, np.inf, -np.inf, 0.5, -0.5, 0, 6e4
    for execute in (run, on_images(run)):
        got = execute(partial(getattr(nn, name), **options), x)
        assert_rounded(got, in_float64(reference, x), dtype, ulps=1, error=4 * EPS)


def test_threshold_in_place(device):
    x = gpurt.asarray([1.0, 2, 3, 4])
    nn.threshold(x[1:], 3, 0, inplace=True)
    assert x.tolist() == [1, 0, 0, 4]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (nn.dropout, gpurt.UnsupportedError, "Pass training=False"),
        (partial(nn.dropout, p=2, training=False), gpurt.ArgumentError, "at most 1"),
        (partial(nn.softshrink, lambd=-1), gpurt.ArgumentError, "zero or more"),
    ],
)
def test_refusals(device, call, error, message):
    with pytest.raises(error, match=message):
        call(gpurt.ones(3))
