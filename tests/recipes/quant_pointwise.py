"""Recipes for elementwise functions and softmax of stored integers."""

import numpy as np
from numpy.testing import assert_array_equal

import gpurt
from gpurt import quant
from gpurt._api.execute import apply
from gpurt._ops.quant.pointwise import DEQUANTIZE, QUANTIZE, QUANTIZE_SUMS, QUOTIENT
from tests.quant import pointwise_reference as reference
from tests.support import random_bits

SHAPE = (37, 61)
COMBINING = {"ADD": "add", "SUB": "subtract", "MUL": "multiply"}
SQUASHING = {"SIGMOID": "logistic", "TANH": "tanh", "LOOKUP": "tanh"}


def mapped(rng, op, ties=None, type=None):
    x = random_bits(rng, SHAPE, np.int16 if op in ("SIGMOID", "TANH") else np.int8)
    if type:
        got, want = converted(rng, x, op, ties, np.float16 if type == "FP16" else np.float32)
    elif op == "QUOTIENT":
        a, b = rng.lognormal(0, 9, (2, *SHAPE)).astype(np.float32)
        got, want = apply(QUOTIENT, gpurt.asarray(a), gpurt.asarray(b)), a / b
    elif op == "QUANTIZE_SUMS":
        sums, factor = rng.integers(-999, 999, SHAPE, np.int32), np.float32(x[0]) / 512
        operands = map(gpurt.asarray, (sums, factor, x[1]))
        got = apply(QUANTIZE_SUMS, *operands, dtype=gpurt.int8, clamp=(-128, 127))
        want = (np.rint(np.float32(sums) * factor) + x[1]).clip(-128, 127).astype(np.int8)
    elif op in COMBINING:
        other, name = random_bits(rng, SHAPE[1:], np.int8), COMBINING[op]
        options = {"scales": (0.02, 0.03), "zero_points": (3, -7), "output_scale": 0.041}
        got = getattr(quant, name)(gpurt.asarray(x), gpurt.asarray(other), **options)
        want = reference.combine(name, x, other, **options)
    elif op in SQUASHING:
        name, scale = SQUASHING[op], 5.3 / np.iinfo(x.dtype).max
        got = getattr(quant, name)(gpurt.asarray(x), scale=scale)
        want = reference.squash(name, x, scale=scale)
    else:
        got = quant.quantize(gpurt.asarray(x), 0.3, 100, np.uint8, input_scale=0.4)
        want = reference.quantize(x, 0.3, 100, np.uint8, input_scale=0.4)
    assert_array_equal(got.numpy(), want, strict=True)


def converted(rng, x, op, ties, floats):
    """With a scale and a zero point for each column, where the public functions take only one."""
    scale, zero_point = rng.uniform(0.1, 1, SHAPE[1]).astype(floats), x[0] // 2
    both = gpurt.asarray(scale), gpurt.asarray(zero_point)
    if op == "DEQUANTIZE":
        return apply(DEQUANTIZE, gpurt.asarray(x), *both), (x.astype(floats) - zero_point) * scale
    x = (x.astype(floats) + floats(0.5)) * scale
    if not ties:
        return quant.quantize(gpurt.asarray(x), scale[0], 3), reference.quantize(x, scale[0], 3)
    options = {"dtype": gpurt.int8, "clamp": (-100, 90)}
    got = apply(QUANTIZE, gpurt.asarray(x), *both, **options, ties_to_even=True)
    return got, reference.quantize_to_even(x, scale, zero_point, **options)


def softmax(rng, input, axis):
    x = random_bits(rng, SHAPE, input.lower())
    scale = 5.3 / np.iinfo(x.dtype).max
    got = quant.softmax(gpurt.asarray(x), scale=scale)
    assert_array_equal(got.numpy(), reference.softmax(x, scale=scale), strict=True)


RECIPES = {"quant/map.comp": mapped, "quant/softmax.comp": softmax}
