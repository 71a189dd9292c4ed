from functools import partial

import numpy as np
import pytest

from gpurt import nn
from tests import references
from tests.nn.support import on_images
from tests.support import (
    EPS,
    FLOATS,
    LAYOUTS,
    assert_identical,
    assert_rounded,
    in_float64,
    normal,
    run,
)


def check_softmax(execute, x, dim, layout="dense"):
    want = in_float64(partial(references.softmax, dim=dim), x)
    got = execute(partial(nn.softmax, dim=dim), x, layout=layout)
    with np.errstate(divide="ignore"):  # The error of exp grows with its argument.
        assert_rounded(got, want, x.dtype, ulps=16 + 2 * np.abs(np.log(want)))


def check_log_softmax(execute, x, dim):
    want = in_float64(partial(references.log_softmax, dim=dim), x)
    got = execute(partial(nn.log_softmax, dim=dim), x)
    assert_rounded(got, want, x.dtype, ulps=4, error=16 * EPS)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("shape", "dim"),
    [
        ((7, 37), -1),
        ((7, 37), 0),
        ((3, 1000), 1),
        ((5, 1001), 1),
        ((5, 9001), 1),
        ((3, 9, 8), -2),
        ((5, 1), 1),
        ((0, 3), 1),
        ((3, 0), 1),
        ((2, 131_071), 1),
        ((131_071, 2), 0),
        ((2, 300_007), 1),
    ],
    ids=str,
)
def test_softmax(execute, rng, shape, dim, dtype):
    check_softmax(execute, 3 * normal(rng, shape, dtype), dim)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_softmax_layouts(device, rng, layout):
    check_softmax(run, normal(rng, (3, 5, 7, 8)), 1, layout)


@pytest.mark.parametrize("dim", [0, 1])
def test_softmax_of_masks_and_extremes(device, rng, dim):
    x = normal(rng, (7, 37))
    x[0, 1:], x[1], x[2, 5], x[3, 36] = -np.inf, -np.inf, np.inf, np.nan
    x[4, :2], x[5], x[6] = (3e38, -3e38), x[5] + 1e4, x[6] - 1e4
    check_softmax(run, x if dim else x.T, dim)


@pytest.mark.parametrize("shape", [(3, 5), (3, 1001)])
@pytest.mark.parametrize("dim", [0, 1])
def test_log_softmax_keeps_the_digits_of_a_near_certainty(device, rng, shape, dim):
    x = normal(rng, shape) - 30
    x[:, 2] = 0
    want = x - np.log1p(np.exp(np.delete(x, 2, 1), dtype=float).sum(1, keepdims=True))
    got = run(partial(nn.log_softmax, dim=dim), x if dim else x.T)
    assert_rounded(got, want if dim else want.T, x.dtype, ulps=64)


def test_softmax_of_a_number(device):
    assert_identical(run(nn.softmax, np.float32(-7)), np.float32(1))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("shape", "dim"), [((7, 37), 1), ((7, 37), 0), ((2, 300_007), 1)], ids=str)
def test_log_softmax_stays_finite_where_softmax_is_zero(execute, rng, shape, dim, dtype):
    check_log_softmax(execute, 100 * normal(rng, shape, dtype), dim)


@pytest.mark.parametrize("length", [*range(5, 19), 61, 62, 63, 65])
def test_rows_that_start_anywhere_in_a_quad(device, rng, length):
    check_softmax(run, normal(rng, (9, length), "float16"), 1)


@pytest.mark.parametrize("dim", range(4))
def test_log_softmax_of_an_image(device, rng, dim):
    x = 30 * normal(rng, (3, 6, 5, 19))
    x[0, 0, 0, 0], x[1, 5, 2, 3] = -np.inf, np.nan
    check_log_softmax(on_images(run), x, dim)


def test_an_image_is_converted_to_the_dtype_first(device, rng):
    x = normal(rng, (3, 6, 5, 7), "float16")
    got = on_images(run)(partial(nn.softmin, dim=1, dtype="float32"), x)
    assert_rounded(got, in_float64(lambda x: references.softmax(-x, 1), x), "float32", ulps=24)
