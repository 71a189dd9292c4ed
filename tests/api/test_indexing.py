"""Indexing and assignment by arrays and masks give NumPy's results."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import gpurt
from gpurt import ArgumentError, IndexingError, nn
from tests.strategies import SHAPES, advanced_key, view_steps, viewed
from tests.support import INTEGERS, assert_identical, normal, random_bits, seeded

WIDTHS = ("bool", "float16", "float32", "int64")
ROWS, COLUMNS = np.array([[2], [-1], [0]]), np.array([1, -5, 1, 3])
MASK = np.arange(20).reshape(4, 5) % 3 == 0
# For shape (3, 4, 5).
KEYS = {
    "list": np.s_[[2, 0, -1, 2]],
    "nested_list": np.s_[:, [[1, 0], [3, 3]]],
    "empty_list": np.s_[:, []],
    "range": np.s_[..., range(1, 4)],
    "together": np.s_[:, ROWS, COLUMNS],
    "apart": np.s_[ROWS, ::-2, COLUMNS],
    "apart_from_an_integer": np.s_[1, :, COLUMNS],
    "apart_by_none": np.s_[:, ROWS, None, COLUMNS],
    "apart_by_an_empty_ellipsis": np.s_[:, ROWS, ..., COLUMNS],
    "no_axes": np.s_[np.array(-2), 1:],
    "leading_mask": np.s_[[True, False, True]],
    "middle_mask": np.s_[:, MASK[:, 0], 1:],
    "trailing_mask": np.s_[::-1, MASK],
    "mask_and_array": np.s_[ROWS, MASK],
    "true": np.s_[:, True],
    "false": np.s_[False, 1],
}


def on_device(key):
    items = key if isinstance(key, tuple) else (key,)
    arrays = (list, range, np.ndarray, bool)
    return tuple(
        gpurt.asarray(x, None if np.size(x) else "int32") if isinstance(x, arrays) else x
        for x in items
    )


def assigned(x, key, values):
    x[key] = values
    return x


@pytest.mark.parametrize("name", KEYS)
def test_keys(device, rng, name):
    key, host = KEYS[name], normal(rng, (3, 4, 5))
    values = normal(rng, host[key].shape)
    for given_key in (key, on_device(key)):
        assert_identical(gpurt.asarray(host)[given_key].numpy(), host[key])
        for value in (values, 7):
            got = assigned(gpurt.asarray(host), given_key, value)
            assert_identical(got.numpy(), assigned(host.copy(), key, value))


@pytest.mark.parametrize("name", KEYS)
def test_keys_on_the_host_compile(execute, rng, name):
    key, host = KEYS[name], normal(rng, (3, 4, 5))
    want = assigned(host.copy(), key, -host[key])
    assert_identical(execute(lambda x: assigned(x, key, -x[key]), host), want)


@seeded(100)
@given(npst.array_shapes(min_dims=2, max_dims=4, min_side=2, max_side=5) | SHAPES, st.data())
def test_any_key_on_any_view(vulkan_device, shape, data):
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    host, steps = (
        random_bits(rng, shape, "uint8"),
        data.draw(view_steps(shape, ("index", "permute"))),
    )
    x = gpurt.asarray(host)
    view, host_view = viewed(gpurt, x, steps), viewed(np, host, steps)
    key = advanced_key(rng, view.shape)
    mixed = tuple(
        gpurt.asarray(k) if isinstance(k, np.ndarray) and rng.random() < 0.5 else k for k in key
    )
    try:
        want = host_view[key]
    except IndexError:
        with pytest.raises(IndexingError):
            view[mixed]
        return
    assert_identical(view[mixed].numpy(), want)
    kept = want.shape[rng.choice([0, rng.integers(want.ndim + 1)]) :]
    values = random_bits(rng, [rng.choice([n, n, n, 1]) for n in kept], "uint8")
    view[mixed], host_view[key] = values, values
    assert_identical(x.numpy(), host)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_indices_of_every_dtype(execute, rng, dtype):
    host, limits = normal(rng, 300), np.iinfo(dtype)
    indices = rng.integers(max(limits.min, -300), min(limits.max, 299), 1031, dtype, endpoint=True)
    got = execute(lambda x, indices: x[indices[::-1]], host, indices)
    assert_identical(got, host[indices[::-1]])


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("shape", [(101,), (101, 8)], ids=str)
def test_the_last_duplicate_wins(execute, rng, shape, dtype):
    host, indices = random_bits(rng, shape, dtype), rng.integers(-90, 90, 5003)
    values = random_bits(rng, (5003, *shape[1:]), dtype)
    want = assigned(host.copy(), indices, values)
    assert_identical(execute(assigned, host, indices, values), want)
    assert_identical(execute(lambda x, indices: x[indices], host, indices), host[indices])


@pytest.mark.parametrize("start", [0, 1, 4])
def test_rows_move_as_quads_only_where_they_are_aligned(device, rng, dispatches, start):
    host, indices = normal(rng, (9, 16)), [7, 0, 7]
    got = gpurt.asarray(host)[indices, start : start + 8]
    assert_identical(got.numpy(), host[indices, start : start + 8])
    (gather,) = dispatches
    ids = {constant.name: constant.id for constant in gather.shader.reflection.spec_constants}
    assert (dict(gather.constants)[ids["X0_ACCESS"]] == 0) == (start % 4 == 0)


def test_more_axes_than_the_kernel_has(device, rng):
    host, key = random_bits(rng, (2, 3, 2, 3, 2, 2, 3), "int16"), np.s_[:, :, :, [1, 0, 1]]
    x, values = gpurt.asarray(host), random_bits(rng, host.T[key].shape, "int16")
    assert_identical(x.T[key].numpy(), host.T[key])
    x.T[key], host.T[key] = values, values
    assert_identical(x.numpy(), host)


@pytest.mark.parametrize("dtype", WIDTHS)
def test_filling_under_a_mask_compiles_and_keeps_every_bit(execute, rng, dtype):
    host, row = random_bits(rng, (3, 4, 5), dtype), random_bits(rng, (3, 1, 5), dtype)

    def fill(x, everywhere, rows, row):
        x[everywhere] = 1
        x[:, rows] = row
        return x

    arguments = rng.random(host.shape) < 0.3, MASK[:, 0], row
    assert_identical(execute(fill, host, *arguments), fill(host.copy(), *arguments))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[x > 0],
        lambda x: assigned(x, x > 0, x),
        lambda x: gpurt.repeat(x, x),
        nn.one_hot,
    ],
)
def test_shapes_that_depend_on_data_do_not_compile(device, function):
    with pytest.raises(ArgumentError, match="depends on the data"):
        gpurt.compile(function)(gpurt.arange(1, 4))


@pytest.mark.parametrize(
    ("dtype", "wrong"),
    [
        ("int8", -6),
        ("int32", 5),
        ("int32", -(2**31)),
        ("uint32", 2**32 - 1),
        ("int64", 2**32 + 1),
        ("int64", -(2**63)),
        ("uint64", 2**64 - 1),
    ],
)
@pytest.mark.parametrize("mode", ["host", "eager", "compiled"])
def test_the_first_index_out_of_range_is_named_and_nothing_is_written(device, mode, dtype, wrong):
    indices = np.ones(2003, dtype)
    indices[[1502, 1503, 2002]] = wrong, 99, 98
    indices = indices if mode == "host" else gpurt.asarray(indices)
    x = gpurt.zeros((2, 5))
    for function in (
        lambda x, indices: x[:, indices],
        lambda x, indices: assigned(x, np.s_[:, indices], 1),
        lambda x, indices: assigned(x, np.s_[[0], indices], gpurt.arange(2003)),
    ):
        with pytest.raises(IndexingError, match=f"index {wrong} is out of range for axis 1, .* 5"):
            (gpurt.compile(function) if mode == "compiled" else function)(x, indices)
    assert not x.numpy().any()


def test_constant_indices_are_checked_once_at_capture(device, spy):
    indices = gpurt.constant([2, 0])
    fast, x = gpurt.compile(lambda x: x[indices]), gpurt.arange(3)
    fast(x)
    calls = spy(device)
    result = fast(x)
    assert not calls["download"]
    assert result.tolist() == [2, 0]
    assert calls["download"]


def test_an_array_gives_a_copy_and_in_place_operators_apply_once(device):
    x = gpurt.arange(4)
    x[np.array(1)][...] = 9
    x[[0, 0, 2]] += 10
    x[x < 5] *= -1
    assert x.tolist() == [10, -1, 12, -3]
