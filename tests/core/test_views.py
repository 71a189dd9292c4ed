"""Specs address the same elements as NumPy's views. No device is needed."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from gpurt import ShapeError
from gpurt._core.dtypes import float32
from gpurt._core.indexing import select
from gpurt._core.shapes import broadcast_shapes
from gpurt._core.spec import dense, merge_axes
from tests.strategies import SHAPES, reshapes, view_steps
from tests.support import seeded


def addresses(spec):
    steps = zip(np.indices(spec.shape), spec.strides, strict=True)
    return np.asarray(sum((index * stride for index, stride in steps), spec.offset))


@st.composite
def views(draw):
    """A spec, and NumPy's view of an array that holds each element's address."""
    spec = dense(draw(SHAPES), float32)
    host = np.arange(spec.size).reshape(spec.shape)
    for kind, argument in draw(view_steps(spec.shape)):
        if kind == "index":
            spec, host = select(spec, argument).view, host[argument]
        elif kind == "permute":
            spec, host = spec.permute(argument), host.transpose(argument)
        else:
            spec, host = spec.broadcast(argument), np.broadcast_to(host, argument)
    return spec, np.asarray(host)


@seeded(300)
@given(views())
def test_a_view_and_its_properties(view):
    spec, host = view
    np.testing.assert_array_equal(addresses(spec), host, strict=True)
    np.testing.assert_array_equal(addresses(merge_axes([spec])[0]).ravel(), host.ravel())
    assert spec.is_contiguous == (np.diff(host.ravel()) == 1).all()
    assert spec.repeats_elements == (np.unique(host).size < host.size)
    if spec.is_compact:
        assert (np.diff(np.sort(host, axis=None)) == 1).all()
    if spec.ndim and spec.size and spec.has_vectors(2):
        first, second = host.reshape(-1, 2).T
        assert not (first % 2).any()
        assert (second == first + 1).all()


@seeded(300)
@given(views(), st.data())
def test_reshape_gives_a_view_whenever_numpy_does(view, data):
    spec, host = view
    shape = data.draw(reshapes(spec.size))
    reshaped, want = spec.reshape(shape), host.reshape(shape)
    assert (reshaped is not None) == (np.shares_memory(host, want) or not host.size)
    if reshaped is not None:
        np.testing.assert_array_equal(addresses(reshaped), want, strict=True)


@seeded(300)
@given(st.lists(npst.array_shapes(min_dims=0, min_side=0, max_side=2), min_size=1, max_size=3))
def test_shapes_broadcast_as_in_numpy(shapes):
    try:
        want = np.broadcast_shapes(*shapes)
    except ValueError:
        with pytest.raises(ShapeError, match="do not broadcast"):
            broadcast_shapes("add", *shapes)
    else:
        assert broadcast_shapes("add", *shapes) == want
