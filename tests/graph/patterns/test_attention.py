"""Attention, written out in the ways that people and exporters do."""

import numpy as np
import pytest

import gpurt
from gpurt import nn, where
from tests.graph.patterns.support import constant, kernels, rewritten
from tests.support import FLOATS, normal, require_bindings

ATTENTION = "scaled_dot_product_attention"
BATCH, HEADS, QUERIES, KEYS, DEPTH = 2, 4, 5, 7, 8
LOWEST = float(np.finfo("float32").min)


def operands(rng, dtype="float32"):
    """q, k, v, a mask to add, and a mask that is true where a key takes part."""
    q, k, v = (normal(rng, (BATCH, HEADS, n, DEPTH), dtype) for n in (QUERIES, KEYS, KEYS))
    seen = rng.random((BATCH, 1, QUERIES, KEYS)) < 0.7
    seen[0, 0, 2] = False
    return q, k, v, normal(rng, (BATCH, 1, 1, KEYS), dtype), seen


def softmax(x):
    return nn.softmax(x, -1)


def guarded(x):
    weights = softmax(x)
    return where(gpurt.isnan(weights), 0, weights)


def flat(x):
    return x.reshape(-1, *x.shape[-2:])


def grouped(x):
    repeated = gpurt.broadcast_to(x[:, :2, None], (BATCH, 2, 2, KEYS, DEPTH))
    return repeated.reshape(BATCH, HEADS, KEYS, DEPTH)


def by_hand(x):
    weights = gpurt.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


FORMS = {
    "no scale": lambda q, k, v, m, s: softmax(q @ k.mT) @ v,
    "scaled scores": lambda q, k, v, m, s: softmax(0.3 * (q @ k.mT) + m) @ v,
    "divided scores": lambda q, k, v, m, s: softmax(m + q @ k.mT / 3) @ v,
    "scaled queries": lambda q, k, v, m, s: softmax((q / 3) @ k.mT) @ v,
    "both scaled": lambda q, k, v, m, s: guarded((q * 0.6) @ (k.mT * 0.6) + m) @ v,
    "where": lambda q, k, v, m, s: softmax(where(s, q @ k.mT, -np.inf)) @ v,
    "guarded where": lambda q, k, v, m, s: guarded(where(s, q @ k.mT / 3, -np.inf)) @ v,
    "masked fill": lambda q, k, v, m, s: softmax(where(s, -1e4, q @ k.mT)) @ v,
    "two addends": lambda q, k, v, m, s: softmax(q @ k.mT + m + q[0, :, :, :7]) @ v,
    "flat heads": lambda q, k, v, m, s: (
        flat(softmax((flat(q) @ flat(k).mT).reshape(BATCH, HEADS, QUERIES, KEYS) + m)) @ flat(v)
    ),
    "flat rows": lambda q, k, v, m, s: (
        softmax((q @ k.mT).reshape(-1, KEYS)).reshape(BATCH, HEADS, QUERIES, KEYS) @ v
    ),
    "matrices": lambda q, k, v, m, s: softmax(q[0, 0] @ k[0, 0].T) @ v[0, 0],
    "one head of keys": lambda q, k, v, m, s: softmax(q @ k[:, :1].mT) @ v[0, 0],
    "grouped": lambda q, k, v, m, s: softmax(q @ (grouped(k).mT * 0.3)) @ grouped(v),
    "float32 softmax": lambda q, k, v, m, s: (
        nn.softmax(q @ k.mT + m, -1, dtype="float32").astype(v.dtype, copy=False) @ v
    ),
    "softmax by hand": lambda q, k, v, m, s: by_hand(q @ k.mT) @ v,
    "channels first": lambda q, k, v, m, s: (v.mT @ softmax(q @ k.mT + m).mT).mT + 1,
}
NEAR_MISSES = {
    "over queries": lambda q, k, v, m, s: nn.softmax(q @ k.mT, -2) @ v,
    "transposed weights": lambda q, k, v, m, s: softmax(k @ v.mT).mT @ v,
    "weights on the right": lambda q, k, v, m, s: v.mT @ softmax(k @ v.mT),
    "transposed scores": lambda q, k, v, m, s: softmax((k @ v.mT).mT) @ v,
    "reshaped scores": lambda q, k, v, m, s: softmax((k @ q.mT).reshape(2, 4, 5, 7)) @ v,
    "some scores": lambda q, k, v, m, s: softmax((q @ k.mT)[..., :3, :]) @ v,
    "broadcast scores": lambda q, k, v, m, s: softmax(q[:1] @ k[:1].mT + m) @ v,
    "broadcast weights": lambda q, k, v, m, s: softmax(q[:1] @ k[:1].mT) @ v,
    "weights are a result": lambda q, k, v, m, s: [(p := softmax(q @ k.mT)) @ v, p],
    "scores are read again": lambda q, k, v, m, s: softmax(p := q @ k.mT) @ v + p[..., :1],
    "a scaled mask": lambda q, k, v, m, s: softmax((q @ k.mT + m) * 0.3) @ v,
    "a negative scale": lambda q, k, v, m, s: softmax(q @ k.mT * -0.3) @ v,
    "a reciprocal": lambda q, k, v, m, s: softmax(3 / (q @ k.mT)) @ v,
    "a tensor of scales": lambda q, k, v, m, s: softmax(q @ k.mT * m) @ v,
    "capped": lambda q, k, v, m, s: softmax(gpurt.tanh(q @ k.mT)) @ v,
    "a guard of ones": lambda q, k, v, m, s: (
        where(gpurt.isnan(p := softmax(where(s, q @ k.mT, -np.inf))), 1, p) @ v
    ),
    "where, then add": lambda q, k, v, m, s: softmax(where(s, q @ k.mT, LOWEST) + m) @ v,
    "add, then where": lambda q, k, v, m, s: softmax(where(s, q @ k.mT + m, -9)) @ v,
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", FORMS)
def test_attention_is_recognized(rng, name, dtype):
    require_bindings(5)  # For a mask.
    ops = rewritten(FORMS[name], *operands(rng, dtype))
    others = {"masked fill": {"equal"}, "two addends": {"add", "copy"}, "channels first": {"add"}}
    assert ops.keys() - others.get(name, set()) == {ATTENTION}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_what_is_nearly_attention_is_left(rng, name):
    assert ATTENTION not in rewritten(NEAR_MISSES[name], *operands(rng))


def test_attention_among_pixels_needs_no_copy(vulkan_device, rng):
    weight, last = constant(rng, 64, 32, 1, 1), constant(rng, 8, 32, 1, 1)

    def function(x):
        heads = nn.conv2d(x.transpose(0, 3, 1, 2), weight).reshape(2, 2, 32, 15)
        q, k, v = gpurt.split(heads, [8, 16], 2)
        return nn.conv2d((v @ softmax(q.mT @ k * 0.1).mT).reshape(2, 32, 3, 5), last)

    run = kernels(vulkan_device, function, normal(rng, (2, 3, 5, 32)), tolerance=1e-4)
    assert [kernel.partition("/")[0] for kernel in run] == ["gemm", "attention", "gemm"]


def test_values_too_wide_for_the_kernel_keep_their_products(rng):
    q, k, *_ = operands(rng)
    ops = rewritten(lambda q, k, v: softmax(q @ k.mT) @ v, q, k, normal(rng, (KEYS, 1024)))
    assert ops == {"matmul": 2, "softmax": 1}


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize(
    ("name", "dtype", "hidden"),
    [
        ("scaled scores", "float32", -np.inf),
        ("scaled scores", "float32", LOWEST),
        ("scaled scores", "float16", -65504),
        ("both scaled", "float32", -np.inf),
        ("where", "float32", 0),
        ("guarded where", "float16", 0),
        ("masked fill", "float32", 0),
    ],
)
def test_blind_queries_infinities_and_nan_give_what_they_do_eagerly(
    device, rng, name, dtype, hidden
):
    q, k, v, _, seen = operands(rng, dtype)
    seen[1, 0, 3] = True
    q[0, 1, 0, 0], q[0, 1, 1, 0], k[0, 2, 3, 0], k[1, 0, 2, 1] = np.nan, np.inf, np.nan, -np.inf
    v[1, 1, 4, 2] = np.nan
    mask = np.where(seen, 0, hidden).astype(dtype)
    tolerance = 1e-5 if dtype == "float32" else 1e-2
    run = kernels(device, FORMS[name], q, k, v, mask, seen, tolerance=tolerance)
    require_bindings(5)
    assert not any(kernel.startswith("gemm/") for kernel in run)
