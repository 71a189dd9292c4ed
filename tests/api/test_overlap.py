"""A write in place whose inputs share memory with its target gives NumPy's result."""

import operator

import numpy as np
import pytest

import gpurt
from gpurt import nn
from tests.support import assert_identical

SIDE = 37  # So that a tensor takes several workgroups, and rows start inside words.
STATEMENTS = [
    "x[1:] = x[:-1]",
    "x[:-1] = x[1:]",
    "x[...] = x.T",
    "x[:, 1::2] = x[:, :-1:2]",
    "x[...] = x[5, ::-1]",
    "x.fill(x[3, 3])",
    "x += x",
    "x += x[::-1]",
    "x += x.T",
    "x -= x[0]",
    "x *= x[2, 2]",
    "x[:, 1:] += x[:, :-1]",
    "x[::-1].sort()",
    "x[..., :5, :5] @= x[..., :5, :5]",
    "x[[0, 1, 2]] = x[1:4]",
    "x[[2, 0, 1]] = x[[0, 1, 2]]",
    "x[[2, 0, 1]] += x[:3]",
    "x[x.T > 2] = x[1, 1]",
    "x[x[0] > 2] = x[-1]",
    "y = x + 1; y[1:] = y[:-1]; y += y.T; x[...] = y",
    "y = x[::-1].copy(); x += 1; x[1:] = y[1:]",
]
INTEGER_STATEMENTS = [
    "x[x[0]] = 1",
    "x[x[0, :5]] = x[:5]",
    "xp.put_along_axis(x, x[:, :1], x[::-1, :1], 1)",
    "x.view('uint8')[1:] = x.view('uint8')[:-1]",
    "x[...] = x.view('uint8')[:, :37]",
]


def numbers(rng, dtype):
    host = rng.integers(0, 5, (SIDE, SIDE))
    host[0, :5] = rng.permutation(5)
    return host.astype(dtype)


def check(function, host, how, *views):
    """`function` takes a library, and those views of one array."""
    x, want = gpurt.asarray(host), host.copy()
    run = gpurt.compile(function) if how == "compiled" else function
    for _ in range(2):
        run(gpurt, *(view(x) for view in views))
        function(np, *(view(want) for view in views))
        assert_identical(x.numpy(), want)
        x[...] = want[...] = host[::-1]


@pytest.mark.parametrize("how", ["eager", "compiled"])
@pytest.mark.parametrize(
    ("statement", "dtype"),
    [
        *((each, dtype) for dtype in ("int8", "float16") for each in STATEMENTS),
        *((each, "int16") for each in INTEGER_STATEMENTS),
    ],
)
def test_statements(device, rng, statement, dtype, how):
    def function(xp, x):
        exec(statement, {"xp": xp, "x": x})

    check(function, numbers(rng, dtype), how, lambda x: x)


@pytest.mark.parametrize("how", ["eager", "compiled"])
def test_a_mask_that_views_its_target_is_read_first(device, rng, how):
    def function(xp, x):
        x[x.T.copy() if xp is np else x.T] = False  # NumPy reads such a mask while it writes.

    check(function, numbers(rng, "bool"), how, lambda x: x)


def random_view(rng, shape):
    """Gives a part of a square matrix that has this shape."""
    key = []
    for size in shape:
        step = rng.choice([1, 1, 2, 3])
        start = rng.integers(SIDE - step * (size - 1))
        key.append(slice(start, start + step * (size - 1) + 1, step))
    turned, directions = rng.random() < 0.3, rng.choice([1, 1, -1], 2)
    return lambda x: (x.T if turned else x)[tuple(key)][:: directions[0], :: directions[1]]


def assign(target, source):
    target[...] = source


@pytest.mark.parametrize("how", ["eager", "compiled", "aliased"])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_random_writes_between_views(device, rng, dtype, how):
    for _ in range(6):
        shape = rng.integers(9, 13, 2)
        shapes = [shape, *(np.where(rng.random(2) < 0.2, 1, shape) for _ in range(2))]
        views = [random_view(rng, each) for each in shapes]
        first, second = rng.choice([assign, operator.iadd, operator.isub], 2)

        def on_views(xp, a, b, c, first=first, second=second):
            first(a, b)
            second(a, c + a[::-1])

        def on_whole(xp, x, views=views, on_views=on_views):
            on_views(xp, *(view(x) for view in views))

        if how == "aliased":
            check(on_views, numbers(rng, dtype), "compiled", *views)
        else:
            check(on_whole, numbers(rng, dtype), how, lambda x: x)


@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x.T, lambda x: x[::-1]], ids=["same", "turned", "reversed"]
)
def test_a_compiled_function_sees_its_write_through_an_alias(device, rng, view):
    def function(xp, a, b):
        a += b
        a *= b

    host = numbers(rng, "float32")
    check(function, host, "compiled", lambda x: x, view)

    x = gpurt.asarray(host)
    closes_over = gpurt.compile(lambda a: function(gpurt, a, view(x)))
    closes_over(gpurt.asarray(host))  # The capture is of an argument that is apart.
    closes_over(x)
    function(np, host, view(host))
    assert_identical(x.numpy(), host)


@pytest.mark.parametrize("how", ["eager", "compiled"])
def test_images(device, rng, how):
    def function(a, b):
        a[:, 1:] = b[:, :-1]
        a[..., ::-1] = b
        a += b
        a[..., :1, :] = 1
        a @= b

    host = rng.integers(3, size=(2, 5, 6, 6)).astype("float32")
    image = gpurt.Image.from_tensor(host)
    (gpurt.compile(function) if how == "compiled" else function)(image, image)
    function(host, host)
    assert_identical(image.numpy(), host)


def test_an_activation_in_place_keeps_to_its_view(device):
    x = gpurt.arange(-6, 6, dtype="float16")
    nn.relu(x[::-2], inplace=True)
    assert x.tolist() == [-6, 0, -4, 0, -2, 0, 0, 1, 2, 3, 4, 5]


def test_a_kernel_reads_a_view_of_its_output_as_it_was(device):
    kernel = gpurt.Kernel("""#version 450
        layout(binding = 0) readonly buffer X { float x[]; };
        layout(binding = 1) writeonly buffer Y { float y[]; };
        void main() { y[gl_GlobalInvocationID.x] = x[gl_GlobalInvocationID.x]; }""")
    x = gpurt.arange(300.0)
    kernel(x[::-1], x, grid=300)
    kernel(x[:-1], x[1:], grid=299)
    assert x.tolist() == [299, *range(299, 0, -1)]
