from functools import partial

import numpy as np
import pytest

import gpurt
from tests.support import (
    FLOATS,
    INTEGERS,
    LAYOUTS,
    assert_identical,
    assert_rounded,
    assert_sums,
    in_float64,
    normal,
    random_bits,
    run,
)

CASES = [
    ((), None),
    ((1, 1), 0),
    ((7, 37), ()),
    ((7, 37), None),
    ((7, 37), 0),
    ((7, 37), -1),
    ((3, 5, 7, 8), (0, 2)),
    ((3, 5, 7, 8), (3, 1)),
    ((2, 3, 2, 3, 2, 3, 2), (0, 2, 4, 6)),
    ((300_007,), 0),
    ((70_001, 3), 0),
    ((3, 70_004), 1),
]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("shape", "axis"), CASES, ids=str)
def test_sum_and_mean(execute, rng, shape, axis, dtype):
    x = normal(rng, shape, dtype)
    assert_sums(execute(lambda x: x.sum(axis), x), partial(np.sum, axis=axis), x)
    mean = partial(np.mean, axis=axis, keepdims=True)
    assert_sums(execute(lambda x: x.mean(axis, keepdims=True), x), mean, x)


@pytest.mark.parametrize(("name", "sign"), [("max", -1), ("min", 1)])
@pytest.mark.parametrize(("shape", "axis"), CASES[3:6] + CASES[-3:], ids=str)
def test_extremes_far_from_zero(device, rng, shape, axis, name, sign):
    x = normal(rng, shape) + 100 * sign
    assert_identical(run(lambda x: getattr(x, name)(axis), x), getattr(x, name)(axis))


@pytest.mark.parametrize(("shape", "axis"), CASES[3:6] + CASES[-3:-2], ids=str)
def test_prod_takes_every_factor_once(device, rng, shape, axis):
    x = rng.choice(np.float32([-1, 1]), shape)
    x.flat[rng.integers(x.size, size=40)] *= 2
    assert_identical(run(lambda x: x.prod(axis), x), x.prod(axis))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(device, rng, layout):
    x = normal(rng, (3, 5, 7, 8))
    for axis in (1, (0, 3)):
        got = run(partial(gpurt.sum, axis=axis), x, layout=layout)
        assert_sums(got, partial(np.sum, axis=axis), x)


def test_views_with_offsets_and_repeats(execute, rng):
    x = normal(rng, (9, 37), "float16")
    assert_sums(execute(lambda x: x[1:-1].sum(1), x), lambda x: x[1:-1].sum(1), x)
    got = execute(lambda x: gpurt.broadcast_to(x, (3, 9, 37)).sum((0, 2)), x)
    assert_sums(got, lambda x: 3 * x.sum(1), x)


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "max", "min"])
@pytest.mark.parametrize("axis", [0, 1])
def test_nan_and_infinity_stay_in_their_own_line(device, rng, name, axis):
    x = rng.choice(np.float32([-1, 1]), (7, 37))
    x[0, 36], x[6, 0], x[2, 5], x[3, 7], x[3, 9], x[4, 9] = np.nan, np.nan, *[np.inf, -np.inf] * 2
    want = in_float64(partial(getattr(np, name), axis=axis), x)
    assert_rounded(run(lambda x: getattr(x, name)(axis), x), want, "float32", ulps=1)


@pytest.mark.parametrize(
    ("name", "value"), [("sum", 0), ("prod", 1), ("mean", np.nan), ("var", np.nan)]
)
def test_nothing_reduces_to_the_identity(execute, name, value):
    x, function = np.zeros((2, 0, 3), "float32"), getattr(gpurt, name)
    want = np.full((2, 3), value, "float32")
    np.testing.assert_array_equal(execute(lambda x: function(x, 1), x), want, strict=True)
    assert execute(lambda x: function(x, 2), x).shape == (2, 0)


def test_float16_accumulates_in_float32(execute):
    x = np.full((2, 70_004), 60_000, "float16")
    x[1] *= -1
    assert execute(lambda x: x.mean(1), x).tolist() == [60_000, -60_000]
    assert execute(lambda x: x.sum(1), x).tolist() == [np.inf, -np.inf]
    got = execute(lambda x: gpurt.sum(x, 1, dtype="float32"), x)
    assert_rounded(got, x.sum(1, dtype="float64"), "float32", ulps=32)
    assert execute(lambda x: gpurt.std(x[:, :1]), x) == 60_000


def test_a_long_sum_of_equal_terms_does_not_drift(device):
    size = 5_000_011
    want = np.asarray(size * np.float64(np.float32(0.1)))
    assert_rounded(gpurt.full(size, 0.1).sum().numpy(), want, "float32", ulps=32)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["var", "std"])
@pytest.mark.parametrize(("axis", "correction"), [(None, 0), (0, 1), (1, 0.5)])
def test_spread_about_a_large_mean(execute, rng, name, axis, correction, dtype):
    x = normal(rng, (7, 37), dtype) + 100
    want = in_float64(partial(getattr(np, name), axis=axis, ddof=correction), x)
    got = execute(partial(getattr(gpurt, name), axis=axis, correction=correction), x)
    assert_rounded(got, want, dtype, ulps=8)


@pytest.mark.parametrize("function", [np.sum, np.prod, np.mean, np.max, np.min])
def test_numpys_functions_reduce_a_tensor_on_its_device(device, function):
    host = np.float32([[1, 2, 3], [4, 5, 9]])
    result = function(gpurt.asarray(host), axis=1, keepdims=True)
    assert result.device is device
    assert result.tolist() == function(host, axis=1, keepdims=True).tolist()


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
@pytest.mark.parametrize("name", ["sum", "prod", "max", "min"])
def test_integers_are_exact_and_widen_as_in_numpy(device, rng, name, dtype):
    x = random_bits(rng, (5, 7, 37), dtype)
    if name == "prod":
        x |= True  # Even factors would soon leave only zeros.
    got = run(lambda x: getattr(x, name)((0, 2)), x)
    assert_identical(got, getattr(x, name)((0, 2)))


@pytest.mark.parametrize(("shape", "axis"), CASES[-3:], ids=str)
def test_long_integer_sums_carry(execute, rng, shape, axis):
    x = random_bits(rng, shape, "int32")
    assert_identical(execute(lambda x: x.sum(axis), x), x.sum(axis))


@pytest.mark.parametrize(
    ("source", "dtype"),
    [
        ("int64", "int8"),
        ("int8", "uint32"),
        ("int16", "float32"),
        ("float32", "int32"),
        ("int8", "bool"),
    ],
)
def test_a_sum_in_another_dtype_converts_each_element_first(device, rng, source, dtype):
    x = (40 * normal(rng, (7, 37))).astype(source)
    x[3] = 0
    assert_identical(run(lambda x: gpurt.sum(x, 1, dtype=dtype), x), x.sum(1, dtype))


@pytest.mark.parametrize("name", ["mean", "var"])
def test_statistics_of_integers_are_float32(device, rng, name):
    x = random_bits(rng, (7, 37), "uint8")
    got = run(lambda x: getattr(gpurt, name)(x, 1), x)
    assert_rounded(got, getattr(np, name)(x, 1), "float32", ulps=8)


@pytest.mark.parametrize("dtype", ["bool", "float16", "int64"])
@pytest.mark.parametrize("name", ["all", "any", "count_nonzero"])
def test_truth(execute, rng, name, dtype):
    x = np.zeros((4, 37), dtype)
    x[1:3], x[2, 36], x[3, 36] = {"bool": 1, "float16": np.nan, "int64": 1 << 40}[dtype], 0, 1
    for part in (x, x[:, :0]):
        got = execute(lambda x: getattr(gpurt, name)(x, 1), part)
        assert_identical(got, getattr(np, name)(part, 1))


@pytest.mark.parametrize("layout", ["dense", "transposed", "odd_slice"])
@pytest.mark.parametrize("axis", [(0, 2), (1, 3), (0, 1, 3), (0, 2, 4)], ids=str)
def test_spread_over_axes_that_lie_apart(device, rng, axis, layout):
    x = normal(rng, (3, 4, 5, 1, 7)).cumsum(1).cumsum(2)
    got = run(partial(gpurt.var, axis=axis), x, layout=layout)
    assert_rounded(got, in_float64(partial(np.var, axis=axis), x), "float32", ulps=8)
