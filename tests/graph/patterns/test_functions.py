"""GELU, norms and softmax, written out in the ways that people and exporters do."""

import math

import numpy as np
import pytest

import gpurt
from gpurt import erf, exp, nn, rsqrt, sqrt, tanh
from tests.graph.patterns.support import constant, kernels, rewritten
from tests.support import FLOATS, normal

SHAPE = 3, 5, 12
ROOT_2, SLOPE = math.sqrt(2), math.sqrt(2 / math.pi)
TOLERANCES = {"float32": 1e-5, "float16": 4e-3}


def wide(x):
    return x.astype("float32", copy=False)


GELUS = {
    "torch": lambda x: x * (erf(x / ROOT_2) + 1) * 0.5,
    "bert": lambda x: x * 0.5 * (1 + erf(x / 1.41421)),
    "gate first": lambda x: (1 + erf(0.70710678 * x)) / 2 * x,
    "distributed": lambda x: x * (0.5 + 0.5 * erf(x / ROOT_2)),
    "a sum": lambda x: 0.5 * x * erf(x / ROOT_2) + x / 2,
    "gpt-2": lambda x: 0.5 * x * (1 + tanh(SLOPE * (x + 0.044715 * x**3))),
    "products": lambda x: (tanh((x * x * x * 0.044715 + x) * SLOPE) + 1) * x * 0.5,
    "fast": lambda x: 0.5 * x * (1 + tanh(x * 0.7978845608 * (1 + 0.044715 * x * x))),
    "widened": lambda x: (x * 0.5 * (1 + tanh(SLOPE * (x + 0.044715 * wide(x) ** 3)))).astype(
        x.dtype, copy=False
    ),
    "across views": lambda x: (x * 0.5).T * (1 + erf(x.reshape(15, 12) / ROOT_2)).reshape(SHAPE).T,
}
NOT_GELUS = {
    "another slope": lambda x, y: x * 0.5 * (1 + erf(x / 1.4143)),
    "another factor": lambda x, y: x * 0.51 * (1 + erf(x / ROOT_2)),
    "a difference": lambda x, y: x * 0.5 * (1 - erf(x / ROOT_2)),
    "another input": lambda x, y: y * 0.5 * (1 + erf(x / ROOT_2)),
    "another view": lambda x, y: x[::-1] * 0.5 * (1 + erf(x / ROOT_2)),
    "another power": lambda x, y: 0.5 * x * (1 + tanh(SLOPE * (x + 0.044715 * x**2))),
    "a quotient by itself": lambda x, y: x * x / x * 0.5 * (1 + erf(x / ROOT_2)),
    "factors that overflow": lambda x, y: x * 1e38 * 5e-39 * (1 + erf(x / ROOT_2)),
    "the gate is a result": lambda x, y: [x * 0.5 * (gate := 1 + erf(x / ROOT_2)), gate],
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", GELUS)
def test_gelu_is_recognized(rng, name, dtype):
    ops = rewritten(GELUS[name], normal(rng, SHAPE, dtype), tolerance=TOLERANCES[dtype])
    assert ops == {"nan_to_num": 1, "gelu": 1}


@pytest.mark.parametrize("name", NOT_GELUS)
def test_what_is_nearly_gelu_is_left(rng, name):
    assert "gelu" not in rewritten(NOT_GELUS[name], normal(rng, SHAPE), normal(rng, SHAPE))


def mean(x, axis=-1):
    return x.mean(axis, keepdims=True)


def exported_layer_norm(x, w, b):
    centred = x - mean(x)
    return centred / sqrt(mean(centred**2) + 1e-5) * w + b


def llama_norm(x, w, b):
    y = wide(x)
    return w * (y * (1 / sqrt(mean(gpurt.square(y)) + 1e-5))).astype(x.dtype, copy=False)


def channels_norm(x, w, b):
    x = x.transpose(0, 2, 1)
    y = (x - mean(x, 1)) / sqrt(mean((x - mean(x, 1)) ** 2, 1) + 1e-6)
    return w[:, None] * y + b[:, None]


NORMS = {
    "exported": ("layer_norm", exported_layer_norm),
    "by var": (
        "layer_norm",
        lambda x, w, b: b + w * (x - mean(x)) * rsqrt(x.var(-1, keepdims=True) + 1e-5),
    ),
    "by std": ("layer_norm", lambda x, w, b: (x - mean(x)) / x.std(-1, keepdims=True)),
    "flax": (
        "layer_norm",
        lambda x, w, b: (d := x - mean(x)) * (rsqrt(mean(d * d) + 1e-5) * w) + b,
    ),
    "two axes": (
        "layer_norm",
        lambda x, w, b: (d := x - mean(x, (1, 2))) * (1e-5 + mean(d * d, (1, 2))) ** -0.5,
    ),
    "channels": ("layer_norm", channels_norm),
    "affine alone": ("layer_norm", lambda x, w, b: nn.layer_norm(x, 12) * w + b),
    "llama": ("rms_norm", llama_norm),
    "by sum": ("rms_norm", lambda x, w, b: x * rsqrt((x * x).sum(-1)[..., None] / 12 + 1e-6) * w),
    "gemma": ("rms_norm", lambda x, w, b: x * rsqrt(mean(x**2) + 1e-6) * (1 + w)),
    "softmax": (
        "softmax",
        lambda x, w, b: (e := exp(x - x.max(1, keepdims=True))) / e.sum(1, keepdims=True),
    ),
}
NOT_NORMS = {
    "eps outside": lambda x: (d := x - mean(x)) / (sqrt(mean(d * d)) + 0.1),
    "unbiased": lambda x: (x - mean(x)) / sqrt(x.var(-1, keepdims=True, ddof=1) + 1e-5),
    "a variance elsewhere": lambda x: (x - mean(x)) / x.std(1, keepdims=True),
    "not centred": lambda x: x / x.std(-1, keepdims=True),
    "a length": lambda x: x / sqrt((x * x).sum(-1, keepdims=True)),
    "no root": lambda x: x / (mean(x * x) + 1e-5),
    "a negative eps": lambda x: x / sqrt(mean(x * x) - 1e-2),
    "a large subtrahend": lambda x: x / sqrt(mean(x * x) - x * 1e7),
    "fourth powers": lambda x: x / sqrt(mean(x**4) + 1e-5),
    "other lines": lambda x: x / sqrt(mean(x * x)[::-1] + 1e-5),
    "broadcast across": lambda x: x[0, :, :5] / sqrt((x[0, :, :5] ** 2).mean(-1) + 1e-5),
    "sums across": lambda x: (e := exp(x - x.max(1, keepdims=True))) / e.sum(2, keepdims=True),
    "no maximum": lambda x: (e := exp(x)) / e.sum(2, keepdims=True),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", NORMS)
def test_a_norm_is_recognized_with_its_weights(rng, name, dtype):
    op, function = NORMS[name]
    w, b = (constant(rng, 12, dtype=dtype) for _ in range(2))
    x = normal(rng, SHAPE, dtype) + 3
    assert rewritten(lambda x: function(x, w, b), x, tolerance=TOLERANCES[dtype]) == {op: 1}


@pytest.mark.parametrize("name", NOT_NORMS)
def test_what_is_nearly_a_norm_is_left(rng, name):
    ops = rewritten(NOT_NORMS[name], normal(rng, SHAPE) + 1)
    assert ops.keys().isdisjoint({"layer_norm", "rms_norm", "softmax"})


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: (d := x - mean(x, 1)) / sqrt(mean(d * d) + 1e-5),
        lambda x, y: (d := x - mean(y)) / sqrt(mean(d * d) + 1e-5),
        lambda x, y: (d := x - 0.5 * mean(x)) / sqrt(mean(d * d) + 1e-5),
        lambda x, y: [(d := x - (m := mean(x))) / sqrt(mean(d * d) + 1e-5), m, d],
        lambda x, y: [(n := nn.layer_norm(x, 12)) * y[0, 0], n],
        lambda x, y: nn.layer_norm(x, 12) * y[0] + y[0, 0],
        lambda x, y: nn.layer_norm(x, 12) * y[0, :, :1],
        lambda x, y: nn.layer_norm(x, 12)[:1] * y[0, 0],
        lambda x, y: nn.layer_norm(x[0], 12) * y[:, :1],
        lambda x, y: nn.layer_norm(x, 12) + y[0, 0],
        lambda x, y: nn.rms_norm(x, 12, y[0, 0]) + y[0, 1],
        lambda x, y: (n := nn.layer_norm(x, 12)) * n[0, 0],
        lambda x, y: nn.group_norm(x, 5) * y[0, 0],
    ],
)
def test_only_what_belongs_to_a_norm_goes_into_it(rng, function):
    rewritten(function, normal(rng, SHAPE) + 1, normal(rng, SHAPE))


def test_a_weight_that_scales_the_root_is_widened_once_for_all_rows(rng):
    weight = constant(rng, 12, dtype="float16")

    def function(x):
        return x * (rsqrt(mean(x * x) + 1e-5) * wide(weight))

    assert rewritten(function, normal(rng, SHAPE)) == {"rms_norm": 1}


def test_a_result_that_was_asked_for_in_float32_keeps_its_digits(vulkan_device, rng):
    def function(x):
        return GELUS["torch"](wide(x)) + llama_norm(wide(x), 1, None)

    kernels(vulkan_device, function, normal(rng, SHAPE, "float16"), tolerance=1e-5)


def test_a_softmax_that_is_divided_in_float32_keeps_its_least_weights(vulkan_device, rng):
    def function(x):
        weights = wide(exp(x - x.max(-1, keepdims=True)))
        return gpurt.log(weights / weights.sum(-1, keepdims=True))

    x = rng.uniform(-9, 0, (2, 3001)).astype("float16")
    assert any("SOFTMAX" in name for name in kernels(vulkan_device, function, x, tolerance=1e-3))


def test_an_input_that_changes_on_the_way_is_read_when_it_was(vulkan_device, rng):
    def function(x):
        x = x + 0
        gate, spread = 1 + erf(x / ROOT_2), sqrt(mean(x * x) + 1e-5)
        x[0] = 1
        return x * 0.5 * gate + x / spread

    kernels(vulkan_device, function, normal(rng, SHAPE), tolerance=1e-5)


@pytest.mark.parametrize(
    "function",
    [
        GELUS["torch"],
        GELUS["gpt-2"],
        lambda x: exported_layer_norm(x, 2, 1),
        lambda x: llama_norm(x, 2, None),
        lambda x: NORMS["softmax"][1](x, None, None),
    ],
)
def test_infinities_and_nan_give_what_they_do_eagerly(device, rng, function):
    x = normal(rng, (7, 12))
    x[0, 3], x[1, 5], x[2, 7], x[3], x[4] = np.inf, -np.inf, np.nan, 0, -np.inf
    assert len(kernels(device, function, x, tolerance=1e-5)) == 1
