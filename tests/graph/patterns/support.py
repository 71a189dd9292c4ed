"""Captures a function, and works its graph out with NumPy before and after it is rewritten.

That makes no pipelines, so many graphs take little time.
"""

import math
from collections import Counter

import numpy as np

import gpurt
from gpurt._api.tensor import Tensor
from gpurt._core.spec import dense
from gpurt._graph.capture import Recorder, recording
from gpurt._graph.fusion import drop_unused
from gpurt._graph.nodes import derived_constants
from gpurt._graph.patterns import recognize
from gpurt._ops import elementwise
from gpurt._runtime.profiling import profiling
from tests.references import softmax
from tests.references.convolution import conv

_erf = np.vectorize(math.erf, otypes=[float])


def _rms_norm(x, scale=1, shift=0, *, ndim, eps):
    return x / np.sqrt((x * x).mean(tuple(range(-ndim, 0)), keepdims=True) + eps) * scale + shift


def _layer_norm(x, *affine, ndim, eps, groups=1):
    assert groups == 1 or not affine
    return _rms_norm(x - x.mean(tuple(range(-ndim, 0)), keepdims=True), *affine, ndim=ndim, eps=eps)


def _attention(q, k, v, *masks, scale, causal, undefined="blind", hidden=-np.inf):
    assert not causal
    k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], -3) if x.ndim > 2 else x for x in (k, v))
    scores = scale * q @ k.swapaxes(-1, -2)
    for mask in masks:
        scores = np.where(mask, scores, hidden) if mask.dtype == bool else scores + mask
    weights = softmax(scores)
    return (np.nan_to_num(weights) if undefined == "zero" else weights) @ v


def _convolution(x, weight, *addends, window, groups, algorithm):
    padded = np.pad(x, [(0, 0), (0, 0), *zip(window.before, window.after, strict=True)])
    return conv(padded, weight, None, window.stride, 0, window.dilation, groups) + sum(addends)


def _pad(x, margins, mode):
    widths = [margin[:2] for margin in margins]
    if mode != "constant":
        return np.pad(x, widths, mode)
    values = [np.array(margin.constants, "u4").view("f4") for margin in margins]
    return np.pad(x, widths, constant_values=values)


def _tanh_gelu(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


_FUNCTIONS = {
    "copy": lambda x, **_: x,
    "arange": lambda count, start, last, **_: np.linspace(start, last, count),
    "concat": lambda *parts, axis: np.concatenate(parts, axis),
    "matmul": lambda a, b, *addends, **_: a @ b + sum(addends),
    "sum": lambda x, axes, divisor=1, **_: x.sum(axes, keepdims=True) / divisor,
    "mean": lambda x, axes, divisor, **_: x.sum(axes, keepdims=True) / divisor,
    "var": lambda x, c, axes, divisor, **_: ((x - c) ** 2).sum(axes, keepdims=True) / divisor,
    "max": lambda x, axes, **_: x.max(axes, keepdims=True),
    "nan_to_num": lambda x, nan, above, below: np.nan_to_num(
        x, nan=nan, posinf=above, neginf=below
    ),
    "rsqrt": lambda x: x**-0.5,
    "relu": lambda x: np.maximum(x, 0),
    "erf": _erf,
    elementwise.GELU_ERF: lambda x: x / 2 * (1 + _erf(x / math.sqrt(2))),
    elementwise.GELU_TANH: _tanh_gelu,
    "softmax": lambda x, axis: softmax(x, axis),
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "scaled_dot_product_attention": _attention,
    "conv1d": _convolution,
    "conv2d": _convolution,
    "pad": _pad,
}
# The lowerings of the others take it that their output is laid out as `infer` has it.
_WRITING_ANY_ORDER = {"copy", "concat", "scaled_dot_product_attention"}


def _indices(spec):
    grids = np.indices(spec.shape, sparse=True)
    places = spec.offset + sum(
        grid * stride for grid, stride in zip(grids, spec.strides, strict=True)
    )
    return np.broadcast_to(places, spec.shape)


def _evaluated(graph, hosts):
    """Each value is flat, and in float64 unless it is of bools."""
    memory = dict(zip(graph.arguments, (host.ravel() for host in hosts), strict=True))

    def read(value, spec):
        if value not in memory:
            whole = dense((value.nbytes // spec.dtype.itemsize,), spec.dtype)
            memory[value] = Tensor(value.storage, whole).numpy()
        places = _indices(spec)
        assert places.min(initial=0) >= 0
        return memory[value][places].astype(bool if spec.dtype == bool else float)

    for op, ((value, spec),), inputs, attributes, _ in graph.nodes:
        options = dict(attributes)
        if not (op.name in _WRITING_ANY_ORDER or isinstance(op, elementwise.Elementwise)):
            fresh = op.infer(*(use.spec for use in inputs), **options)
            assert np.array_equal(_indices(fresh), _indices(spec))
        if isinstance(op, elementwise.Elementwise):
            assert len({x.spec.dtype for x in inputs if x.spec.dtype.kind == "f"}) <= 1
        function = _FUNCTIONS.get(op) or _FUNCTIONS.get(op.name) or getattr(np, op.name)
        result = function(*(read(*use) for use in inputs), **options)
        assert spec.fills(value.nbytes)
        if value not in graph.mutated:
            assert value not in memory
        memory[value] = np.empty(spec.size)
        memory[value][_indices(spec)] = result
    return [memory[value] for value in graph.results]


def rewritten(function, *hosts, tolerance=1e-5):
    """Checks that rewriting keeps the results, and counts the ops that are left for each run."""
    context, recorder = gpurt.device()._context, Recorder()
    with recording(recorder):
        specs = [dense(host.shape, host.dtype) for host in hosts]
        returned = function(*(Tensor(recorder.argument(context, s.nbytes), s) for s in specs))
    results = returned if isinstance(returned, list | tuple) else [returned]
    graph = recorder.graph
    graph.results += {recorder.value(x._storage) for x in results}.difference(graph.arguments)
    drop_unused(graph)
    with np.errstate(all="ignore"):
        wanted = _evaluated(graph, hosts)
        recognize(graph, context.caps)
        drop_unused(graph)
        for got, want in zip(_evaluated(graph, hosts), wanted, strict=True):
            scale = np.abs(want[np.isfinite(want)]).max(initial=0)
            np.testing.assert_allclose(got, want, 0, tolerance * scale)
    constant = derived_constants(graph.nodes, graph.mutated)
    return Counter(node.op.name for node in graph.nodes if node.outputs[0].value not in constant)


def constant(rng, *shape, dtype="float32"):
    return gpurt.constant(rng.normal(size=shape) / math.sqrt(shape[0]), dtype)


def kernels(device, function, *hosts, tolerance):
    """Checks a replay against eager mode, and gives the kernel of each of its dispatches."""
    tensors, fast = [*map(gpurt.asarray, hosts)], gpurt.compile(function)
    fast(*tensors)
    with profiling(device._context) as profile:
        got = fast(*tensors)
    np.testing.assert_allclose(got.numpy(), function(*tensors).numpy(), tolerance, tolerance)
    return [event.kernel for event in profile.events]
