import numpy as np
import pytest

import gpurt
from tests.ops.ordering import crowded
from tests.support import STORED, assert_identical, run


def assert_equal_parts(got, want):
    for tensor, array in zip(got, want, strict=True):
        np.testing.assert_array_equal(tensor.numpy(), array, strict=True)


@pytest.mark.parametrize("dtype", STORED)
def test_unique_all_of_every_dtype(device, rng, dtype):
    x = crowded(rng, (7, 37), dtype)
    assert_equal_parts(gpurt.unique_all(gpurt.asarray(x).T), np.unique_all(x.T))


@pytest.mark.parametrize("name", ["unique_all", "unique_counts", "unique_inverse"])
@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (1,), (3, 9001)], ids=str)
def test_results_have_numpys_fields(vulkan_device, rng, name, shape):
    x = np.asarray(rng.integers(5000, size=shape), "float32")
    got, want = getattr(gpurt, name)(gpurt.asarray(x)), getattr(np, name)(x)
    assert got._fields == want._fields
    assert_equal_parts(got, want)


def test_the_first_zero_stands_for_both_and_nans_stay_apart(vulkan_device):
    x = np.array([np.nan, -0.0, 2, 0, np.nan], "float32")
    assert_identical(run(gpurt.unique_values, x), x[[1, 2, 0, 4]])


@pytest.mark.parametrize("equal_nan", [False, True])
@pytest.mark.parametrize("wanted", [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)], ids=str)
def test_unique_as_numpys(vulkan_device, rng, wanted, equal_nan):
    x = crowded(rng, (7, 37), "float32")
    got = gpurt.unique(gpurt.asarray(x), *wanted, equal_nan=equal_nan)
    want = np.unique(x, True, True, True, equal_nan=equal_nan)  # Only so is NumPy's sort stable.
    assert_equal_parts(got, [part for part, on in zip(want, (1, *wanted), strict=True) if on])


@pytest.mark.parametrize(
    ("shape", "axis"), [((41, 5), 0), ((2, 37, 2), -2), ((9, 1), 0), ((0, 3), 0)]
)
def test_unique_slices(vulkan_device, rng, shape, axis):
    x = rng.integers(-1, 1, shape).astype("float32")
    got = gpurt.unique(gpurt.asarray(x), True, True, True, axis)
    assert_equal_parts(got, np.unique(x, True, True, True, axis))


def test_unique_alone_gives_a_tensor(vulkan_device):
    assert gpurt.unique(gpurt.asarray([[3, 1], [1, 2]])).tolist() == [1, 2, 3]


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int64"])
@pytest.mark.parametrize("size", [0, 1, 11])
@pytest.mark.parametrize("invert", [False, True])
def test_isin(execute, rng, dtype, size, invert):
    members, x = np.split(crowded(rng, 100, dtype), [size])
    got = execute(lambda x, members: gpurt.isin(x, members, invert=invert), x, members)
    assert_identical(got, np.isin(x, members, invert=invert))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (gpurt.compile(gpurt.unique), gpurt.ArgumentError, "unique: .* depends on the data"),
        (lambda x: gpurt.unique(x, axis=2), gpurt.IndexingError, "axis 2 is out of range"),
    ],
)
def test_errors(vulkan_device, call, error, message):
    with pytest.raises(error, match=message):
        call(gpurt.ones((2, 3)))
