"""Recipes for scans, searches and sorts."""

from functools import partial

import numpy as np

import gpurt
from tests.ops import ordering
from tests.ops.ordering import crowded
from tests.support import DTYPES, assert_identical, assert_sums, run

SCANNED = DTYPES | {"INT": "int32", "INT64": "int64", "SCALED": "float32"}
KEYED = {"INT": "float32", "INT64": "int64"}


def scan(rng, op, type, stage=None):
    name, dtype = {"SUM": "cumsum", "PROD": "cumprod"}[op], SCANNED[type]
    shape = (100_003,) if stage or type == "SCALED" else (7, 37)
    function = partial(getattr(gpurt, name), axis=0, dtype=dtype)
    reference = partial(getattr(np, name), axis=0)
    if type.startswith("INT"):
        x = rng.integers(-(2**30), 2**30, shape, dtype) | 1
        assert_identical(run(function, x), reference(x, dtype=dtype))
    elif op == "SUM":
        x = rng.standard_normal(shape).astype(dtype)
        assert_sums(run(function, x), reference, x)
    else:
        x = ordering.exact_factors(rng, shape, dtype)
        assert_identical(run(function, x), reference(x))


def compact(rng):
    mask = rng.random((7, 37, 5)) < 0.3
    for got, want in zip(gpurt.nonzero(gpurt.asarray(mask)), np.nonzero(mask), strict=True):
        assert_identical(got.numpy(), want)


def argmax(rng, type, op=None):
    name, x = (op or "ARGMAX").lower(), crowded(rng, (37, 7), KEYED[type])
    assert_identical(run(partial(getattr(gpurt, name), axis=1), x), getattr(np, name)(x, 1))


def search(rng, type):
    ordered, x = np.sort(crowded(rng, 37, KEYED[type])), crowded(rng, (7, 11), KEYED[type])
    assert_identical(run(gpurt.searchsorted, ordered, x), np.searchsorted(ordered, x))


def sort(size, rng, type, order=None, indices=None):
    x, descending = crowded(rng, (3, size), KEYED[type]), order == "SORT_DESC"
    values, positions = ordering.topk(x, size, largest=descending)
    function, want = (gpurt.argsort, positions) if indices else (gpurt.sort, values)
    assert_identical(run(partial(function, descending=descending), x), want)


RECIPES = {
    "ordering/argmax.comp": argmax,
    "ordering/compact.comp": compact,
    "ordering/merge.comp": partial(sort, 5003),
    "ordering/scan.comp": scan,
    "ordering/search.comp": search,
    "ordering/sort.comp": partial(sort, 37),
}
