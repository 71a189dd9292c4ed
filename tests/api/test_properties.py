"""Random chains of views behave on a device as they do in NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurt
from tests.strategies import SHAPES, reshapes, view_steps, viewed
from tests.support import assert_identical, random_bits, seeded


def numbered(shape):
    """Distinct whole numbers, which float32 sums exactly in any order."""
    return np.arange(1, 1 + np.prod(shape, dtype=int), dtype="float32").reshape(shape)


def draw_view(data, host):
    steps = data.draw(view_steps(host.shape))
    return viewed(gpurt, gpurt.asarray(host), steps), viewed(np, host, steps)


@seeded(60)
@given(SHAPES, st.data())
def test_views_and_reshapes(device, shape, data):
    x, host = draw_view(data, numbered(shape))
    new = data.draw(reshapes(host.size))
    assert_identical(x.numpy(), host)
    if host.size:
        assert all(
            n == 1 or a == b for n, a, b in zip(x.shape, x.strides, host.strides, strict=True)
        )
    assert_identical(x.reshape(new).numpy(), host.reshape(new))


@pytest.mark.parametrize("dtype", ["uint8", "float16"])
@seeded(40)
@given(shape=SHAPES, data=st.data())
def test_assignment_changes_the_view_alone(device, rng, dtype, shape, data):
    host = random_bits(rng, shape, dtype)
    steps = data.draw(view_steps(shape, kinds=("index", "permute")))
    x, values = gpurt.asarray(host), random_bits(rng, viewed(np, host, steps).shape, dtype)
    viewed(gpurt, x, steps)[...] = values
    viewed(np, host, steps)[...] = values
    assert_identical(x.numpy(), host)


@seeded(40)
@given(SHAPES, st.data())
def test_broadcasting(device, shape, data):
    x, host = draw_view(data, numbered(shape))
    kept = host.shape[data.draw(st.integers(0, host.ndim)) :]
    other = numbered([data.draw(st.sampled_from([1, 3 if n == 1 else n])) for n in kept])
    assert_identical((x - gpurt.asarray(other)).numpy(), host - other)


@seeded(60)
@given(SHAPES, st.booleans(), st.data())
def test_reductions(device, shape, keepdims, data):
    x, host = draw_view(data, numbered(shape) % 61)
    axes = [axis - data.draw(st.sampled_from([0, host.ndim])) for axis in range(host.ndim)]
    axes = tuple(data.draw(st.permutations(axes))[data.draw(st.integers(0, host.ndim)) :])
    assert_identical(x.sum(axes, keepdims=keepdims).numpy(), host.sum(axes, keepdims=keepdims))
