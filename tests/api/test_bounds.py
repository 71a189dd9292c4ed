"""Wherever data decides an address, no value takes a kernel outside its buffers."""

import numpy as np
import pytest

import gpurt
from gpurt import IndexingError, nn, quant
from tests.support import assert_identical, random_bits, run

pytestmark = pytest.mark.guards

SIZE = 5
# Some would pass for a good index if they were cut to 32 bits, or wrapped once they were scaled.
WILD = {
    "int64": [SIZE, -SIZE - 1, 2**30, 2**31, 2**32 - 1, 2**32 + 1, -(2**32), 2**63 - 1, -(2**63)],
    "uint64": [2**63, 2**64 - 1],
    "int32": [2**31 - 1, -(2**31)],
    "uint32": [2**31, 2**32 - 1],
    "int8": [127, -128],
    "uint8": [255],
}


def assign(x, key, value):
    x[key] = value


# Each takes a square matrix and three indices.
INDEXED = {
    "x[i]": lambda x, i: x[i],
    "x[::-1, i]": lambda x, i: x[::-1, i],
    "x[i, i]": lambda x, i: x[i, i],
    "x[i] = 1": lambda x, i: assign(x, i, 1),
    "x[i] = rows": lambda x, i: assign(x, i, x[:3]),
    "take": lambda x, i: gpurt.take(x, i, 1),
    "take_along_axis": lambda x, i: gpurt.take_along_axis(x, i[None], 1),
    "gather": lambda x, i: gpurt.gather(x, 0, i[None]),
    "put_along_axis": lambda x, i: gpurt.put_along_axis(x, i[None], 7, 1),
    "scatter": lambda x, i: gpurt.scatter(x, 0, i[None], x),
    "index_put": lambda x, i: gpurt.index_put(x, (i,), x[:3], reduce="add"),
    "searchsorted": lambda x, i: gpurt.searchsorted(x[0, :3], x, sorter=i),
    "unravel_index": lambda x, i: gpurt.unravel_index(i, SIZE),
    "embedding": lambda x, i: nn.embedding(i, x),
    "one_hot": lambda x, i: nn.one_hot(i, SIZE),
}


@pytest.mark.parametrize("dtype", WILD)
@pytest.mark.parametrize("how", ["eager", "compiled"])
@pytest.mark.parametrize("name", INDEXED)
def test_a_wild_index_is_refused_and_writes_nothing(device, name, how, dtype):
    """A compiled function runs to its end before the check."""
    function = gpurt.compile(INDEXED[name]) if how == "compiled" else INDEXED[name]
    host = np.arange(SIZE**2, dtype="float32").reshape(SIZE, SIZE)
    x = gpurt.asarray(host)
    for wild in WILD[dtype]:
        with pytest.raises(IndexingError, match=f"index {wild} is out of range"):
            function(x, gpurt.asarray([0, wild, 1], dtype))
    assert_identical(x.numpy(), host)


@pytest.mark.parametrize("name", INDEXED)
def test_a_wild_index_on_the_host_is_refused(device, name):
    for dtype, values in WILD.items():
        for wild in values:
            with pytest.raises(IndexingError, match=f"index {wild} is out of range"):
                INDEXED[name](gpurt.ones((SIZE, SIZE)), np.array([0, wild, 1], dtype))


@pytest.mark.parametrize("dtype", WILD)
def test_take_wraps_and_clips_any_index(execute, dtype):
    x, wild = np.arange(SIZE, dtype="int8"), np.array(WILD[dtype], dtype)
    wrapped = execute(lambda x, i: x.take(i, mode="wrap"), x, wild)
    clipped = execute(lambda x, i: x.take(i, mode="clip"), x, wild)
    assert wrapped.tolist() == [i % SIZE for i in WILD[dtype]]
    assert clipped.tolist() == [min(max(i, 0), SIZE - 1) for i in WILD[dtype]]


@pytest.mark.parametrize(
    "call",
    [gpurt.bincount, nn.one_hot, lambda counts: gpurt.repeat(gpurt.ones(2), counts)],
    ids=["bincount", "one_hot", "repeat"],
)
def test_wild_counts_are_refused(device, call):
    for wild in (-1, 2**31, 2**32 + 1, 2**63 - 1, -(2**63)):
        with pytest.raises(gpurt.Error):
            call(gpurt.asarray([1, wild]))


def test_a_mask_may_hold_any_bytes(device):
    host = np.uint8([0, 255, 2, 0, 1, 128, 0])
    mask, x = gpurt.asarray(host).view("bool"), gpurt.arange(host.size)
    assert x[mask].tolist() == gpurt.flatnonzero(mask).tolist() == np.flatnonzero(host).tolist()
    x[mask] = gpurt.arange(4)
    assert x.tolist() == [0, 0, 1, 3, 2, 3, 6]


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_grid_sample_takes_any_coordinates(device, mode, padding):
    wild = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, 2**31, -(2**31), 2**32, 12345678, 0])
    x, grid = np.ones((1, 3, 5, 7), "float32"), np.stack(np.meshgrid(wild, wild), -1)[None]
    y = run(lambda *xs: nn.grid_sample(*xs, mode, padding), x, grid, layout=["odd_slice", "dense"])
    want = (np.arange(100) == 99).reshape(10, 10) if padding == "zeros" else 1
    np.testing.assert_allclose(y, np.broadcast_to(want, y.shape), atol=1e-5)


def test_orderings_take_any_bits(device, rng):
    """Positions come from comparisons, which NaNs and an unsorted list make inconsistent."""
    host = random_bits(rng, 5003, "float32")
    host[::3] = np.nan
    x = gpurt.asarray(host)
    assert_identical(gpurt.argsort(x).numpy(), np.argsort(host, kind="stable"))
    assert int(x.argmax()) == 0
    assert set(gpurt.searchsorted(x, x).tolist()) <= set(range(host.size + 1))
    assert gpurt.isin(x, x).tolist() == (host == host).tolist()


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("function", [quant.logistic, quant.tanh, quant.softmax])
def test_tables_hold_every_stored_value(device, function, dtype):
    limits = np.iinfo(dtype)
    every = gpurt.arange(limits.min, limits.max + 1, dtype=dtype)
    pairs = gpurt.stack([every, every[::-1]], 1)
    for scale in (1e-30, 2**-12, 5):
        y = function(pairs, scale=scale).numpy()[:, 0].astype(int)
        assert np.diff(y).min() >= -1  # It rises, but for rounding.
