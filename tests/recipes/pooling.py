"""Recipes for pooling, padding, resizing and grid sampling."""

import numpy as np

import gpurt
from tests.nn.support import check_grid_sample, check_pool, check_resize, on_images
from tests.quant import spatial
from tests.support import DTYPES, assert_identical, normal, random_bits, run

SHAPE = (2, 5, 7, 11)


def _input(rng, type):
    if type in DTYPES:
        return normal(rng, SHAPE, DTYPES[type])
    return random_bits(rng, SHAPE, {"INT": "int32", "INT64": "int64"}[type])


def _runner(storage):
    return on_images(run) if storage else run


def pool(rng, op, type, windows=None, storage=None):
    if (op, type) == ("MEAN", "INT"):
        spatial.check_pool(rng, "avg_pool2d", (SHAPE, (2, 3), (1, 2), ((1, 0), (1, 2))), "int8")
        return
    name = f"{'adaptive_' if windows else ''}{'avg' if op == 'MEAN' else 'max'}_pool2d"
    options = {"output_size": 3} if windows else {"kernel_size": 3, "stride": 2, "padding": 1}
    options |= {"return_indices": True} if op == "ARGMAX" else {}
    check_pool(_runner(storage), name, options, _input(rng, type))


def pad(rng, type, storage=None):
    x, widths = _input(rng, type), [(0, 0), (0, 0), (1, 2), (3, 1)]
    got = _runner(storage)(lambda x: gpurt.pad(x, widths, constant_values=(-3, 7)), x)
    assert_identical(got, np.pad(x, widths, constant_values=(-3, 7)))


def resize(rng, filter, type, storage=None):
    rule = {
        "NEAREST": {"nearest_mode": "floor"},
        "NEAREST_ROUND": {"nearest_mode": "round_prefer_floor"},
    }.get(filter, {"mode": filter.lower()})
    check_resize(_runner(storage), "resize", {"sizes": (13, 5), **rule}, _input(rng, type))


def grid_sample(rng, filter, type, padding=None, storage=None):
    options = {
        "mode": "nearest" if filter == "NEAREST" else f"bi{filter.lower()}",
        "padding_mode": padding.removeprefix("PAD_MODE_").lower() if padding else "border",
    }
    check_grid_sample(_runner(storage), options, _input(rng, type), normal(rng, (2, 3, 13, 2)))


RECIPES = {
    "sampling/grid_sample.comp": grid_sample,
    "sampling/pad.comp": pad,
    "sampling/resize.comp": resize,
    "window/pool.comp": pool,
}
