"""Recipes for integer and packed products, and for Winograd's transforms."""

from functools import partial

import numpy as np

import gpurt
from gpurt import nn
from tests import references
from tests.recipes.convolution import ACTIVATIONS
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


def _stored(storage, x):
    return gpurt.Image.from_tensor(x) if storage else x


def integer(rng, type):
    dtype = {"INT": "int16", "INT64": "int64"}[type]
    a, b = random_bits(rng, (2, 7, 13), dtype), random_bits(rng, (13, 5), dtype)
    assert_identical(run(gpurt.matmul, a, b), a @ b)


def packed(turned, rng, precision, lines=None, addend=None, activation=None, storage=None):
    """Images are transposed as stacks of matrices, but not as rows.

    Tensors are if they lie so, as the first `turned` operands then do. Two transpose the result.
    """
    if storage and not lines:
        shapes, product = [(5, 6, 3, 2), (7, 36), (7, 1, 1), (5, 7, 1, 1)], nn.linear

        def reference(x, weight):
            return (x.reshape(5, -1) @ weight.T)[..., None, None]
    else:
        batch = (2, 5) if storage else (3,)
        shapes = [(*batch, 7, 9), (9, 6), (6,), (*batch, 7, 6)]
        product, reference = partial(gpurt.matmul, algorithm="packed"), np.matmul
    hosts = [normal(rng, shape, DTYPES[precision]) for shape in shapes[: 4 if addend else 3]]

    activate, activated = ACTIVATIONS[activation]

    def layer(a, b, *addends):
        return activate(sum(addends, product(_stored(storage, a), b)))

    def bare(a, b, *addends):
        return sum(addends, reference(a, b))

    layouts = ["transposed" if lines and at < turned else "dense" for at in range(len(hosts))]
    got = run(layer, *hosts, layout=layouts, compiled=True)
    want = activated(in_float64(bare, *hosts))
    assert_rounded(got, want, DTYPES[precision], error=1e-5)


def tile_product(rng, precision):
    a, b = (normal(rng, shape, DTYPES[precision]) for shape in [(3, 1, 7, 9), (2, 9, 6)])
    assert_sums(run(partial(gpurt.matmul, algorithm="packed"), a, b), np.matmul, a, b)


def winograd(rng, precision, stage=None, activation=None, storage=None):
    hosts = [normal(rng, shape, DTYPES[precision]) for shape in [(2, 5, 7, 9), (6, 5, 3, 3), (6,)]]

    activate, activated = ACTIVATIONS[activation]

    def layer(x, weight, bias):
        y = nn.conv2d(_stored(storage, x), weight, bias, padding=1, algorithm="winograd_f2_3")
        return activate(y)

    want = activated(in_float64(partial(references.conv2d, padding=1), *hosts))
    assert_rounded(run(layer, *hosts, compiled=True), want, DTYPES[precision], error=2e-5)


RECIPES = {
    "products/integer.comp": integer,
    "products/pack.comp": partial(packed, 1),
    "products/tile_product.comp": tile_product,
    "products/unpack.comp": partial(packed, 2),
    "winograd/transform.comp": winograd,
}
