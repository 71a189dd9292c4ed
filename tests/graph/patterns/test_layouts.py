"""Copies, joins, padding, and products that share an input."""

import pytest

import gpurt
from gpurt import nn
from gpurt._graph.capture import active_recorder
from gpurt._graph.patterns import unread_rows
from tests.graph.patterns.support import constant, kernels, rewritten
from tests.support import normal, require_bindings

ATTENTION = "scaled_dot_product_attention"
BATCH, LENGTH, HEADS, WIDTH = 3, 5, 2, 16
TOKENS = BATCH, LENGTH, WIDTH


def layers(rng, count, dtype="float32"):
    made = [
        [constant(rng, *s, dtype=dtype) for s in ((WIDTH,) * 2, (WIDTH,))] for _ in range(count)
    ]
    return [lambda x, w=w, b=b: x @ w + b for w, b in made]


def batch_first(x, query, key, value):
    q, k, v = (f(x).reshape(BATCH, LENGTH, HEADS, -1).swapaxes(1, 2) for f in (query, key, value))
    return (nn.softmax(q @ k.mT / 3, -1) @ v).swapaxes(1, 2).reshape(TOKENS)


def sequence_first(x, query, key, value):
    """As torch.nn.MultiheadAttention has it."""
    rows = x.swapaxes(0, 1)
    q, k, v = (
        f(rows).reshape(LENGTH, BATCH * HEADS, -1).swapaxes(0, 1) for f in (query, key, value)
    )
    y = nn.softmax((q / 3) @ k.mT, -1) @ v
    return y.swapaxes(0, 1).reshape(LENGTH * BATCH, WIDTH)


@pytest.mark.parametrize("attend", [batch_first, sequence_first])
def test_a_transformer_layer_is_seven_dispatches(device, rng, attend):
    query, key, value, out, up, down, head = layers(rng, 7, "float16")

    def function(x):
        y = out(attend(nn.layer_norm(x, WIDTH), query, key, value))
        x = x + (y if y.ndim == 3 else y.reshape(LENGTH, BATCH, WIDTH).swapaxes(0, 1))
        return head((x + down(nn.gelu(up(nn.layer_norm(x, WIDTH)))))[:, 0])

    assert rewritten(function, normal(rng, TOKENS, "float16"))["copy"] == 0
    run = kernels(device, function, normal(rng, TOKENS, "float16"), tolerance=2e-2)
    require_bindings(5)
    families = " ".join(kernel.partition("/")[0] for kernel in run)
    assert families == "reduction gemm attention gemm reduction gemm gemm gemm"


def test_work_that_is_repeated_is_done_once_but_for_results(rng):
    def function(x):
        return gpurt.stack([gpurt.sin(gpurt.exp(x)) for _ in range(9)]), gpurt.exp(x)

    assert rewritten(function, normal(rng, TOKENS)) == {"exp": 2, "sin": 1, "concat": 1}


def test_siblings_join_whatever_their_biases_and_orders(rng):
    a, b, c, bias = (
        constant(rng, 16, 8),
        constant(rng, 24, 16),
        constant(rng, 16, 8),
        constant(rng, 24),
    )

    def function(x):
        parts = x @ a, nn.linear(x, b, bias), bias[:8] + x @ c
        return gpurt.concat(parts, -1)

    assert rewritten(function, normal(rng, TOKENS)) == {"matmul": 1, "concat": 1}


@pytest.mark.parametrize(
    ("products", "function"),
    [
        (1, lambda x, a, b: nn.relu(x @ a) * (x @ b)),
        (1, lambda x, a, b: gpurt.concat([(x @ w).astype("float16") for w in (a, b)])),
        (2, lambda x, a, b: gpurt.concat([nn.relu(x @ a), nn.relu(x @ b)])),  # Epilogues.
        (2, lambda x, a, b: [x @ a, x @ b]),
        (2, lambda x, a, b: (x @ a[:, :3]) * (x @ b[:, :3])),
        (2, lambda x, a, b: (x @ a) * (x[::-1] @ b)),
        (2, lambda x, a, b: (x @ a) * (x @ (b + x[0, 0]))),
        (2, lambda x, a, b: nn.linear(x, a, x[0]) * (x @ b)),
        (2, lambda x, a, b: nn.softmax(x @ a, -1) * (x @ b)),
    ],
)
def test_siblings_join_only_where_that_saves_work(rng, products, function):
    a, b = constant(rng, WIDTH, WIDTH), constant(rng, WIDTH, WIDTH)
    assert rewritten(lambda x: function(x, a, b), normal(rng, TOKENS))["matmul"] == products


@pytest.mark.parametrize(
    ("rows", "pick"),
    [
        (BATCH, lambda y: y[:, 0]),
        (1, lambda y: y[1, -1:]),
        (2 * BATCH, lambda y: y[:, :2:-1]),
        (BATCH * LENGTH, lambda y: y[:, 0] + y[:, 1]),
        (BATCH * LENGTH, lambda y: y[:, 0, 1:]),
        (BATCH * LENGTH, lambda y: y.reshape(-1)[8:40].reshape(2, WIDTH)),
    ],
)
def test_only_the_rows_that_are_read_are_computed(rng, monkeypatch, rows, pick):
    monkeypatch.setattr(unread_rows, "FEW_ELEMENTS", 0)
    (up, down), graphs = layers(rng, 2), []

    def function(x):
        graphs.append(active_recorder().graph)
        x = up(x.astype("float32"))
        return pick(nn.layer_norm(x + down(nn.relu(nn.layer_norm(x, WIDTH))), WIDTH)).sum(0)

    rewritten(function, normal(rng, TOKENS, "float16"))
    assert max(node.outputs[0].spec.size for node in graphs[0].nodes) == rows * WIDTH


def test_a_gather_keeps_the_layout_that_its_offsets_go_by(vulkan_device, rng, monkeypatch):
    monkeypatch.setattr(unread_rows, "FEW_ELEMENTS", 0)

    def function(x):
        return nn.relu(x)[:, 1].take([2, 0], 0) + x[:, 2].copy().take([1, 2], 0)

    kernels(vulkan_device, function, normal(rng, TOKENS), tolerance=0)


def test_rotating_halves_needs_no_join(rng):
    def rotated(x, split=8):
        return gpurt.concat([-x[..., split:], x[..., :split]], -1)

    x = normal(rng, TOKENS)
    assert rewritten(lambda x: rotated(x.swapaxes(0, 1)), x) == {"multiply": 1}
    assert "concat" in rewritten(lambda x: rotated(x, 7), x)
    assert "concat" in rewritten(lambda x: gpurt.concat([-x[::-1, :, 8:], x[..., :8]], -1), x)


@pytest.mark.parametrize(
    ("left", "pad"),
    [
        (0, lambda x: nn.pad(x, (0, 1, 2, 5))),
        (
            0,
            lambda x: gpurt.pad(
                x.transpose(0, 2, 3, 1), [(0, 0), (1, 2), (3, 0), (0, 0)]
            ).transpose(0, 3, 1, 2),
        ),
        (0, lambda x: nn.pad(x, (0, 1, 2, 0)).mT),
        (1, lambda x: nn.pad(x, (1, 1, 1, 1), value=2)),
        (1, lambda x: nn.pad(x, (1, 1, 1, 1), "reflect")),
        (1, lambda x: nn.pad(x[:, :3], (1, 1, 1, 1, 0, 1))),
        (1, lambda x: nn.pad(x, (1, 1, 1, 1))[..., 1:]),
        (1, lambda x: nn.pad(x, (1, 1, 1, 1)).reshape(2, 4, 8, 7)),
    ],
)
def test_zeros_around_the_pixels_go_into_a_convolution(rng, left, pad):
    weight = constant(rng, 6, 4, 3, 2)
    ops = rewritten(lambda x: nn.conv2d(pad(x), weight, None, 2, 1), normal(rng, (2, 4, 5, 6)))
    assert ops["pad"] == left


def test_shuffled_channels_stay_last_in_memory(vulkan_device, rng):
    first, weight = constant(rng, 16, 16, 1, 1), constant(rng, 8, 8, 1, 1)

    def function(x):
        x = nn.conv2d(x.transpose(0, 3, 1, 2), first)
        for _ in range(2):
            x = x.reshape(2, 2, 8, 3, 5).swapaxes(1, 2).reshape(x.shape)
            x = gpurt.concat([x[:, :8], nn.conv2d(x[:, 8:], weight)], 1)
        return nn.conv2d(x, first)

    run = kernels(vulkan_device, function, normal(rng, (2, 3, 5, 16)), tolerance=1e-4)
    require_bindings(5)
    assert len(run) == 2 + 2 * 3  # A shuffle, a convolution and a join for each block.


def test_each_join_of_a_dense_block_is_one_dispatch(vulkan_device, rng):
    def function(x):
        maps = [x]
        for _ in range(6):
            maps.append(nn.softmax(gpurt.concat(maps, 1), 1)[:, -4:])
        return maps[-1]

    run = kernels(vulkan_device, function, normal(rng, (3, 4)), tolerance=1e-5)
    require_bindings(5)
    assert sum(kernel.startswith("copy/join") for kernel in run) == 5
