"""`take`, `scatter` and their kin."""

import numpy as np
import pytest

import gpurt
from gpurt import IndexingError, nn
from tests.support import STORED, assert_identical, assert_rounded, normal, random_bits

UFUNCS = {"add": np.add, "multiply": np.multiply, "max": np.maximum, "min": np.minimum}


@pytest.mark.parametrize("axis", [None, 0, -2, 2])
@pytest.mark.parametrize("shape", [(), (7,), (2, 3), (0,)], ids=str)
def test_take(execute, rng, shape, axis):
    x, indices = normal(rng, (3, 4, 5)), np.asarray(rng.integers(-3, 3, shape))
    got = execute(lambda x, i: gpurt.take(x, i, axis=axis), x, indices, layout="transposed")
    assert_identical(got, np.take(x, indices, axis))


@pytest.mark.parametrize("mode", ["wrap", "clip"])
def test_take_can_bring_indices_into_range(execute, rng, mode):
    x, indices = normal(rng, 200), np.arange(-128, 128, dtype="int8")
    assert_identical(
        execute(lambda x, i: x.take(i, mode=mode), x, indices), x.take(indices, mode=mode)
    )


@pytest.mark.parametrize(
    ("shape", "indices", "axis"),
    [
        ((3, 4, 5), (3, 4, 9), -1),
        ((3, 4, 5), (3, 7, 5), 1),
        ((3, 4, 8), (6, 1, 1), 0),
        ((1, 4, 5), (3, 2, 5), 1),
        ((3, 4, 5), (11,), None),
        ((3, 0), (3, 0), 1),
    ],
    ids=str,
)
@pytest.mark.parametrize("layout", ["dense", "reversed"])
def test_along_an_axis(execute, rng, shape, indices, axis, layout):
    x, indices = normal(rng, shape), rng.integers(-3, 3, indices)
    want = np.take_along_axis(x, indices, axis)
    got = execute(lambda x, i: gpurt.take_along_axis(x, i, axis=axis), x, indices, layout=layout)
    assert_identical(got, want)

    def put(xp, x, indices, values):
        xp.put_along_axis(x, indices, values, axis)
        return x

    values = normal(rng, want.shape)
    got = execute(lambda *xs: put(gpurt, *xs), x, indices, values, layout=layout)
    assert_identical(got, put(np, x.copy(), indices, values))


def test_put_along_no_axis_reaches_a_view_that_cannot_be_flat(device):
    x = gpurt.zeros((2, 3), "int8")
    gpurt.put_along_axis(x.T, [1, -2], [5, 6], None)
    assert x.tolist() == [[0, 0, 6], [5, 0, 0]]


@pytest.mark.parametrize("reduce", [None, *UFUNCS])
def test_gather_and_scatter_cover_a_corner(execute, rng, reduce):
    x, src = (rng.integers(-9, 9, shape, "int32") for shape in [(4, 3, 5), (3, 9, 6)])
    index = rng.integers(-3, 3, (1, 7, 5))
    first, _, last = np.indices(index.shape)
    key, values, want = (first, index, last), src[:1, :7, :5], x.copy()
    assert_identical(execute(lambda x, i: gpurt.gather(x, 1, i), x, index), x[key])
    if reduce:
        UFUNCS[reduce].at(want, key, values)
    else:
        want[key] = values
    got = execute(lambda x, i, src: gpurt.scatter(x, 1, i, src, reduce=reduce), x, index, src)
    assert_identical(got, want)


@pytest.mark.parametrize("dtype", [dtype for dtype in STORED if "float" not in dtype])
def test_integers_combine_exactly(vulkan_device, rng, dtype):
    x, values = random_bits(rng, (2, 9, 4), dtype), random_bits(rng, (2, 31, 4), dtype)
    key = np.s_[:, rng.integers(-8, 8, 31)]
    for reduce, ufunc in UFUNCS.items():
        got, want = gpurt.index_put(gpurt.asarray(x), key, values, reduce=reduce), x.copy()
        ufunc.at(want, key, values)
        assert_identical(got.numpy(), want)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_long_runs_of_one_index_add_in_float32_with_the_same_bits(execute, rng, dtype):
    indices, values = (
        rng.choice(5, 20_011, p=[0.9, 0.09, 0, 0.009, 0.001]),
        normal(rng, 20_011, dtype),
    )
    x = np.ones(5, dtype)
    first, again = (
        execute(lambda *xs: gpurt.index_put(*xs, True), x, indices, values) for _ in "12"
    )
    assert_rounded(first, 1 + np.bincount(indices, values), dtype, error=1e-4)
    assert_identical(again, first)


def test_reductions_carry_nan_and_take_any_key(device):
    x = gpurt.zeros((2, 2))
    got = gpurt.index_put(x, [[0, 0, 1], [1, 1, 0]], [np.nan, 2, 3], reduce="max")
    np.testing.assert_array_equal(got.numpy(), [[0, np.nan], [3, 0]])
    assert gpurt.index_put(x + 1, x == 0, 2, reduce="add").tolist() == [[3, 3], [3, 3]]
    assert gpurt.index_put(x + 1, (1,), [2, 3], reduce="multiply").tolist() == [[1, 1], [2, 3]]
    assert not x.numpy().any()


def test_embedding_and_one_hot(execute, rng):
    weight, indices = normal(rng, (11, 8), "float16"), rng.integers(11, size=(3, 5))
    assert_identical(execute(nn.embedding, indices, weight), weight[indices])
    assert_identical(execute(lambda i: nn.one_hot(i, 13), indices), np.eye(13, dtype=int)[indices])


def test_one_hot_counts_the_classes(device):
    assert nn.one_hot(gpurt.asarray([2, 0], "uint8")).tolist() == [[0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize("wrong", [-1, 3])
def test_a_class_cannot_count_from_the_end(device, wrong):
    for indices in ([0, wrong], gpurt.asarray([0, wrong])):
        with pytest.raises(IndexingError, match=f"embedding: index {wrong} is out of range"):
            nn.embedding(indices, gpurt.ones((3, 2)))
        with pytest.raises(IndexingError, match=f"one_hot: index {wrong} is out of range"):
            nn.one_hot(indices, 3)
