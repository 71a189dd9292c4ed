"""Draws data for depthwise convolutions, pools and LSTMs, and checks them against NumPy."""

import numpy as np

from gpurt import quant
from gpurt._workflows.validation.quantized import reference
from tests.quant.products import as_weight, convolution_sums, requantized, spanning, stored
from tests.support import assert_identical, run

RULES = {"int8": "double32", "int16": "reduced64"}


def depthwise_sums(x, w, zero_point, **options):
    return convolution_sums(x, w.transpose(3, 1, 2, 0), zero_point, **options)


def check_depthwise(rng, layer, dtype, kind="int8", *, layout="dense", compiled=False, **scaling):
    x_shape, w_shape, options = layer
    x, w = stored(rng, x_shape, dtype), stored(rng, w_shape, kind)
    sums = depthwise_sums(x, w, -77, **options)
    bias = rng.standard_normal(w_shape[3]) * abs(sums).max(initial=0) / 8
    bias = bias.astype("int32" if dtype == "int8" else "int64")
    requant, weight = spanning(rng, sums, dtype, **scaling), as_weight(w, kind)

    def conv(x, bias):
        return quant.depthwise_conv2d(
            x, weight, bias, requant=requant, input_zero_point=-77, **options
        )

    got = run(conv, x, bias, layout=[layout, "reversed"], compiled=compiled)
    assert_identical(got, requantized(sums + bias, requant, dtype))


def spread_out(rng, shape, dtype, axes=(1, 2)):
    """Noise about a level that is constant along `axes`, so that means span the range too."""
    levels = stored(rng, [1 if axis in axes else n for axis, n in enumerate(shape)], dtype)
    return levels // 8 * 7 + stored(rng, shape, dtype) // 8


def check_pool(rng, name, geometry, dtype, clamp=None, runner=run):
    shape, *window = geometry
    x = spread_out(rng, shape, dtype)
    got = runner(lambda x: getattr(quant, name)(x, *window, clamp), x)
    assert_identical(got, getattr(reference, name)(x, *window, clamp or reference.limits(dtype)))


def draw_lstm(rng, shape, units, dtype, **changes):
    """The input, weights and options of a layer whose gates range from linear to saturated."""
    top, inputs = np.iinfo(dtype).max, shape[2]
    w, r = stored(rng, (4, units, inputs), "int8"), stored(rng, (4, units, units), "int8")
    biases = rng.normal(0, 20 * top * inputs**0.5, (4, units))
    biases = biases.astype("int32" if dtype == "int8" else "int64")
    options = {
        "input_scale": 1.3 / top,
        "input_weight_scales": rng.uniform(2, 6, 4) / 128 / inputs**0.5,
        "recurrent_weight_scales": rng.uniform(2, 6, 4) / 128 / units**0.5,
        "output_scale": 0.9 / top,
        "cell_scale": 2.0**-11,
        **({"input_zero_point": -9, "output_zero_point": 14} if dtype == "int8" else {}),
    }
    return stored(rng, shape, dtype), (w, r, biases), options | changes


def check_lstm(rng, shape, units, dtype, runner=run, **changes):
    x, weights, options = draw_lstm(rng, shape, units, dtype, **changes)
    want = reference.lstm(x, *weights, **{"rule": RULES[dtype]} | options)
    assert_identical(runner(lambda x: quant.lstm(x, *weights, **options), x), want)
