"""Recipes for reductions and norms."""

from functools import partial

import numpy as np

import gpurt
from gpurt import nn
from tests import references
from tests.support import (
    DTYPES,
    assert_identical,
    assert_rounded,
    in_float64,
    normal,
    random_bits,
    run,
)

OTHER = {"float32": "float16", "float16": "float32"}
NAMES = {"SUM": "sum", "SQUARES": "var", "PROD": "prod", "VMAX": "max", "VMIN": "min"}


def reduce(rng, op, axis, type, output=None):
    name, axes = NAMES[op], {"AXIS_INNER": (2,), "AXIS_OUTER": (1,)}[axis]
    if type not in DTYPES:
        x = random_bits(rng, (7, 5, 37), {"INT": "int16", "INT64": "int64"}[type])
        options = {"dtype": x.dtype} if op in ("SUM", "PROD") else {}
        got = run(lambda x: getattr(gpurt, name)(x, axes, **options), x)
        assert_identical(got, getattr(np, name)(x, axes, **options))
        return
    dtype, shape, options = DTYPES[type], (7, 3, 3), {}
    if output == "CAST" and op in ("SUM", "PROD"):
        options = {"dtype": OTHER[dtype]}
    elif output == "CAST" and op != "SQUARES":
        # Two passes over float16 meet in float32: the first casts up, and the last casts down.
        first_is_inner = axis == "AXIS_INNER"
        shape, axes = ((3, 7, 3), (0, 2)) if first_is_inner else ((3, 7, 3, 3), (0, 2))
        if (dtype, axis) == ("float32", "AXIS_INNER"):
            shape, axes = (40_001,), (0,)
        dtype = "float16"
    x = normal(rng, shape, dtype)
    got = run(lambda x: getattr(gpurt, name)(x, axes, **options), x)
    want = in_float64(lambda x: getattr(np, name)(x, axes), x)
    error = 1e-6 if op in ("SUM", "SQUARES") else 0
    assert_rounded(got, want, options.get("dtype", dtype), ulps=2 * (op == "PROD"), error=error)


def normalize(rng, op, axis, precision, affine=None):
    x = normal(rng, (7, 37), DTYPES[precision])
    parameters = normal(rng, ([None, "SCALE", "SCALE_SHIFT"].index(affine), 37), x.dtype)
    along = 37 if op.endswith("NORM") else {"AXIS_INNER": 1, "AXIS_OUTER": 0}[axis]

    def layer(library, x, *parameters):
        return getattr(library, op.lower())(x, along, *parameters)

    want = in_float64(partial(layer, references), x, *parameters)
    got = run(partial(layer, nn), x, *parameters)
    assert_rounded(got, want, x.dtype, ulps=16, error=0 if op == "SOFTMAX" else 1e-6)


def transpose(rng, type):
    x = random_bits(rng, (3, 37, 71), {"INT": "float32", "INT64": "int64"}[type])
    assert_identical(run(lambda x: x.mT.copy(), x), x.swapaxes(1, 2).copy())


RECIPES = {
    "copy/transpose.comp": transpose,
    "reduction/reduce.comp": reduce,
    "reduction/normalize.comp": normalize,
}
