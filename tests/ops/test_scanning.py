from functools import partial

import numpy as np
import pytest

import gpurt
from tests.ops.ordering import LINES, exact_factors
from tests.support import LAYOUTS, STORED, assert_identical, assert_sums, normal, random_bits, run


def summands(rng, shape, dtype):
    """Any integers, or floats whose sums are exact."""
    if np.dtype(dtype).kind == "f":
        return np.asarray(rng.integers(1, 9, shape), dtype)
    return random_bits(rng, shape, dtype)


@pytest.mark.sampled(every=2)
@pytest.mark.usefixtures("limits")
@pytest.mark.parametrize(("shape", "axis"), LINES, ids=str)
@pytest.mark.parametrize("initial", [False, True])
def test_sums_along_lines_of_every_kind(rng, shape, axis, initial):
    x, options = summands(rng, shape, "int32"), {"axis": axis, "include_initial": initial}
    got = run(partial(gpurt.cumulative_sum, **options), x)
    assert_identical(got, np.cumulative_sum(x, **options))


@pytest.mark.parametrize("dtype", STORED)
def test_dtypes_widen_as_in_numpy(execute, rng, dtype):
    x = summands(rng, (3, 37), dtype)
    assert_identical(execute(partial(gpurt.cumsum, axis=1), x), np.cumsum(x, 1))


@pytest.mark.parametrize("name", ["cumsum", "cumprod"])
@pytest.mark.parametrize(
    ("dtype", "wanted"),
    [
        ("int64", "int8"),
        ("int8", "uint64"),
        ("int16", "bool"),
        ("uint8", "float32"),
        ("float16", "float32"),
        ("float32", "int32"),
    ],
)
def test_elements_are_converted_to_the_dtype_first(vulkan_device, name, dtype, wanted):
    x = np.array([[0, 0, 3.5, -3.5, 100, 0], [2, -2.5, 101, 7, 0, 5]]).astype("int8").astype(dtype)
    if x.dtype.kind == "f":
        x[0] += 0.5
    got = run(lambda x: getattr(gpurt, name)(x, 1, wanted), x)
    np.testing.assert_array_equal(got, getattr(np, name)(x, 1, wanted), strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_views(vulkan_device, rng, layout, axis):
    x = summands(rng, (5, 12, 8), "float32")
    assert_identical(run(partial(gpurt.cumsum, axis=axis), x, layout=layout), np.cumsum(x, axis))


@pytest.mark.parametrize("name", ["cumulative_sum", "cumulative_prod"])
@pytest.mark.parametrize("shape", [(), (0,), (1,), (3, 0), (0, 3)], ids=str)
@pytest.mark.parametrize("initial", [False, True])
def test_empty_and_single(execute, name, shape, initial):
    x, options = np.full(shape, 3, "float32"), {"axis": -1, "include_initial": initial}
    got = execute(partial(getattr(gpurt, name), **options), x)
    assert_identical(got, getattr(np, name)(x, **options))


def test_a_long_float_sum_stays_accurate(execute, rng):
    x = np.abs(normal(rng, 1_000_003))
    assert_sums(execute(gpurt.cumsum, x), np.cumsum, x)


def test_float16_accumulates_in_float32(device):
    got = run(gpurt.cumsum, np.ones(60_000, "float16"))
    assert_identical(got, np.arange(1, 60_001).astype("float16"))


@pytest.mark.usefixtures("limits")
@pytest.mark.parametrize("shape", [(100_003,), (9001, 6)], ids=str)
def test_long_products(rng, shape):
    x = exact_factors(rng, shape, "float32")
    assert_identical(run(partial(gpurt.cumprod, axis=0), x), np.cumprod(x, 0))


@pytest.mark.parametrize(
    "factors",
    [
        range(100_000),
        [2.0**-120, 1, 2.0**120, 2.0**120, 2.0**-120, 2.0**-120, 3, 5],
        [2.0**100, -(2.0**100), 3, 4, 5],
        [1, 2, np.inf, -1, 0, 5],
        [1, 2, 3, np.nan, 0, 5],
    ],
    ids=["zero_first", "large_in_between", "overflow", "infinity", "nan"],
)
def test_only_products_from_the_start_can_overflow(device, factors):
    x = np.array(factors, "float32")
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(run(gpurt.cumprod, x), np.cumprod(x), strict=True)


def test_a_nan_spoils_only_what_follows_it(device):
    x = np.ones(100_003, "float32")
    x[70_001] = np.nan
    np.testing.assert_array_equal(run(gpurt.cumsum, x), np.cumsum(x), strict=True)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float32"])
@pytest.mark.parametrize("options", [{}, {"n": 0}, {"n": 2, "axis": 0}, {"n": 9}], ids=str)
def test_diff(vulkan_device, rng, dtype, options):
    x = summands(rng, (5, 7), dtype)
    assert_identical(run(partial(gpurt.diff, **options), x), np.diff(x, **options))


def test_diff_with_ends(execute, rng):
    x, end = summands(rng, (5, 7), "uint8"), summands(rng, (5, 2), "int8")
    got = execute(lambda x, end: gpurt.diff(x, prepend=3, append=end), x, end)
    assert_identical(got, np.diff(x, prepend=3, append=end))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (gpurt.cumulative_sum, gpurt.ArgumentError, r"cumulative_sum: .*\(2, 3\) needs an axis"),
        (partial(gpurt.cumsum, axis=2), gpurt.IndexingError, "cumsum: axis 2 is out of range"),
        (partial(gpurt.cumprod, axis=(0, 1)), gpurt.ArgumentError, "axis must be an integer"),
        (partial(gpurt.diff, n=-1), gpurt.ArgumentError, "n cannot be negative"),
        (partial(gpurt.diff, append=[1, 2]), gpurt.ShapeError, r"one has shape \(2,\)"),
    ],
)
def test_errors(vulkan_device, call, error, message):
    with pytest.raises(error, match=message):
        call(gpurt.ones((2, 3)))
