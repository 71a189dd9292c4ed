"""Recipes for products and convolutions."""

from functools import partial

import numpy as np

import gpurt
from gpurt import nn
from tests import references
from tests.support import (
    DTYPES,
    assert_sums,
    in_float64,
    normal,
    run,
)

LONG = 20_000  # So deep a sum, with so few outputs, is split on any device.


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


RECIPES = {
    "gemm/portable.comp": partial(gemm, "portable"),
    "gemm/tiled.comp": partial(gemm, "tiled"),
    "gemm/cooperative.comp": partial(gemm, "cooperative"),
    "gemm/finish.comp": partial(gemm, "portable", depth=LONG),
    "window/depthwise.comp": depthwise,
}
