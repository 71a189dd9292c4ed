"""Faults that GPU runtimes commonly have, each on the smallest input that shows it."""

import numpy as np
import pytest

import gpurt
from gpurt import nn
from tests import references
from tests.support import assert_sums, lesser_device, normal, run


def floats(values):
    return gpurt.asarray(values, gpurt.float32)


def counting(*shape):
    return gpurt.arange(6.0).reshape(shape)


FAR = [-100, -14, 14, 100]
CASES = {
    "tanh_far_from_zero": (lambda: gpurt.tanh(floats(FAR)), [-1, -1, 1, 1]),
    "gelu_far_from_zero": (lambda: nn.gelu(floats(FAR), approximate="tanh"), [0, 0, 14, 100]),
    "negative_or_zero_base": (
        lambda: floats([-3, -2, -2, 0, -4]) ** floats([2, 3, -1, 0, 0.5]),
        [9, -8, -0.5, 1, np.nan],
    ),
    "empty_add": (lambda: gpurt.zeros((0, 3)) + gpurt.ones(3), np.zeros((0, 3))),
    "empty_sum": (lambda: gpurt.zeros((0, 3)).sum(axis=0), [0, 0, 0]),
    "empty_product": (lambda: gpurt.zeros((2, 0)) @ gpurt.zeros((0, 2)), np.zeros((2, 2))),
    "negative_axis_squeezed": (lambda: counting(2, 3, 1).squeeze(-1), [[0, 1, 2], [3, 4, 5]]),
    "negative_axis_summed": (lambda: counting(2, 3, 1).sum(axis=-2), [[3], [12]]),
    "broadcast_across_ranks": (
        lambda: gpurt.ones((1, 2, 1, 3)) + counting(2, 1, 3),
        [[[[1, 2, 3]], [[4, 5, 6]]]],
    ),
    "softmax_far_from_zero": (
        lambda: nn.softmax(floats([[-300, -301, -302], [1000, 999, 998]])),
        [[0.66524096, 0.24472847, 0.09003057]] * 2,
    ),
    "transposed_upload": (lambda: floats(np.arange(6).reshape(2, 3).T), [[0, 3], [1, 4], [2, 5]]),
    "stepped_upload": (lambda: floats(np.arange(6).reshape(2, 3)[:, ::-2]), [[2, 0], [5, 3]]),
}


@pytest.mark.parametrize("case", CASES)
def test_small_cases(execute, case):
    function, want = CASES[case]
    np.testing.assert_allclose(execute(function), np.float32(want), rtol=1e-6, strict=True)


def test_a_float16_mean_does_not_overflow_on_the_way(execute):
    got = execute(gpurt.mean, np.full(4096, 30, "float16"))
    assert (got, got.dtype) == (30, "float16")


def test_int64_keeps_all_its_bits(execute):
    got = execute(gpurt.subtract, [2**32 + 5, -(2**40), 2**53 + 3], [5, 1, 2])
    assert (got.tolist(), got.dtype) == ([4294967296, -1099511627777, 9007199254740993], "int64")


@pytest.mark.parametrize("dtype", ["int8", "bool", "float16"])
def test_neighbours_in_one_word(device, dtype):
    x = gpurt.zeros(100_001, dtype)
    x[1::2] = 1
    np.testing.assert_array_equal(x.numpy(), np.arange(100_001) % 2)


def test_more_elements_than_one_axis_has_invocations(device):
    assert ((gpurt.zeros(2**24 + 3) + 1).numpy() == 1).all()
    assert (gpurt.ones((70_000, 2)).sum(axis=1).numpy() == 2).all()


@pytest.fixture
def narrow_grid(device, dispatches):
    """Folds small grids as those past 65,535 workgroups are folded, with workgroups left over."""
    with lesser_device(max_workgroups=(3, 65_535, 1)):
        yield
    assert max(dispatch.workgroups[0] for dispatch in dispatches) <= 3
    assert max(dispatch.workgroups[1] for dispatch in dispatches) > 1


@pytest.mark.usefixtures("narrow_grid")
@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda _, a, b: a + b, [(6203,), (6203,)]),
        (lambda _, x: x.sum(1), [(1601, 3)]),
        (lambda _, x: x.sum(0), [(3, 6203)]),
        (lambda _, a, b: a @ b, [(7, 37, 19), (7, 19, 5)]),
        (lambda _, a, b: a @ b, [(7, 1, 70_000), (7, 70_000, 1)]),
        (lambda xp, x: xp.avg_pool2d(x, 3), [(2, 5, 61, 63)]),
        (lambda xp, x, w: xp.conv2d(x, w, padding=1, groups=6), [(2, 6, 20, 21), (6, 1, 3, 3)]),
    ],
)
def test_folded_grids(rng, function, shapes):
    hosts = [normal(rng, shape) for shape in shapes]
    got = run(lambda *xs: function(nn, *xs), *hosts)
    assert_sums(got, lambda *xs: function(references, *xs), *hosts)


@pytest.mark.usefixtures("narrow_grid")
def test_folded_grids_of_indices(rng):
    host, indices = np.arange(6203), rng.integers(6203, size=6203)
    x, at = gpurt.arange(6203), gpurt.asarray(indices)
    x[at[::-1]], host[indices[::-1]] = x[at], host[indices]
    x = gpurt.index_put(x, at, at, accumulate=True)
    np.add.at(host, indices, indices)
    np.testing.assert_array_equal(x.numpy(), host)
