"""Recipes for blocked layouts."""

from gpurt import layouts
from tests.layouts import reference
from tests.support import assert_identical, random_bits, run


def reorder(rng, type):
    x = random_bits(rng, (53, 7, 3), {"INT": "float16", "INT64": "int64"}[type])
    flat = reference.pack(x, "OwI48o2i", padding=1)
    got = run(lambda flat: layouts.reorder(flat, "OwI48o2i", "OIw4i32o4i", x.shape), flat)
    assert_identical(got, reference.pack(x, "OIw4i32o4i"))


RECIPES = {"layout/reorder.comp": reorder}
