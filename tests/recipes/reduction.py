"""Recipes for reductions and norms."""

from functools import partial

import numpy as np

import gpurt
from gpurt import nn
from tests import references
from tests.support import (
    DTYPES,
    assert_rounded,
    in_float64,
    normal,
    run,
)

OTHER = {"float32": "float16", "float16": "float32"}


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
    "reduction/reduce.comp": reduce,
    "reduction/softmax.comp": softmax,
}
