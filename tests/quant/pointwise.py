"""Checks a pointwise function against NumPy, or against a one-operator model in tflite-micro."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpurt import quant
from tests import support
from tests.quant import pointwise_reference as reference
from tests.tflite import oracle

REFERENCES = {
    **{name: partial(reference.combine, name) for name in ("add", "subtract", "multiply")},
    **{name: partial(reference.squash, name) for name in ("logistic", "tanh")},
    **{name: getattr(reference, name) for name in ("softmax", "quantize", "dequantize")},
}
_OPERATORS = {"subtract": "SUB", "multiply": "MUL"}
_FIXED_OUTPUTS = {
    ("softmax", "int8", "int8"): (2**-8, -128),
    ("softmax", "int8", "int16"): (2**-16, -32768),
    ("logistic", "int8", "int8"): (2**-8, -128),
    ("tanh", "int8", "int8"): (2**-7, 0),
}


def every(dtype):
    limits = np.iinfo(dtype)
    return np.arange(limits.min, limits.max + 1).astype(dtype)


def spread(rng, least, most, count=None):
    """Scales, evenly by their logarithm."""
    return np.float32(np.exp(rng.uniform(np.log(least), np.log(most), count)))


def agrees(name, *hosts, execute=support.run, layout="dense", **options):
    """Gives the result, which equals NumPy's."""
    got = execute(partial(getattr(quant, name), **options), *hosts, layout=layout)
    assert_array_equal(got, REFERENCES[name](*hosts, **options), str(options), strict=True)
    return got


def agrees_with_micro(name, *hosts, **options):
    got = support.run(partial(getattr(quant, name), **options), *hosts)
    inputs, output = _quantizations(name, hosts[0].dtype.name, got.dtype.name, options)
    operator = oracle.Operator(
        _OPERATORS.get(name, name.upper()),
        [oracle.Tensor(x.shape, x.dtype, *each) for x, each in zip(hosts, inputs, strict=True)],
        oracle.Tensor(got.shape, got.dtype, *output),
        **({"beta": options.get("beta", 1.0)} if name == "softmax" else {}),
    )
    (want,) = oracle.run(oracle.build(operator), *hosts)
    assert_array_equal(got, want, str(options), strict=True)
    return got


def _quantizations(name, source, target, options):
    def pair(prefix=""):
        return options.get(f"{prefix}scale"), options.get(f"{prefix}zero_point", 0)

    if "scales" in options:
        return list(zip(options["scales"], options["zero_points"], strict=True)), pair("output_")
    if name == "quantize":
        return [pair("input_")], pair()
    if name == "dequantize":
        return [pair()], ()
    return [pair()], _FIXED_OUTPUTS.get((name, source, target), (2**-15, 0))


either_oracle = pytest.mark.parametrize(
    "check", [agrees, agrees_with_micro], ids=["numpy", "tflite-micro"]
)
