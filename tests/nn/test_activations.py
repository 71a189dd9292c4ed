"""The activations' arguments. `tests/ops/test_math.py` bounds their errors."""

import numpy as np
import pytest

import gpurt
from gpurt import ArgumentError, ShapeError, nn
from tests.references.elementwise import elu, softplus
from tests.support import FLOATS, assert_identical, assert_rounded, in_float64, normal, run

# A name, its arguments after the input, and the reference.
CASES = [
    ("relu", (), lambda x: np.maximum(x, 0)),
    ("hardtanh", (), lambda x: np.clip(x, -1, 1)),
    ("hardtanh", (-2, 0.5), lambda x: np.clip(x, -2, 0.5)),
    ("leaky_relu", (0.3,), lambda x: np.where(x < 0, 0.3 * x, x)),
    ("elu", (0.7,), lambda x: elu(x, 0.7)),
    ("celu", (2,), lambda x: elu(x, 2, rate=0.5)),
    ("celu", (-2,), lambda x: elu(x, -2, rate=-0.5)),
    ("selu", (), lambda x: elu(x, 1.6732632423543772, 1.0507009873554805)),
    ("softplus", (2, 3), lambda x: softplus(x, 2, 3)),
    ("softplus", (-0.5,), lambda x: softplus(x, -0.5)),
    ("tanh", (), np.tanh),
]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("name", "arguments", "reference"), CASES)
def test_arguments(execute, rng, name, arguments, reference, dtype):
    x = 4 * normal(rng, (7, 37), dtype)
    got = execute(lambda x: getattr(nn, name)(x, *arguments), x)
    assert_rounded(got, in_float64(reference, x), dtype, ulps=4 if dtype == "float32" else 80)


@pytest.mark.parametrize(
    "name", ["relu", "relu6", "hardtanh", "leaky_relu", "elu", "selu", "celu", "silu", "mish"]
)
def test_in_place(device, rng, name):
    x = gpurt.asarray(4 * normal(rng, 37))
    want = getattr(nn, name)(x).numpy()
    assert getattr(nn, name)(x, inplace=True) is x
    assert_identical(x.numpy(), want)


def test_integers_are_clipped_as_integers(device):
    x = np.int64([-3, 4, 2**53 + 1])
    assert_identical(run(nn.relu, x), np.maximum(x, 0))
    assert_identical(run(nn.relu6, x), np.clip(x, 0, 6))
    assert_identical(run(nn.hardtanh, x), np.clip(x, -1, 1))
    assert run(nn.sigmoid, x.astype("int8")).dtype == "float32"


@pytest.mark.parametrize(("shape", "slopes"), [((), 1), ((5,), 1), ((2, 3), 3), ((2, 3, 5, 7), 3)])
def test_prelu_has_a_slope_for_each_channel(execute, rng, shape, slopes):
    x, weight = normal(rng, shape), normal(rng, slopes)
    slope = weight.reshape(-1, *[1] * (len(shape) - 2)) if slopes > 1 else weight[0]
    assert_identical(execute(nn.prelu, x, weight), np.where(x < 0, slope * x, x))


def test_glu_halves_the_last_axis(execute, rng):
    x = normal(rng, (3, 10))
    want = in_float64(lambda x: x[:, :5] / (1 + np.exp(-x[:, 5:])), x)
    assert_rounded(execute(nn.glu, x), want, "float32", ulps=5)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: nn.gelu(x, "fast"), ArgumentError, "gelu: approximate must be .*'fast'"),
        (lambda x: nn.hardtanh(x, 2, 1), ArgumentError, "hardtanh: min_val, 2, cannot be above"),
        (lambda x: nn.celu(x, 0), ArgumentError, "celu: divides by alpha"),
        (lambda x: nn.softplus(x, 0), ArgumentError, "softplus: divides by beta"),
        (lambda x: nn.leaky_relu(x, x), ArgumentError, "negative_slope must be a number"),
        (lambda x: nn.relu([1.0], inplace=True), ArgumentError, "relu: takes a gpurt tensor"),
        (lambda x: nn.silu(x.astype("int8"), inplace=True), ArgumentError, "silu in place"),
        (lambda x: nn.prelu(x, x[:, 0]), ShapeError, r"prelu: .*\(2,\) .*\(2, 3\)"),
        (nn.glu, ShapeError, r"glu: .* must be even, but got \(2, 3\)"),
    ],
)
def test_refusals(device, call, error, message):
    with pytest.raises(error, match=message):
        call(gpurt.ones((2, 3)))
