"""A write in place whose inputs share memory with its target gives NumPy's result."""

import operator

import numpy as np
import pytest

import gpurt
from gpurt import nn
from tests.runtime.support import shader
from tests.support import assert_identical, random_bits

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
    "x += x.view('int8')[::-1, 1:38]",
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


@pytest.mark.parametrize("dtype", ["uint8", "float16", "int64"])
@pytest.mark.parametrize(
    ("target", "source"),
    [(np.s_[1:], np.s_[:-1]), (np.s_[:-3], np.s_[3:]), (np.s_[:], np.s_[::-1]), (np.s_[:], 7)],
    ids=str,
)
def test_long_shifts(device, rng, target, source, dtype):
    host = random_bits(rng, 20_003, dtype)
    x = gpurt.asarray(host)
    x[target] = x[source]
    host[target] = host[source].copy()
    assert_identical(x.numpy(), host)


@pytest.mark.parametrize(
    "statement",
    [
        "x[order] = x",
        "x[order[1:]] = x[:-1]",
        "x[x] = x[::-1].copy()",
        "x[x[::-1] % 3 == 0] = x[5]",
    ],
)
def test_long_scatters(execute, rng, statement):
    def update(x, order):
        exec(statement, {"x": x, "order": order})
        return x

    host, order = rng.permutation(5003), rng.permutation(5003)
    assert_identical(execute(update, host, order), update(host.copy(), order))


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


@pytest.mark.parametrize("name", ["sum", "max", "argmax", "cumsum", "std", "clip", "round"])
def test_out_is_refused_before_anything_is_written(vulkan_device, name):
    x = gpurt.arange(3.0)
    with pytest.raises(gpurt.UnsupportedError, match=rf"{name}: out= .*out\[...\] = y"):
        getattr(x, name)(out=x)
    assert x.tolist() == [0, 1, 2]


@pytest.mark.parametrize("how", ["eager", "compiled"])
def test_a_kernel_reads_its_inputs_as_they_were(device, rng, how):
    body = "if (i < y.length()) y[i] = x[y.length() - 1 - i];"
    reverse = gpurt.Kernel(shader(body, "readonly buffer float x", "writeonly buffer float y"))

    def function(xp, x):
        line = x.reshape(-1)
        for source, target in ((line, line), (line[3:], line[3:]), (line[:-1], line[1:])):
            if xp is np:
                target[...] = source[::-1]
            else:
                reverse(source, target, grid=target.size)

    check(function, numbers(rng, "float32"), how, lambda x: x)


def test_a_kernel_samples_its_output_image_as_it_was(vulkan_device):
    reverse = gpurt.Kernel("""#version 450
        layout(binding = 0) uniform sampler2D x;
        layout(binding = 1, rgba32f) writeonly uniform image2D y;
        void main() {
            int i = int(gl_GlobalInvocationID.x);
            imageStore(y, ivec2(i, 0), texelFetch(x, ivec2(299 - i, 0), 0));
        }""")
    image = gpurt.Image.from_tensor(gpurt.arange(300.0))
    reverse(image, image, grid=300)
    assert image.numpy().ravel().tolist() == [*range(300)][::-1]
