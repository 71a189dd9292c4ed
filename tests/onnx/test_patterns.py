"""Layers as exporters write them out reach their own kernels, in either precision."""

import gc

import numpy as np
import pytest

import gpurt
from gpurt._runtime.profiling import profiling
from tests.onnx.support import assert_alike, model, node, oracle
from tests.support import FLOATS, normal

WIDTH, HEADS = 64, 4


class Writer:
    """Writes nodes as calls, whose inputs are names, or else numbers and arrays."""

    def __init__(self, rng):
        self.rng, self.nodes, self.constants = rng, [], {}

    def __getattr__(self, op_type):
        def call(*inputs, **attributes):
            names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            self.nodes.append(node(op_type, names, [f"t{len(self.nodes)}"], **attributes))
            return self.nodes[-1].output[0]

        return call

    def constant(self, x):
        name, x = f"c{len(self.constants)}", np.asarray(x)
        self.constants[name] = x.astype("float32") if x.dtype.kind == "f" else x
        return name

    def weight(self, *shape):
        return normal(self.rng, shape) / np.sqrt(WIDTH)

    def linear(self, x):
        return self.Add(self.weight(WIDTH), self.MatMul(x, self.weight(WIDTH, WIDTH)))

    def layer_norm(self, x):
        mean = self.ReduceMean(x, axes=[-1])
        variance = self.ReduceMean(self.Pow(self.Sub(x, mean), 2.0), axes=[-1])
        y = self.Div(self.Sub(x, mean), self.Sqrt(self.Add(variance, 1e-12)))
        return self.Add(self.Mul(y, 1 + self.weight(WIDTH)), self.weight(WIDTH))

    def rms_norm(self, x):
        spread = self.Sqrt(self.Add(self.ReduceMean(self.Pow(x, 2.0), axes=[-1]), 1e-6))
        return self.Mul(1 + self.weight(WIDTH), self.Mul(x, self.Div(1.0, spread)))

    def attention(self, x, mask):
        heads = (self.Reshape(self.linear(x), [0, 0, HEADS, -1]) for _ in range(3))
        orders = [0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]
        q, k, v = (self.Transpose(y, perm=order) for y, order in zip(heads, orders, strict=True))
        weights = self.Softmax(self.Add(self.Div(self.MatMul(q, k), 4.0), mask), axis=3)
        y = self.Transpose(self.MatMul(weights, v), perm=[0, 2, 1, 3])
        return self.linear(self.Reshape(y, [0, 0, -1]))

    def gelu(self, x):
        inner = self.Mul(self.Add(x, self.Mul(self.Pow(x, 3.0), 0.044715)), 0.7978845608)
        return self.Mul(self.Mul(x, 0.5), self.Add(self.Tanh(inner), 1.0))

    def model(self, feeds, y, **options):
        return model(self.nodes, feeds, [y], self.constants, opset=12, **options)


@pytest.mark.parametrize("precision", FLOATS)
@pytest.mark.parametrize("norm", ["layer_norm", "rms_norm"])
def test_an_exported_layer_is_seven_dispatches(vulkan_device, rng, norm, precision):
    w, mask = Writer(rng), np.zeros((2, 1, 1, 7), "float32")
    mask[0, ..., 4:] = mask[1] = np.finfo("float32").min
    feeds, normalized = {"x": normal(rng, (2, 7, WIDTH)), "mask": mask}, getattr(w, norm)
    x = w.linear("x")
    x = w.Add(x, w.attention(normalized(x), "mask"))
    made = w.model(feeds, w.Add(x, w.linear(w.gelu(w.linear(normalized(x))))))
    session = gpurt.InferenceSession(made, precision=precision)
    session.run(None, feeds)
    with profiling(vulkan_device._context) as profile:
        got = session.run(None, feeds)
    assert_alike(got, oracle(made).run(None, feeds), 1e-5 if precision == "float32" else 4e-3)
    casts = 2 * (precision == "float16")  # Of the input and the output.
    assert len(profile.events) == 1 + 7 + casts


def test_a_quotient_by_another_value_s_spread_stays_wide(vulkan_device, rng):
    w, feeds = Writer(rng), {"x": normal(rng, (3, WIDTH)), "faint": normal(rng, (3, WIDTH)) * 1e-6}
    spread = w.Sqrt(w.ReduceMean(w.Pow("faint", 2.0), axes=[-1]))
    made = w.model(feeds, w.Softmax(w.Div(w.linear("x"), spread)))
    (got,) = gpurt.InferenceSession(made, precision="float16").run(None, feeds)
    np.testing.assert_allclose(got.sum(1), 1, 1e-3)


@pytest.mark.parametrize("form", ["MatMul", "Gemm", "Transpose"])
def test_sibling_weights_are_one_product_and_are_stored_once(vulkan_device, rng, form):
    w, feeds = Writer(rng), {"x": normal(rng, (3, 256))}
    products = {
        "MatMul": lambda weight: w.MatMul("x", weight),
        "Gemm": lambda weight: w.Gemm("x", weight.T, transB=1),
        "Transpose": lambda weight: w.MatMul("x", w.Transpose(weight.T)),
    }
    y = w.Concat(*(products[form](w.weight(256, n)) for n in (128, 64, 64)), axis=1)
    made = w.model(feeds, y, shapes={"x": ["rows", 256]})
    context = vulkan_device._context
    gc.collect()
    before = context.pool.used_bytes
    session = gpurt.InferenceSession(made)
    for rows in ({"x": feeds["x"][:2]}, feeds):
        assert_alike(session.run(None, rows), oracle(made).run(None, rows))
    with profiling(context) as profile:
        session.run(None, feeds)
    assert sum("gemm/" in x.kernel and "finish" not in x.kernel for x in profile.events) == 1
    assert context.pool.used_bytes - before < 1.5 * 256 * 256 * 4


def test_one_of_the_sibling_weights_may_be_overridden(vulkan_device, rng):
    w, feeds = Writer(rng), {"x": normal(rng, (3, WIDTH)), "c1": normal(rng, (WIDTH, WIDTH))}
    made = w.model(feeds, w.Concat(*(w.MatMul("x", w.weight(WIDTH, WIDTH)) for _ in "qkv"), axis=1))
    session = gpurt.InferenceSession(made)
    for given in ({"x": feeds["x"]}, feeds):
        assert_alike(session.run(None, given), oracle(made).run(None, given))
