"""Recipes for pooling."""

from gpurt import nn
from tests import references
from tests.support import (
    DTYPES,
    assert_sums,
    normal,
    run,
)


def pool(rng, op, precision, windows=None):
    name = {
        ("VMAX", None): "max_pool2d",
        ("MEAN", None): "avg_pool2d",
        ("MEAN", "ADAPTIVE"): "adaptive_avg_pool2d",
    }[op, windows]
    x = normal(rng, (2, 5, 7, 11), DTYPES[precision])
    got = run(lambda x: getattr(nn, name)(x, 3), x)
    assert_sums(got, lambda x: getattr(references, name)(x, 3), x)


RECIPES = {
    "window/pool.comp": pool,
}
