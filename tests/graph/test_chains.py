"""Elementwise ops under `compile`: what shares a dispatch, and that it gives eager's very bits."""

from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurt
from gpurt import nn
from gpurt._core.dtypes import float32
from gpurt._core.origin import originating
from gpurt._core.spec import Spec, dense
from gpurt._graph import chains
from gpurt._ops.views import seen_through
from tests.graph.support import replayed
from tests.support import assert_identical, lesser_device, require_bindings, seeded

SHAPE = 6, 7


def tensors(rng, count, dtype="float32", shape=SHAPE):
    return [gpurt.asarray(rng.normal(size=shape), dtype) for _ in range(count)]


def diamond(x, y):
    a = x * y
    return [(a + 1) * (a - y) + a]


def read_elsewhere(x, y):
    a = x * y + 1
    return [a, a * 2 - y]


def updated_in_place(x, y):
    x[...] = x * 3 + y * 2
    y[1:] -= x[1:] * 2
    return []


def updated_from_its_own_mirror(x, y):
    x += x[::-1] * 2
    return []


def input_changes_in_between(x, y):
    a = x * 2
    x += y
    return [a - y]


def result_changes_in_between(x, y):
    a = x * y
    a[0] = 0
    return [a + y]


# The dispatches of each run, and the function.
CASES = {
    **{
        function.__name__: (count, function)
        for count, function in [
            (1, diamond),
            (2, read_elsewhere),
            (2, updated_in_place),
            (2, updated_from_its_own_mirror),
            (3, input_changes_in_between),
            (3, result_changes_in_between),
        ]
    },
    "no contraction": (1, lambda x, y: [-(x * y).copy() + x * (y + 1e-3)]),
    "not finite": (1, lambda x, y: [(lambda a: a - a)(x * np.inf) + y]),
    "masks": (1, lambda x, y: [gpurt.where((x > y) & ~(y < 0), x, 2 * y)]),
    "broadcast inputs": (1, lambda x, y: [(x + y[0]) * y[:, :1]]),
    "transposed and sliced": (1, lambda x, y: [(x * 2).T[::-2, 1:] + 1]),
    "split axes": (1, lambda x, y: [(x + y[0]).reshape(2, 3, 7) * y[:3]]),
    "joined axes": (1, lambda x, y: [(x + y[0]).reshape(-1) * 2]),
    "a fill": (1, lambda x, y: [gpurt.ones_like(x) - x * y]),
    "no axes": (1, lambda x, y: [x[0, 0] * y[1, 1] + 1]),
    "no elements": (0, lambda x, y: [x[:0] * y[:0] + 1]),
    "a row is computed once": (2, lambda x, y: [(y[0] * y[1] + 1) * x + 1]),
    "seen twice": (2, lambda x, y: [(lambda a: a[1:] - a[:-1])(x * y + 1)]),
    "seen as another dtype": (2, lambda x, y: [((x * y + 1).view("int32") >> 3) + 1]),
    "wraps around": (1, lambda x, y: [(((x * 90).astype("int8") * 7) // 2).astype("int64") << 40]),
    "signs differ": (
        1,
        lambda x, y: [(x.astype("int32").astype("uint32") >> 1) > y.astype("int8")],
    ),
    "both floats": (1, lambda x, y: [gpurt.exp(x.astype("float16")) * gpurt.exp(y)]),
    "parameters": (1, lambda x, y: [nn.elu(nn.leaky_relu(x, 0.3), 2.0) * y]),
}


@pytest.mark.parametrize("name", CASES)
def test_ops_share_a_dispatch_where_that_is_safe_and_saves_work(device, rng, name):
    count, function = CASES[name]
    events = replayed(device, function, *tensors(rng, 2))
    require_bindings(8)  # Fewer cut some chains short.
    assert len(events) == count


@pytest.mark.parametrize("channels", [3, 8])
def test_images_chain_too(device, rng, channels):
    x, y = map(gpurt.Image.from_tensor, tensors(rng, 2, "float16", (2, channels, 3, 5)))
    assert len(replayed(device, lambda x, y: [nn.sigmoid(x * y + 1) - x], x, y)) == 1
    replayed(device, lambda x, row: [x * (row > 0) + 1], x, *tensors(rng, 1, shape=(5,)))


def test_every_float16_intermediate_is_rounded_as_numpy_does(device):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)].astype(float32)
    steps = np.spacing(np.minimum(abs(halves), 65000).astype(np.float16)).astype(float32)
    ties = halves + steps / 2
    host = np.concatenate([halves, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    host = np.append(host, np.array([1e-30, 1e9, 2.0**115, -3e38, np.inf], float32))
    with np.errstate(over="ignore"):
        want = host.astype(np.float16)
    round_trip = gpurt.compile(lambda x: x.astype("float16").astype("float32"))
    assert_identical(round_trip(host).numpy(), want.astype(float32))
    assert_identical(gpurt.asarray(host).astype("float16").numpy(), want)


def test_numbers_take_neither_bindings_nor_pipelines(device, spy, rng):
    (x,), calls = tensors(rng, 1), spy(device)
    fast = gpurt.compile(lambda x, a, b: (x * a - b) * 3 - 0.25)
    for a, b in (2.0, 2.0), (0.5, -1.0), (0.0, 7.0):
        calls.clear()
        assert_identical(fast(x, a, b).numpy(), (x.numpy() * a - b) * 3 - 0.25)
    (([(_, regions)],),) = calls["record"][0]
    assert len(regions) == 2
    assert calls["create_pipeline"] == []


def test_constants_are_still_computed_once(device, rng):
    w = gpurt.constant(rng.normal(size=SHAPE), "float32")
    (event,) = replayed(device, lambda x: [gpurt.exp(w * 2) * x + 1], *tensors(rng, 1))
    assert event.kernel == "elementwise/map_MUL_ADD"


def test_a_profile_names_every_origin(device, rng):
    def function(x):
        for origin in "scale", "scale", "shift":
            with originating(origin):
                x = x * 2 if origin == "scale" else x + 1
        return [x]

    (event,) = replayed(device, function, *tensors(rng, 1))
    assert event.origin == "scale + shift"


@pytest.mark.parametrize(
    ("limit", "count", "function"),
    [
        ({"max_bindings": 4}, 3, lambda *xs: [reduce(gpurt.add, xs)]),
        ({"max_push_bytes": 128}, 2, lambda x, *_: [reduce(gpurt.add, range(30), x)]),
        ({}, 3, lambda x, *_: [reduce(lambda y, _: y + x, range(70), x)]),
    ],
    ids=["bindings", "push constants", "length"],
)
def test_a_chain_ends_at_a_limit(vulkan_device, monkeypatch, rng, limit, count, function):
    with lesser_device(**limit):
        monkeypatch.setattr(vulkan_device._context.pipelines, "_caps", vulkan_device._context.caps)
        assert len(replayed(vulkan_device, function, *tensors(rng, 7))) == count


def test_a_long_graph_costs_a_try_for_each_node(vulkan_device, monkeypatch, rng):
    tries, extended = [], chains._extended
    monkeypatch.setattr(chains, "_extended", lambda *args: tries.append(1) or extended(*args))
    diamonds = gpurt.compile(lambda x: reduce(lambda y, _: (y + 1) - y * 0.5, range(640), x))
    np.testing.assert_allclose(diamonds(*tensors(rng, 1)).numpy(), 2, 1e-6)
    assert len(tries) <= 3 * 640


def places(spec):
    return spec.offset + np.tensordot(spec.strides, np.indices(spec.shape), 1)


@seeded(300)
@given(st.data())
def test_a_view_seen_through_another_layout_shows_the_same_elements(data):
    def triple(values):
        return data.draw(st.tuples(values, values, values))

    shape = triple(st.integers(1, 4))
    whole = dense(shape, float32, data.draw(st.permutations(range(3))))
    other = Spec(shape, triple(st.integers(-9, 9)), 100, float32)
    view = Spec(triple(st.integers(1, 3)), triple(st.integers(-4, 8)), 0, float32)
    view = view._replace(offset=data.draw(st.integers(0, 5)) - int(places(view).min()))
    if places(view).max() < whole.size and (seen := seen_through(whole, view, other)):
        in_other = dict(zip(places(whole).flat, places(other).flat, strict=True))
        assert [in_other[place] for place in places(view).flat] == list(places(seen).flat)
