"""Recipes for blocked layouts, and for joins."""

import numpy as np

import gpurt
from gpurt import layouts
from tests.layouts import reference
from tests.support import assert_identical, random_bits, run


def reorder(rng, type):
    x = random_bits(rng, (53, 7, 3), {"INT": "float16", "INT64": "int64"}[type])
    flat = reference.pack(x, "OwI48o2i", padding=1)
    got = run(lambda flat: layouts.reorder(flat, "OwI48o2i", "OIw4i32o4i", x.shape), flat)
    assert_identical(got, reference.pack(x, "OIw4i32o4i"))


def join(rng):
    parts = [random_bits(rng, (5, 7, width), "float16") for width in (8, 24, 4)]
    assert_identical(run(lambda *xs: gpurt.concat(xs, 2), *parts), np.concatenate(parts, 2))


RECIPES = {"layout/reorder.comp": reorder, "copy/join.comp": join}
