"""Recipes for the elementwise template."""

from functools import partial

import numpy as np

import gpurt
from gpurt import nn
from tests import references
from tests.support import (
    DTYPES,
    assert_identical,
    assert_rounded,
    assert_sums,
    in_float64,
    normal,
    random_bits,
    run,
)

OTHER = {"float32": "float16", "float16": "float32"}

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


RECIPES = {
    "elementwise/map.comp": elementwise,
}
