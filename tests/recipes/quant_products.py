"""Recipes for quantized products."""

from functools import partial

import pytest

import gpurt
from gpurt import quant
from tests.quant.products import as_weight, convolution_sums, requantized, spanning, stored
from tests.support import assert_identical, run


def product(rng, operands, precision, weights, products=None, algorithm=None):
    dtype, kind = precision.lower(), weights.removeprefix("BY_").lower()
    algorithm = algorithm or ("dot" if products else "portable")
    if algorithm == "cooperative" and not gpurt.device().capabilities.int8_matrix_shapes:
        pytest.skip("no 8-bit cooperative matrices (int8_matrix_shapes) here")
    if operands == "CONV":
        x, w = stored(rng, (2, 7, 9, 19), dtype), stored(rng, (37, 3, 2, 19), kind)
        options = {"pads": ((1, 2), (0, 1))}
        sums, function = convolution_sums(x, w, 5, **options), partial(quant.conv2d, **options)
    else:
        x, w = stored(rng, (3, 13, 67), dtype), stored(rng, (37, 67), kind)
        sums, function = (x.astype("int64") - 5) @ w.T, quant.fully_connected
    options = {"requant": spanning(rng, sums, dtype), "algorithm": algorithm}
    if kind == "int16":
        got = run(partial(quant.batch_matmul, zero_points=(5, 0), adj_y=True, **options), x, w)
    else:
        got = run(partial(function, w=as_weight(w, kind), input_zero_point=5, **options), x)
    assert_identical(got, requantized(sums, options["requant"], dtype))


RECIPES = {
    "gemm/dot.comp": product,
    "quant/channels.comp": partial(product, operands="CONV", precision="INT8", weights="BY_INT4"),
    "quant/requantize.comp": partial(product, operands=None, precision="INT16", weights="BY_INT16"),
}
