"""Every shipped variant is reached through the public API, by a call derived from its labels."""

from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import nn
from gpurt._compiler.library import shipped_variants
from tests import references
from tests.support import (
    assert_identical,
    assert_rounded,
    assert_sums,
    in_float64,
    normal,
    random_bits,
    run,
)

DTYPES = {"FP32": "float32", "FP16": "float16"}
OTHER = {"float32": "float16", "float16": "float32"}
LONG = 20_000  # So deep a sum, with so few outputs, is split on any device.

# The function, its reference, its arity and the float32 steps that it may be off.
MAPS = {
    "NEG": (gpurt.negative, np.negative, 1, 0),
    "ABS": (gpurt.abs, np.abs, 1, 0),
    "SQRT": (gpurt.sqrt, np.sqrt, 1, 3),
    "EXP": (gpurt.exp, np.exp, 1, 8),
    "LOG": (gpurt.log, np.log, 1, 8),
    "RELU": (nn.relu, references.relu, 1, 0),
    "ADD": (gpurt.add, np.add, 2, 0.5),
    "SUB": (gpurt.subtract, np.subtract, 2, 0.5),
    "MUL": (gpurt.multiply, np.multiply, 2, 0.5),
    "DIV": (gpurt.divide, np.divide, 2, 1),
    "POW": (gpurt.pow, np.power, 2, 32),
    "VMAX": (gpurt.maximum, np.maximum, 2, 0),
    "VMIN": (gpurt.minimum, np.minimum, 2, 0),
}


def elementwise(rng, type, op=None):
    if op is None:
        x = random_bits(rng, (7, 37), f"uint{type.removeprefix('BITS')}")
        assert_identical(run(gpurt.Tensor.copy, x), x)
        return
    dtype = DTYPES[type]
    if op == "CAST":
        x = normal(rng, (7, 37), dtype)
        assert_identical(run(lambda x: x.astype(OTHER[dtype]), x), x.astype(OTHER[dtype]))
    elif op == "PAD":
        a, b = normal(rng, (5, 7), dtype), normal(rng, (7, 3), dtype)
        assert_sums(run(gpurt.matmul, a, b), np.matmul, a, b)
    elif op in ("SCALE", "SCALE_SHIFT"):
        _batch_norm(rng, dtype, folded=op == "SCALE")
    else:
        function, reference, arity, ulps = MAPS[op]
        xs = [normal(rng, (7, 37), dtype) for _ in range(arity)]
        assert_rounded(run(function, *xs), in_float64(reference, *xs), dtype, ulps=ulps)


def _batch_norm(rng, dtype, folded):
    # Whole numbers and powers of two, which folding into float16 weights does not round.
    x, w, mean = (rng.integers(-4, 5, s).astype(dtype) for s in [(2, 8, 3, 5), (3, 8, 1, 1), 3])
    variance = np.array([0.25, 4, 16], dtype)

    def layers(library, x, w, mean, variance):
        return library.batch_norm(library.conv2d(x, w), mean, variance, eps=0)

    got = run(partial(layers, nn), x, w, mean, variance, compiled=folded)
    want = in_float64(partial(layers, references), x, w, mean, variance)
    assert_rounded(got, want, dtype, error=1e-4)


def _fused(rng, product, reference, shapes, precision, sums, activation, layout="dense"):
    """Adds an epilogue to a product, for `compile` to fuse."""
    operands = [normal(rng, shape, DTYPES[precision]) for shape in shapes]
    shape = in_float64(reference, *operands).shape
    per_column = (shape[1], *[1] * (len(shape) - 2))
    addends = {None: [], "BIAS": [per_column], "BIAS_RESIDUAL": [per_column, shape]}[sums]
    operands += [normal(rng, shape, DTYPES[precision]) for shape in addends]

    def layer(product, relu, a, b, *addends):
        y = sum(addends, product(a, b))
        return {None: lambda y: y, "RELU": relu}[activation](y)

    got = run(partial(layer, product, nn.relu), *operands, layout=layout, compiled=True)
    assert_sums(got, partial(layer, reference, references.relu), *operands)


def gemm(algorithm, rng, precision, operands=None, sums=None, activation=None, depth=8):
    if sums == "PARTIAL":
        sums, depth = None, LONG
    function, reference, shapes = {
        None: (gpurt.matmul, np.matmul, [(7, depth), (depth, 8)]),
        "TRANSPOSE": (nn.linear, references.linear, [(7, depth), (8, depth)]),
        "CONV": (nn.conv2d, references.conv2d, [(1, depth // 2, 3, 4), (8, depth // 2, 2, 1)]),
    }[operands]
    product = partial(function, algorithm=algorithm)
    _fused(rng, product, reference, shapes, precision, sums, activation, "channels_last")


def depthwise(rng, precision, sums=None, activation=None):
    layers = (partial(library.conv2d, padding=1, groups=6) for library in (nn, references))
    _fused(rng, *layers, [(2, 6, 5, 7), (6, 1, 3, 3)], precision, sums, activation)


def pool(rng, op, precision, windows=None):
    name = {
        ("VMAX", None): "max_pool2d",
        ("MEAN", None): "avg_pool2d",
        ("MEAN", "ADAPTIVE"): "adaptive_avg_pool2d",
    }[op, windows]
    x = normal(rng, (2, 5, 7, 11), DTYPES[precision])
    got = run(lambda x: getattr(nn, name)(x, 3), x)
    assert_sums(got, lambda x: getattr(references, name)(x, 3), x)


def reduce(rng, op, axis, precision, output=None):
    name = {"SUM": "sum", "PROD": "prod", "VMAX": "max", "VMIN": "min"}[op]
    dtype, axes = DTYPES[precision], {"AXIS_INNER": (2,), "AXIS_OUTER": (1,)}[axis]
    shape, options = (7, 3, 3), {}
    if output == "CAST" and op in ("SUM", "PROD"):
        options = {"dtype": OTHER[dtype]}
    elif output == "CAST":
        # Two passes over float16 meet in float32: the first casts up, and the last casts down.
        first_is_inner = axis == "AXIS_INNER"
        shape, axes = ((3, 7, 3), (0, 2)) if first_is_inner else ((3, 7, 3, 3), (0, 2))
        if (dtype, axis) == ("float32", "AXIS_INNER"):
            shape, axes = (40_001,), (0,)
        dtype = "float16"
    x = normal(rng, shape, dtype)
    got = run(lambda x: getattr(gpurt, name)(x, axes, **options), x)
    want = in_float64(lambda x: getattr(np, name)(x, axes), x)
    error = 1e-6 if op == "SUM" else 0
    assert_rounded(got, want, options.get("dtype", dtype), ulps=2 * (op == "PROD"), error=error)


def softmax(rng, axis, precision):
    dim = {"AXIS_INNER": 1, "AXIS_OUTER": 0}[axis]
    x = normal(rng, (7, 37), DTYPES[precision])
    want = in_float64(partial(references.softmax, dim=dim), x)
    assert_rounded(run(partial(nn.softmax, dim=dim), x), want, x.dtype, ulps=16)


RECIPES = {
    "elementwise/map.comp": elementwise,
    "gemm/portable.comp": partial(gemm, "portable"),
    "gemm/tiled.comp": partial(gemm, "tiled"),
    "gemm/cooperative.comp": partial(gemm, "cooperative"),
    "gemm/finish.comp": partial(gemm, "portable", depth=LONG),
    "window/depthwise.comp": depthwise,
    "window/pool.comp": pool,
    "reduction/reduce.comp": reduce,
    "reduction/softmax.comp": softmax,
}


@pytest.mark.parametrize("variant", shipped_variants(), ids=lambda variant: variant.name)
def test_variant_is_reached_and_right(device, dispatches, require_algorithm, rng, variant):
    if missing := variant.requires - device.capabilities.features:
        pytest.skip(f"no {', '.join(sorted(missing))} here under the {device.driver} driver")
    if "CooperativeMatrixKHR" in variant.requires:
        require_algorithm("cooperative")
    RECIPES[variant.template](rng, **variant.choices)
    assert variant.name in [dispatch.shader.name for dispatch in dispatches]
