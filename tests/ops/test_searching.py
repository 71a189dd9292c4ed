from functools import partial

import numpy as np
import pytest

import gpurt
from tests.ops.ordering import LINES, crowded
from tests.support import LAYOUTS, STORED, assert_identical, normal, run

extremes = pytest.mark.parametrize("name", ["argmax", "argmin"])


@pytest.mark.usefixtures("limits")
@pytest.mark.parametrize(("shape", "axis"), LINES, ids=str)
def test_the_first_of_a_few_equal_maxima_wins(rng, shape, axis):
    x = rng.integers(shape[axis] // 3 + 2, size=shape).astype("float32")
    assert_identical(run(partial(gpurt.argmax, axis=axis), x), np.argmax(x, axis))


@extremes
@pytest.mark.parametrize("dtype", STORED)
def test_extremes_of_every_dtype(execute, rng, name, dtype):
    x = crowded(rng, (101, 7), dtype)
    assert_identical(execute(partial(getattr(gpurt, name), axis=1), x), getattr(np, name)(x, 1))


@extremes
def test_special_values_in_long_rows(device, name):
    x = np.zeros((5, 70_001), "float32")
    x[0], x[1], x[2, ::2], x[2, 0] = -np.inf, np.inf, -0.0, -0.0
    x[3, [5, 6, 40_000, 60_000]] = np.inf, -np.inf, -np.nan, np.nan
    x[4, -2:] = -1e-45, 1e-45
    assert_identical(run(partial(getattr(gpurt, name), axis=1), x), getattr(np, name)(x, 1))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_extremes_of_views(vulkan_device, rng, layout, axis):
    x = rng.integers(9, size=(5, 12, 8)).astype("float32")
    got = run(partial(gpurt.argmax, axis=axis, keepdims=True), x, layout=layout)
    assert_identical(got, np.argmax(x, axis, keepdims=True))


@pytest.mark.parametrize(("shape", "axis"), [((), None), ((), -1), ((0, 3), 1), ((1, 1), None)])
@pytest.mark.parametrize("keepdims", [False, True])
def test_extremes_of_empty_and_single(execute, shape, axis, keepdims):
    x, options = np.ones(shape, "float32"), {"axis": axis, "keepdims": keepdims}
    assert_identical(execute(partial(gpurt.argmax, **options), x), np.argmax(x, **options))


@pytest.mark.parametrize("dtype", STORED)
def test_nonzero_of_every_dtype(device, rng, dtype):
    x = crowded(rng, (5, 37, 3), dtype)
    for got, want in zip(gpurt.nonzero(gpurt.asarray(x).mT), np.nonzero(x.mT), strict=True):
        assert_identical(got.numpy(), want)


@pytest.mark.parametrize("name", ["argwhere", "flatnonzero"])
@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (7,), (301, 1001)], ids=str)
@pytest.mark.parametrize("share", [0, 0.1, 1])
def test_masks_from_empty_to_full(device, rng, name, shape, share):
    mask = np.asarray(rng.random(shape) < share)
    assert_identical(run(getattr(gpurt, name), mask), getattr(np, name)(mask))


@pytest.mark.parametrize("dtype", STORED)
@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_of_every_dtype(execute, rng, dtype, side):
    ordered, x = np.split(crowded(rng, 100, dtype), [37])
    ordered.sort()
    got = execute(partial(gpurt.searchsorted, side=side), ordered, x)
    assert_identical(got, np.searchsorted(ordered, x, side))


@pytest.mark.parametrize("size", [0, 1, 2, 64, 100_003])
@pytest.mark.parametrize("layout", ["transposed", "reversed", "odd_slice"])
def test_searchsorted_in_views(vulkan_device, rng, size, layout):
    ordered, x = np.sort(normal(rng, size)), 3 * normal(rng, (7, 11))
    got = run(gpurt.searchsorted, ordered, x, layout=layout)
    assert_identical(got, np.searchsorted(ordered, x))


def test_searchsorted_with_a_sorter(execute, rng):
    unordered, x = normal(rng, 37), normal(rng, 11, "float16")
    got = execute(lambda a, x: gpurt.searchsorted(a, x, sorter=gpurt.argsort(a)), unordered, x)
    assert_identical(got, np.searchsorted(np.sort(unordered), x))


@pytest.mark.parametrize("value", [3, 2.5, [0, 9], np.zeros(0, "int8")], ids=repr)
def test_searchsorted_of_host_values(vulkan_device, value):
    ordered = np.arange(5, dtype="int32")
    assert_identical(
        run(lambda a: gpurt.searchsorted(a, value), ordered), ordered.searchsorted(value)
    )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: gpurt.argmax(x[:0]), gpurt.ShapeError, r"argmax: .*\(0, 3\) is empty"),
        (lambda x: gpurt.argmin(x[:0], 0), gpurt.ShapeError, r"axis 0 of .*\(0, 3\) is empty"),
        (lambda x: gpurt.argmin(x, 2), gpurt.IndexingError, "argmin: axis 2 is out of range"),
        (lambda x: gpurt.nonzero(x[0, 0]), gpurt.ShapeError, "0-D"),
        (gpurt.compile(gpurt.nonzero), gpurt.ArgumentError, "nonzero: .* depends on the data"),
        (lambda x: gpurt.searchsorted(x, 1), gpurt.ShapeError, "must have one axis"),
        (lambda x: gpurt.searchsorted(x[0], 1, "up"), gpurt.ArgumentError, "side must be"),
        (lambda x: gpurt.searchsorted(x[0], 1, sorter=[0]), gpurt.ShapeError, "shape of x1"),
        (lambda x: gpurt.searchsorted(x[0], 1, sorter=x[0]), gpurt.IndexingError, "integers"),
        (lambda x: gpurt.searchsorted(x[0], 1, sorter=[0, 1, 3]), gpurt.IndexingError, "index 3"),
    ],
)
def test_errors(vulkan_device, call, error, message):
    with pytest.raises(error, match=message):
        call(gpurt.ones((2, 3)))


def test_more_elements_than_a_shader_can_count_are_refused(device):
    with pytest.raises(gpurt.UnsupportedError, match=r"argmax: takes fewer than 2\*\*32"):
        gpurt.argmax(gpurt.broadcast_to(gpurt.ones(1), (1 << 32,)))
