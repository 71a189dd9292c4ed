from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurt
from tests.ops import ordering
from tests.ops.ordering import LINES, crowded
from tests.support import LAYOUTS, STORED, assert_identical, normal, random_bits, run, seeded


def assert_topk(x, k, **options):
    got, want = gpurt.topk(gpurt.asarray(x), k, **options), ordering.topk(x, k, **options)
    assert_identical(got.indices.numpy(), want[1])
    assert_identical(got.values.numpy(), want[0])


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("dtype", STORED)
def test_every_dtype_sorts_stably_and_keeps_its_bits(device, rng, dtype):
    x = crowded(rng, (3, 2501), dtype)
    assert_topk(x, 2501, largest=True)
    assert_identical(run(gpurt.sort, x), ordering.topk(x, 2501, largest=False)[0])


def test_every_float16_is_ordered(device, rng):
    x = rng.permutation(1 << 16).astype("uint16").view("float16")
    assert_identical(run(gpurt.argsort, x), ordering.stable_order(x))


@pytest.mark.parametrize(("shape", "axis"), LINES, ids=str)
def test_lines_of_every_kind(vulkan_device, rng, shape, axis):
    assert_topk(random_bits(rng, shape, "float32"), shape[axis], axis=axis)


@pytest.mark.usefixtures("limits")
@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("k", [1, 50, 256, 513, 2049, 5000])
def test_topk_of_long_rows(rng, dtype, k):
    assert_topk(rng.integers(-9000, 9000, (2, 30_011)).astype(dtype), k)


@seeded(60)
@given(
    rows=st.integers(1, 5),
    size=st.integers(0, 70)
    | st.integers(1, 5).flatmap(lambda n: st.integers(2048 * n - 2, 2048 * n + 2)),
    data=st.data(),
)
def test_any_k(vulkan_device, rng, rows, size, data):
    assert_topk(crowded(rng, (rows, size), "float32"), data.draw(st.integers(0, size)))


@pytest.mark.parametrize("step", [1, 0, -1], ids=["ascending", "constant", "descending"])
def test_input_that_is_already_in_order(vulkan_device, step):
    assert_topk(step * np.arange(40_001, dtype="float32"), 40_001)


def test_a_small_k_takes_few_passes(vulkan_device, dispatches, rng):
    assert_topk(normal(rng, 150_000), 50)
    assert [dispatch.shader.name.split("_")[0] for dispatch in dispatches] == ["ordering/sort"] * 3


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_views(vulkan_device, rng, layout, axis):
    x = rng.integers(9, size=(5, 12, 8)).astype("float32")
    got = run(partial(gpurt.argsort, axis=axis), x, layout=layout)
    assert_identical(got, ordering.stable_order(x, axis))


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 3), (1,), (2, 9001)], ids=str)
def test_sorts_replay(execute, rng, shape):
    x = normal(rng, shape)
    assert_identical(execute(gpurt.sort, x), np.sort(x))
    assert_identical(execute(gpurt.argsort, x), ordering.stable_order(x))


def test_a_0d_tensor_stays_0d(vulkan_device):
    x = np.array(3, "float32")
    assert_identical(run(gpurt.sort, x), x)
    assert_identical(run(gpurt.argsort, x), 0)


def test_a_compiled_topk_gives_its_named_tuple(device, rng):
    compiled, hosts = gpurt.compile(partial(gpurt.topk, k=5)), normal(rng, (2, 3, 9001))
    results = [compiled(gpurt.asarray(x)) for x in hosts]
    for got, x in zip(results, hosts, strict=True):
        values, indices = ordering.topk(x, 5)
        assert_identical(got.values.numpy(), values)
        assert_identical(got.indices.numpy(), indices)


@pytest.mark.parametrize("dtype", ["float32", "int16"])
@pytest.mark.parametrize("axis", [None, 0, -1, (2, 0)], ids=str)
@pytest.mark.parametrize("keepdims", [False, True])
def test_median(vulkan_device, rng, dtype, axis, keepdims):
    x = rng.integers(-99, 99, (5, 3, 8)).astype(dtype)
    options = {"axis": axis, "keepdims": keepdims}
    if dtype == "float32" and axis is not None:
        x[1, 1, 1] = np.nan
    want = np.asarray(np.median(x, **options), "float32")
    np.testing.assert_array_equal(run(partial(gpurt.median, **options), x), want, strict=True)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (partial(gpurt.topk, k=4), gpurt.ShapeError, "topk: k must be from 0 to 3.* got 4"),
        (partial(gpurt.topk, k=-1), gpurt.ShapeError, "got -1"),
        (partial(gpurt.topk, k=1.0), gpurt.ArgumentError, "k must be an integer"),
        (partial(gpurt.sort, axis=2), gpurt.IndexingError, "sort: axis 2 is out of range"),
    ],
)
def test_errors(vulkan_device, call, error, message):
    with pytest.raises(error, match=message):
        call(gpurt.ones((2, 3)))
