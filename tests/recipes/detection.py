"""Recipes for the kernels that only ONNX's operators on boxes reach."""

import numpy as np

from tests.onnx.support import assert_alike, assert_matches, one_node, oracle, outputs_of
from tests.support import DTYPES, normal


def _boxes(rng, count):
    return np.sort(rng.uniform(0, 12, (count, 2, 2)), axis=1).reshape(count, 4)


def regions(rng, op, type):
    x, boxes, images = normal(rng, (2, 5, 7, 11)), _boxes(rng, 37), rng.integers(2, size=37)
    if op == "VMAX":
        name, options = "MaxRoiPool", {"pooled_shape": [3, 2]}
        floats, integers = [x, np.c_[images, boxes]], []
    else:
        name, options = "RoiAlign", {"output_height": 3, "mode": "avg" if op == "MEAN" else "max"}
        floats, integers = [x, boxes], [images]
    floats = [each.astype(DTYPES[type]) for each in floats]
    made, feeds = one_node(name, [each.astype("float32") for each in floats] + integers, **options)
    want = oracle(made).run(None, feeds)[0].astype(DTYPES[type])
    got = outputs_of(name, floats + integers, **options)
    assert_alike(got, [want], 1e-5 if type == "FP32" else 1e-3)


def suppress(rng):
    boxes = _boxes(rng, 301).astype("float32")[None]
    inputs = [boxes, normal(rng, (1, 3, 301)), [200], np.float32([0.5])]
    assert_matches(*one_node("NonMaxSuppression", inputs))


RECIPES = {"detection/regions.comp": regions, "detection/suppress.comp": suppress}
