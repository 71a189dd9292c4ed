from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import nn
from tests import references
from tests.support import (
    EPS,
    FLOATS,
    LAYOUTS,
    assert_identical,
    assert_rounded,
    assert_sums,
    in_float64,
    normal,
    run,
)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "shapes",
    [
        [(5, 19), (7, 19)],
        [(5, 19), (7, 19), (7,)],
        [(2, 3, 24), (8, 24), (8,)],
        [(19,), (7, 19), (7,)],
        [(5, 19), (7, 19), ()],
        [(2, 5, 19), (7, 19), (5, 1)],
        [(5, 19), (19,), ()],
        [(19,), (19,)],
        [(0, 19), (7, 19), (7,)],
        [(5, 0), (7, 0), (7,)],
    ],
    ids=str,
)
def test_linear(execute, rng, shapes, dtype):
    hosts = [normal(rng, shape, dtype) for shape in shapes]
    assert_sums(execute(nn.linear, *hosts), references.linear, *hosts)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_linear_reads_its_bias_in_any_layout(device, rng, layout):
    hosts = [normal(rng, shape) for shape in [(5, 24), (8, 24), (5, 8)]]
    assert_sums(
        run(nn.linear, *hosts, layout=["dense", "dense", layout]), references.linear, *hosts
    )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("affine", [0, 1, 2], ids=["plain", "weight", "weight_and_bias"])
@pytest.mark.parametrize("shape", [(3, 5), (2, 5, 7), (2, 5, 3, 7), (0, 5, 3)], ids=str)
def test_batch_norm(execute, rng, shape, affine, dtype):
    x, (mean, weight, bias) = normal(rng, shape, dtype), normal(rng, (3, 5), dtype)
    variance = np.array([0, 1e-4, 0.3, 1, 900], dtype)
    statistics = [mean, variance, weight, bias][: 2 + affine]
    reference = partial(references.batch_norm, eps=1e-3)
    largest = in_float64(reference, abs(x), -abs(mean), *map(abs, statistics[1:]))
    got = execute(partial(nn.batch_norm, eps=1e-3), x, *statistics)
    assert_rounded(got, in_float64(reference, x, *statistics), dtype, error=4 * EPS * largest)


def test_batch_norm_keeps_float32_statistics_for_a_float16_input(execute, rng):
    x = normal(rng, (2, 4, 3, 7), "float16")
    mean, variance = np.float32([0, 1e5, 0.1, -1]), np.float32([1e-3, 1e10, 1e6, 1])
    got = execute(nn.batch_norm, x, mean, variance, layout="channels_last")
    assert_rounded(got, in_float64(references.batch_norm, x, mean, variance), "float16", error=2e-5)


def test_relu_in_place(device):
    x = gpurt.asarray([-1.0, -2, 3, 4, -5])
    view = x[1:]
    assert nn.relu(view, inplace=True) is view
    assert x.tolist() == [-1, 0, 3, 4, 0]


def check_softmax(execute, x, dim, layout="dense"):
    want = in_float64(partial(references.softmax, dim=dim), x)
    got = execute(partial(nn.softmax, dim=dim), x, layout=layout)
    with np.errstate(divide="ignore"):  # The error of exp grows with its argument.
        assert_rounded(got, want, x.dtype, ulps=16 + 2 * np.abs(np.log(want)))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("shape", "dim"),
    [
        ((7, 37), -1),
        ((7, 37), 0),
        ((3, 1000), 1),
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


def test_softmax_of_a_number(device):
    assert_identical(run(nn.softmax, np.float32(-7)), np.float32(1))
