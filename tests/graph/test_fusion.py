import numpy as np
import pytest

import gpurt
from gpurt import nn
from gpurt.nn import batch_norm, conv2d, linear, relu, relu6
from tests.support import require_bindings

CHANNELS = 8


class Block:
    def __init__(self, rng, make=gpurt.constant, dtype=gpurt.float32):
        self.weight = make(rng.normal(size=(CHANNELS, CHANNELS, 3, 3)) / 8, dtype)
        self.bias = make(rng.normal(size=CHANNELS), dtype)
        self.statistics = [make(rng.uniform(0.5, 2, CHANNELS), dtype) for _ in range(4)]

    def conv(self, x, bias=False):
        return conv2d(x, self.weight, self.bias if bias else None, padding=1)

    def norm(self, x):
        return batch_norm(x, *self.statistics)


def image(rng, dtype=gpurt.float32):
    """Channels last in memory, as between the layers of a network."""
    pixels = gpurt.asarray(rng.normal(size=(1, CHANNELS, CHANNELS, CHANNELS)), dtype)
    return gpurt.permute_dims(pixels, (0, 3, 1, 2))


def assert_same_as_eager(function, fast, x):
    tolerance = 1e-4 if x.dtype == gpurt.float32 else 2e-2
    for got, wanted in zip(fast(x + 0), function(x + 0), strict=True):
        np.testing.assert_allclose(got.numpy(), wanted.numpy(), tolerance, tolerance, strict=True)


def dispatches(recording_call):
    (stages,) = recording_call
    return sum(map(len, stages))


def residual_in_place(block, x):
    y = block.norm(block.conv(x))
    y += x
    return relu(y, inplace=True)


def shortcut_in_place(block, x):
    shortcut = block.norm(block.conv(x))
    shortcut += block.norm(block.conv(x, bias=True))
    return relu(shortcut)


FUSED = {
    "residual last": (1, lambda b, x: relu(b.norm(b.conv(x)) + x)),
    "residual first": (1, lambda b, x: relu(x + b.norm(b.conv(x, bias=True)))),
    # A copy lays the residual out; the add and the ReLU still fuse.
    "residual in another order": (2, lambda b, x: relu(b.conv(x) + x.swapaxes(1, 2))),
    "relu6": (1, lambda b, x: relu6(b.norm(b.conv(x)) + x)),
    "depthwise": (1, lambda b, x: relu6(b.norm(conv2d(x, b.weight[:, :1], None, 1, 1, 1, 8)) + x)),
    "in place": (1, residual_in_place),
    "no batch axis": (1, lambda b, x: relu(b.conv(x[0], bias=True))),
    "another order of axes": (1, lambda b, x: relu6(b.conv(x).mT)),
    "two branches": (2, shortcut_in_place),
    "two norms": (1, lambda b, x: b.norm(b.norm(b.conv(x)))),
    "unused work": (1, lambda b, x: [b.conv(x) + 1, b.conv(x)][1]),
}


@pytest.mark.parametrize(
    ("name", "dtype"), [*((name, "float32") for name in FUSED), ("in place", "float16")]
)
def test_a_block_with_constant_weights_is_one_dispatch_each(device, spy, rng, name, dtype):
    count, body = FUSED[name]
    block, calls = Block(rng, dtype=dtype), spy(device)

    def function(x):
        return [body(block, x)]

    fast = gpurt.compile(function)
    assert_same_as_eager(function, fast, image(rng, dtype))
    x = image(rng, dtype)
    (recording_call,) = calls["record"]
    calls.clear()
    fast(x)
    assert len(calls["replay"]) == 1
    assert calls["dispatch"] == calls["record"] == calls["upload"] == []
    require_bindings(5)  # For both a bias and a residual.
    assert dispatches(recording_call) == count


def read_twice(b, x):
    y = b.conv(x)
    return relu(y), y + x


def returned(b, x):
    y = b.conv(x)
    return y, b.norm(y)


def input_changes_in_between(b, x):
    y = b.conv(x)
    x[:, 0] = 0
    return [relu(y + x)]


def local_input_changes_in_between(b, x):
    z = x + x
    y = b.conv(z)
    z += x
    return [relu(y + z)]


def output_changes_in_between(b, x):
    y = b.conv(x)
    y[:, 0] = -1
    return [relu(y)]


def written_into_an_argument(b, x):
    x += b.conv(x)
    return [x]


TRAPS = {
    **{
        function.__name__: function
        for function in (
            read_twice,
            returned,
            input_changes_in_between,
            local_input_changes_in_between,
            output_changes_in_between,
            written_into_an_argument,
        )
    },
    "norm after relu": lambda b, x: [b.norm(relu(b.conv(x)))],
    "add after relu": lambda b, x: [relu(b.conv(x)) + x],
    "norm after residual": lambda b, x: [b.norm(b.conv(x) + x)],
    "norm along another axis": lambda b, x: [b.norm(b.conv(x)[0])],
    "norm after a bias along another axis": lambda b, x: [b.norm(b.conv(x) + b.bias)],
    "a transposed view": lambda b, x: [b.conv(x).mT + x],
    "the first part": lambda b, x: [relu(b.conv(x)[:, :, :4])],
    "a part": lambda b, x: [relu(b.conv(x)[:, :4])],
    "broadcast by its addend": lambda b, x: [b.conv(x) + gpurt.zeros((2, 1, 1, 1))],
    "more addends than bindings": lambda b, x: [b.conv(x, bias=True) + x + 1 + x],
    "added to itself": lambda b, x: [(lambda y: y + y)(b.conv(x))],
    "two activations": lambda b, x: [relu6(relu(b.conv(x)))],
    "more addends than the algorithm takes": lambda b, x: [
        relu(conv2d(x, b.weight, b.bias, padding=1, algorithm="direct") + x)
    ],
    "an image as an addend": lambda b, x: [
        relu((lambda image: b.conv(image) + image)(gpurt.Image.from_tensor(x)))
    ],
    "not a number": lambda b, x: [relu(b.conv(x) + float("nan"))],
}


@pytest.mark.parametrize("body", TRAPS.values(), ids=TRAPS)
def test_fusion_never_changes_the_result(device, rng, body):
    block = Block(rng)

    def function(x):
        return body(block, x)

    assert_same_as_eager(function, gpurt.compile(function), image(rng))


def test_weights_that_are_not_constant_are_never_baked_in(device, rng):
    block = Block(rng, make=gpurt.asarray)

    def function(x):
        return [relu(block.norm(block.conv(x, bias=True)) + x)]

    fast = gpurt.compile(function)
    for changed in (block.weight, block.weight, block.bias, *block.statistics):
        changed += 0.25
        assert_same_as_eager(function, fast, image(rng))


@pytest.mark.parametrize(("make", "count"), [(gpurt.constant, 1), (gpurt.asarray, 2)])
def test_only_constant_weights_are_packed_once(device, spy, rng, make, count):
    host, calls = rng.integers(-3, 4, (8, 16)).astype(np.float32), spy(device)
    weight = make(host)[:, ::2]
    fast = gpurt.compile(lambda x: relu(linear(x, weight) + x))
    for x in rng.integers(-3, 4, (2, 8, 8)).astype(np.float32):
        assert np.array_equal(fast(x).numpy(), np.maximum(x @ host[:, ::2].T + x, 0))
    assert list(map(dispatches, calls["record"])) == [count]


# The layer, the shapes of its input and weight, and its options. Each has six filters.
KINDS = {
    "conv1d": (nn.conv1d, (2, 4, 9), (6, 4, 3), {}),
    "conv3d": (nn.conv3d, (2, 4, 3, 4, 5), (6, 2, 2, 2, 2), {"groups": 2}),
    "winograd": (conv2d, (1, 4, 5, 6), (6, 4, 3, 3), {"algorithm": "winograd_f2_3"}),
    "transposed": (nn.conv_transpose2d, (2, 4, 3, 5), (4, 3, 3, 2), {"stride": 2, "groups": 2}),
    "flipped": (nn.conv_transpose1d, (2, 4, 9), (4, 6, 3), {}),
    "transposed depthwise": (nn.conv_transpose3d, (1, 3, 2, 2, 3), (3, 2, 2, 2, 2), {"groups": 3}),
}


@pytest.mark.parametrize(
    ("kind", "as_image"),
    [*((kind, False) for kind in KINDS), ("winograd", True), ("transposed", True)],
)
def test_every_kind_of_convolution_takes_in_a_norm_and_an_activation(
    device, spy, rng, kind, as_image
):
    layer, x_shape, weight_shape, options = KINDS[kind]
    weight = gpurt.constant(rng.normal(size=weight_shape), gpurt.float32)
    bias, *statistics = (gpurt.constant(rng.uniform(0.5, 2, 6), gpurt.float32) for _ in range(5))
    x, calls = gpurt.asarray(rng.normal(size=x_shape), gpurt.float32), spy(device)

    def bare(x):
        return [layer(gpurt.Image.from_tensor(x) if as_image else x, weight, bias, **options)]

    def block(x):
        (y,) = bare(x)
        return [relu6(batch_norm(y, *statistics))]

    for function in (bare, block):
        assert_same_as_eager(function, gpurt.compile(function), x)
    without, fused = map(dispatches, calls["record"])
    assert fused == without


@pytest.mark.parametrize("make", [gpurt.constant, gpurt.asarray])
@pytest.mark.parametrize(
    ("pixels", "weights", "mean", "variance"),
    [(1e-3, 300, 0, 0), (1e3, 1e-3, 0, 1e8), (100, 50, 4e4, 0.25)],
    ids=["weights overflow", "weights vanish", "bias overflows"],
)
def test_a_norm_stays_out_of_weights_that_float16_cannot_hold(
    device, rng, make, pixels, weights, mean, variance
):
    weight = make(weights * rng.uniform(0.9, 1.1, (CHANNELS, CHANNELS, 1, 1)), gpurt.float16)
    statistics = [make(np.full(CHANNELS, value), gpurt.float32) for value in (mean, variance)]
    x = gpurt.asarray(pixels * rng.uniform(0.9, 1.1, (1, CHANNELS, 3, 3)), gpurt.float16)

    def function(x):
        return batch_norm(conv2d(x, weight), *statistics)

    want = function(x).numpy()
    assert np.isfinite(want).all()
    np.testing.assert_allclose(gpurt.compile(function)(x).numpy(), want, 2e-3)


@pytest.mark.parametrize(("variance", "count", "reads"), [(1, 3, 1), (1e9, 4, 2)])
def test_float16_folds_are_checked_together_and_undone_alone(
    device, spy, rng, variance, count, reads
):
    blocks, calls = [Block(rng, dtype="float16") for _ in range(3)], spy(device)
    blocks[1].statistics[1] = gpurt.constant(np.full(CHANNELS, variance), gpurt.float32)

    def function(x):
        for block in blocks:
            x = block.norm(block.conv(x))
        return [x]

    fast, x = gpurt.compile(function), image(rng, "float16")
    fast(x)
    assert (dispatches(*calls["record"]), len(calls["download"])) == (count, reads)
    assert_same_as_eager(function, fast, x)
