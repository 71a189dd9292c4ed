"""What NumPy has beyond the standard: each call must give what it gives there."""

import warnings

import numpy as np
import pytest

import gpurt
from gpurt import ArgumentError, IndexingError, ShapeError, UnsupportedError
from tests.support import assert_identical

# Calls on `x`, of shape (4, 3, 5), whose results are exact.
EXACT = [
    "xp.array(x[0], ndmin=4)",
    "xp.array([[1, 2]], x.dtype)",
    "xp.copy(x.T)",
    "xp.ascontiguousarray(x[0, 0, 0])",
    "xp.identity(3, x.dtype)",
    "xp.atleast_1d(x[0, 0, 0])",
    "xp.atleast_2d(x[0, 0], x)[0]",
    "xp.atleast_3d(x[0, 0])",
    "xp.atleast_3d(x[0])",
    "xp.fliplr(x)",
    "xp.flipud(x)",
    *(f"xp.rot90(x, {k}, (2, 0))" for k in range(-1, 3)),
    "xp.dstack([x[0], x[1]])",
    "xp.column_stack([x[0, :, 0], x[1]])",
    "xp.append(x, x[0])",
    "xp.append(x, x[:, :1], axis=1)",
    "xp.stack(xp.where(x > 2))",
    "xp.stack(xp.unravel_index(xp.argmax(x > 2, 0) * 7, (2, 3, 4)))",
    "xp.stack(xp.divmod(x, 4))",
    "xp.isposinf(x)",
    "xp.isneginf(x)",
    "xp.amax(x, 1) - xp.amin(x, 1)",
    "xp.ptp(x, (0, 2), keepdims=True)",
    "xp.fmax(x, x[::-1])",
    "xp.fmin(2, x)",
    "xp.nanmax(x, 2)",
    "xp.nanmin(x, (0, 1), keepdims=True)",
    "xp.nansum(x, 2)",
    "xp.nanprod(x, 1)",
    "xp.cross(x, x[::-1, :, :1], axis=1)",
    "xp.quantile(x[2:], [0.1, 0.375], -1, method='lower')",
    "xp.quantile(x[2:], 0.6, (0, 2), method='higher', keepdims=True)",
    "xp.percentile(x[2:], [12.5, 37.5], 2, method='nearest')",
    "xp.bincount((x[2:] * x[2:]).astype(xp.int16).ravel(), minlength=3)",
    "xp.bincount(xp.zeros(0, xp.bool_), minlength=2)",
    "xp.sort(x, 0, 'stable')",
    "xp.argsort(x, kind='stable')",
    "xp.repeat(xp.tile(x, reps=2), repeats=2)",
    "xp.moveaxis(xp.take(x, indices=[1], axis=0), source=0, destination=1)",
    "xp.arange(start=1, stop=3)",
    "x.real + x.imag + x.conj()",
    "xp.max([x[0], x[1]], axis=0)",
    "x[2, 0, :2] + (x[3, 0, 0], x[3, 0, 1])",
]
ROUNDED = [
    "xp.nanmean(x, 2)",
    "xp.nanvar(x, (1, 2), ddof=1, keepdims=True)",
    "xp.nanstd(x, 1, ddof=2)",
    "xp.average(x, 0)",
    "xp.average(x[2:], weights=abs(x[2:]))",
    "xp.average(x, (2, 0), xp.arange(20, dtype=x.dtype).reshape(5, 4), keepdims=True)",
    "xp.quantile(x[2:], 0.3)",
    "xp.quantile(x[:, :2], [[0, 0.45], [0.8, 1]], 1, keepdims=True)",
    "xp.percentile(x[2:], 40, (0, 1), method='midpoint')",
    "xp.bincount(xp.arange(30) % 7, x[2:].ravel())",
    "xp.deg2rad(x)",
    "xp.radians(x) + xp.degrees(x) + xp.rad2deg(x)",
    "x.var(0, None, None, 1, True)",
]


def _both(call, dtype, rng, execute):
    host = rng.integers(-5, 6, (4, 3, 5)).astype(dtype)
    if host.dtype.kind == "f":
        host[0, 0], host[1, :2, 1], host[:2, 2, 0] = np.nan, np.nan, (np.inf, -np.inf)
    with warnings.catch_warnings(action="ignore"):
        want = np.asarray(eval(call, {"xp": np, "x": host}))

    def function(x):
        return eval(call, {"xp": gpurt, "x": x})

    waits = "bincount" in call or "where" in call
    got = function(gpurt.asarray(host)).numpy() if waits else execute(function, host)
    return got, want.astype("float32") if want.dtype == "float64" else want


@pytest.mark.parametrize("dtype", ["float32", "int16"])
@pytest.mark.parametrize("call", EXACT)
def test_exact_results(execute, rng, call, dtype):
    np.testing.assert_array_equal(*_both(call, dtype, rng, execute), strict=True)


@pytest.mark.parametrize("dtype", ["float32", "int16"])
@pytest.mark.parametrize("call", ROUNDED)
def test_rounded_results(execute, rng, call, dtype):
    np.testing.assert_allclose(*_both(call, dtype, rng, execute), 1e-6, 1e-6, strict=True)


@pytest.mark.parametrize("name", ["nanmean", "nanstd", "average", "median"])
def test_float16_statistics_do_not_overflow_on_the_way(device, name):
    host = np.array([6e4, 6e4, 5e4, 4e4], "float16")
    want = getattr(np, name)(host.astype(float)).astype("float16")
    assert_identical(getattr(gpurt, name)(gpurt.asarray(host)).numpy(), want)


@pytest.mark.parametrize(("q", "dtype"), [(0.5, "float16"), ([0.5], "float32")])
def test_q_is_promoted_with_float16(device, q, dtype):
    assert gpurt.quantile(gpurt.ones(3, "float16"), q).dtype == dtype


def test_quantiles_where_a_gap_is_not_finite(device):
    x = gpurt.asarray([[1, np.inf], [-np.inf, 1], [np.inf, np.inf], [-(2.0**127), 2.0**127]])
    assert gpurt.quantile(x, [0, 0.25], 1).tolist() == [
        [1, -np.inf, np.inf, -(2.0**127)],
        [np.inf, -np.inf, np.inf, -(2.0**126)],
    ]
    assert gpurt.isnan(gpurt.quantile(x[:, :0], 0.5, 1)).tolist() == [True] * 4


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, x: xp.isin(x, 456),
        lambda xp, x: xp.searchsorted(x, 300),
        lambda xp, x: xp.searchsorted(x, -1),
        lambda xp, x: xp.isclose(x, -56),
        lambda xp, x: xp.hstack([x, 300]),
        lambda xp, x: xp.append(x, -1),
        lambda xp, x: xp.dot(x, 2),
        lambda xp, x: xp.outer(2, x),
    ],
)
def test_a_python_integer_adapts_only_in_elementwise_functions(device, call):
    host = np.array([1, 3, 200], "uint8")
    assert_identical(call(gpurt, gpurt.asarray(host)).numpy(), call(np, host))


def test_what_is_a_copy(device):
    x = gpurt.zeros((2, 3))
    for copy in gpurt.array(x), gpurt.copy(x), gpurt.ascontiguousarray(x.T), gpurt.append(x, []):
        copy[...] = 1
    assert not x.any()
    assert gpurt.ascontiguousarray(x) is gpurt.array(x, copy=False) is gpurt.atleast_2d(x) is x


def test_a_list_of_tensors_is_assigned_on_the_device(execute):
    def swapped(x):
        x[:] = [x[1], x[0]]
        return x

    assert execute(swapped, np.arange(2)).tolist() == [1, 0]


def test_round(device):
    x = gpurt.asarray([0.5, 1.5, 2.375])
    assert (round(x).tolist(), round(x, 1).tolist()) == ([0, 2, 2], [0.5, 1.5, np.float32(2.4)])
    assert round(x[1]) == 2
    assert type(round(x[1])) is int


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: gpurt.where(x, 1), ArgumentError, "both x1 and x2"),
        (lambda x: gpurt.sort(x, -1, True), ArgumentError, "sort: kind must be"),
        (lambda x: gpurt.quantile(x, 50), ArgumentError, "from 0 to 1, but got 50"),
        (lambda x: gpurt.percentile(x, np.nan), ArgumentError, "from 0 to 100"),
        (lambda x: gpurt.quantile(x, 0, method="hazen"), ArgumentError, "method must be"),
        (lambda x: gpurt.average(x, weights=x[0]), ShapeError, "average: weights must"),
        (lambda x: gpurt.bincount(x), ShapeError, "bincount: takes a vector"),
        (lambda x: gpurt.bincount(x[0] / 2), ArgumentError, "counts integers"),
        (lambda x: gpurt.bincount(x[0] - 1), ArgumentError, "negative, but got -1"),
        (lambda x: gpurt.bincount(x[0], [1.0]), ShapeError, "do not match"),
        (lambda x: gpurt.compile(gpurt.bincount)(x[0]), ArgumentError, "depends on the data"),
        (lambda x: gpurt.cross(x, x, axis=0), ShapeError, "must have size 3"),
        (lambda x: gpurt.rot90(x, axes=(0,)), ShapeError, "plane of two axes"),
        (lambda x: gpurt.fliplr(x[0]), IndexingError, "fliplr: axis 1"),
        (lambda x: gpurt.unravel_index(x, (5, 1)), IndexingError, "index 5 is out of range"),
        (lambda x: gpurt.unravel_index(x - 1, 9), IndexingError, "index -1 is out of range"),
    ],
)
def test_refusals(vulkan_device, call, error, message):
    with pytest.raises(error, match=message):
        call(gpurt.arange(6).reshape(2, 3))


def test_a_view_of_an_image_points_to_to_tensor(device):
    image = gpurt.Image.from_tensor(gpurt.ones((1, 1, 2, 2)))
    with pytest.raises(UnsupportedError, match=r"flip: .*to_tensor\(\)"):
        gpurt.flip(image)
