"""Recipes for products and convolutions."""

from functools import partial

import numpy as np

import gpurt
from gpurt import nn
from tests import references
from tests.recipes import quant_products
from tests.references.convolution import conv, conv_transpose
from tests.support import (
    DTYPES,
    EPS,
    assert_rounded,
    in_float64,
    normal,
    run,
)

LONG = 20_000  # So deep a sum, with so few outputs, is split on any device.
ACTIVATIONS = {
    None: (lambda y: y, lambda y: y),
    "RELU": (nn.relu, references.relu),
    "RELU6": (nn.relu6, lambda y: np.clip(y, 0, 6)),
}


def _fused(
    rng, product, reference, shapes, precision, sums, activation, layout="dense", constant=False
):
    """Adds an epilogue to a product, for `compile` to fuse."""
    operands = [3 * normal(rng, shape, DTYPES[precision]) for shape in shapes]  # Some sums pass 6.
    shape = in_float64(reference, *operands).shape
    per_column = (shape[1], *[1] * (len(shape) - 2))
    addends = {None: [], "BIAS": [per_column], "BIAS_RESIDUAL": [per_column, shape]}[sums]
    operands += [normal(rng, shape, DTYPES[precision]) for shape in addends]

    def layer(product, activate, a, b, *addends):
        return activate(sum(addends, product(a, b)))

    activate, activated = ACTIVATIONS[activation]
    weight = gpurt.constant(operands[1])
    on_device = (lambda a, _: product(a, weight)) if constant else product
    got = run(partial(layer, on_device, activate), *operands, layout=layout, compiled=True)
    error = 4 * EPS * in_float64(partial(layer, reference, np.abs), *map(np.abs, operands))
    want = in_float64(partial(layer, reference, activated), *operands)
    assert_rounded(got, want, DTYPES[precision], error=error)


def gemm(
    algorithm, rng, precision, operands=None, sums=None, activation=None, depth=8, weights=None
):
    if weights and weights != "FRAGMENTS":
        quant_products.product(rng, operands, precision, weights, algorithm=algorithm)
        return
    if sums == "PARTIAL":
        sums, depth = None, LONG
    function, reference, shapes = {
        None: (gpurt.matmul, np.matmul, [(7, depth), (depth, 8)]),
        "TRANSPOSE": (nn.linear, references.linear, [(7, depth), (8, depth)]),
        "CONV": (nn.conv2d, references.conv2d, [(1, depth // 2, 3, 4), (8, depth // 2, 2, 1)]),
    }[operands]
    product = partial(function, algorithm=algorithm)
    _fused(
        rng, product, reference, shapes, precision, sums, activation, "channels_last", bool(weights)
    )


def fragments(rng, operands=None):
    gemm("cooperative", rng, "FP16", operands, weights="FRAGMENTS")


def on_maps(case, rng, precision, tile=None, sums=None, activation=None, storage=None):
    (function, reference), algorithm, shapes, options = case
    algorithm += f"_{tile.lower()}" if tile else ""

    def product(x, weight):
        x = gpurt.Image.from_tensor(x) if storage else x
        return function(x, weight, **options, algorithm=algorithm)

    sums = "BIAS_RESIDUAL" if sums else "BIAS"
    _fused(rng, product, partial(reference, **options), shapes, precision, sums, activation)


def peaks(rng):
    """A norm must stay out of these weights, for the sake of one of them."""
    weight, x = normal(rng, (37, 31, 1, 1), "float16"), np.full((1, 31, 1, 2), 2**-8, "float16")
    weight[-1, -1] = -40_000
    mean, variance = np.zeros(37, "float32"), np.full(37, 0.25, "float32")

    def layers(library, x, weight, *statistics):
        return library.batch_norm(library.conv2d(x, weight), *statistics, eps=0)

    constants = [gpurt.constant(host) for host in (weight, mean, variance)]
    got = run(lambda x: layers(nn, x, *constants), x, compiled=True)
    want = in_float64(partial(layers, references), x, weight, mean, variance)
    assert_rounded(got, want, "float16", error=1e-6)


FORWARD, TRANSPOSED = (nn.conv2d, conv), (nn.conv_transpose2d, conv_transpose)
UNEVEN = {"stride": (2, 3), "padding": ((1, 0), (2, 1)), "dilation": (1, 2)}
# The layer and its reference, the algorithm, the shapes of the input and the weight, and options.
MAP_CASES = {
    "direct": (FORWARD, "direct", [(2, 5, 7, 11), (7, 5, 3, 2)], UNEVEN),
    "pointwise": (FORWARD, "pointwise", [(2, 7, 3, 11), (11, 7, 1, 1)], {}),
    "strips": (FORWARD, "gemm", [(2, 2, 7, 23), (7, 2, 3, 5)], UNEVEN),
    "depthwise": (FORWARD, "depthwise", [(2, 6, 5, 7), (6, 1, 3, 3)], {"padding": 1, "groups": 6}),
    "im2col": (FORWARD, "im2col", [(2, 5, 7, 11), (7, 5, 3, 2)], UNEVEN),
    "col2im": (TRANSPOSED, "col2im", [(2, 5, 3, 7), (5, 7, 3, 4)], UNEVEN),
    "depthwise_transposed": (
        TRANSPOSED,
        "depthwise",
        [(2, 6, 3, 7), (6, 1, 3, 4)],
        UNEVEN | {"groups": 6},
    ),
}
RECIPES = {
    "gemm/portable.comp": partial(gemm, "portable"),
    "gemm/tiled.comp": partial(gemm, "tiled"),
    "gemm/cooperative.comp": partial(gemm, "cooperative"),
    "gemm/fragments.comp": fragments,
    "gemm/finish.comp": partial(gemm, "portable", depth=LONG),
    "conv/peaks.comp": peaks,
    **{f"conv/{name}.comp": partial(on_maps, case) for name, case in MAP_CASES.items()},
}
