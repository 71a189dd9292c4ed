from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import nn
from tests import references
from tests.nn.support import on_images
from tests.support import (
    EPS,
    FLOATS,
    LAYOUTS,
    assert_identical,
    assert_rounded,
    in_float64,
    normal,
    run,
)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("affine", [0, 1, 2], ids=["plain", "weight", "weight_and_bias"])
@pytest.mark.parametrize("shape", [(3, 5), (2, 5, 7), (2, 5, 3, 7), (0, 5, 3)], ids=str)
def test_batch_norm(execute, rng, shape, affine, dtype):
    x, (mean, weight, bias) = normal(rng, shape, dtype), normal(rng, (3, 5), dtype)
    variance = np.array([0, 1e-4, 0.3, 1, 900], dtype)
    statistics = [mean, variance, weight, bias][: 2 + affine]
    reference = partial(references.batch_norm, eps=1e-3)
    largest = in_float64(reference, abs(x), -abs(mean), *map(abs, statistics[1:]))
    got = execute(partial(nn.batch_norm, eps=1e-3), x, *statistics)
    assert_rounded(got, in_float64(reference, x, *statistics), dtype, error=4 * EPS * largest)


def test_batch_norm_keeps_float32_statistics_for_a_float16_input(execute, rng):
    x = normal(rng, (2, 4, 3, 7), "float16")
    mean, variance = np.float32([0, 1e5, 0.1, -1]), np.float32([1e-3, 1e10, 1e6, 1])
    got = execute(nn.batch_norm, x, mean, variance, layout="channels_last")
    assert_rounded(got, in_float64(references.batch_norm, x, mean, variance), "float16", error=2e-5)


def assert_normalized(execute, layer, x, *parameters, layout="dense", error=4e-6):
    got = execute(partial(layer, nn), x, *parameters, layout=layout)
    want = in_float64(partial(layer, references), x, *parameters)
    assert_rounded(got, want, x.dtype, ulps=8, error=error)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("name", "affine"), [("layer_norm", 2), ("rms_norm", 1)])
@pytest.mark.parametrize(
    ("shape", "ndim"),
    [
        ((7, 1), 1),
        ((5, 768), 1),
        ((3, 5, 7), 2),
        ((3, 5, 7), 3),
        ((5, 40_001), 1),
        ((2, 140_001), 1),
    ],
    ids=str,
)
def test_norms_over_the_last_axes(execute, rng, shape, ndim, name, affine, dtype):
    def layer(library, x, *parameters):
        return getattr(library, name)(x, shape[-ndim:], *parameters)

    parameters = normal(rng, (affine, *shape[-ndim:]), dtype)
    assert_normalized(execute, layer, normal(rng, shape, dtype) + 1, *parameters)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(device, rng, layout):
    def layers(library, x, weight, bias, gain):
        return library.group_norm(library.layer_norm(x, (7, 8), weight, bias), 2, gain)

    x, parameters = normal(rng, (3, 6, 7, 8)), normal(rng, (2, 7, 8))
    assert_normalized(run, layers, x, *parameters, normal(rng, 6), layout=layout)


def test_layer_norm_with_a_float32_bias_alone(device, rng):
    def layer(library, x, bias):
        return library.layer_norm(x, 37, None, bias)

    assert_normalized(run, layer, normal(rng, (7, 37), "float16"), normal(rng, 37))


@pytest.mark.parametrize(
    "layer",
    [lambda library, x: library.layer_norm(x, (4, 8)), lambda library, x: library.group_norm(x, 2)],
    ids=["layer_norm", "group_norm"],
)
def test_lines_far_from_zero_or_not_finite_keep_to_themselves(device, rng, layer):
    x = normal(rng, (5, 4, 8))
    x[0], x[1], x[2, 0, 0], x[3, 3, 7] = 1024, rng.integers(-3, 4, (4, 8)) + 2**14, np.nan, np.inf
    assert_normalized(run, layer, x)
    assert_normalized(run, layer, 10_000 * normal(rng, (5, 4, 8), "float16"))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", ["dense", "channels_last"])
@pytest.mark.parametrize(
    ("shape", "groups"), [((2, 6, 5, 7), 3), ((3, 6), 1), ((2, 6, 37), 6)], ids=str
)
def test_group_norm(execute, rng, shape, groups, layout, dtype):
    def layer(library, x, weight, bias):
        return library.group_norm(x, groups, weight, bias)

    parameters = normal(rng, (2, 6), dtype)
    assert_normalized(execute, layer, normal(rng, shape, dtype) + 1, *parameters, layout=layout)


@pytest.mark.parametrize("affine", [0, 1, 2], ids=["plain", "weight", "weight_and_bias"])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("size", [(5, 7), (2, 3), (4, 6), (201, 100)], ids=str)
def test_contiguous_groups_take_one_dispatch(device, dispatches, rng, affine, size, dtype):
    def layer(library, x, *parameters):
        return library.group_norm(x, 3, *parameters)

    parameters = normal(rng, (affine, 6), dtype)
    assert_normalized(run, layer, normal(rng, (2, 6, *size), dtype), *parameters)
    assert len(dispatches) == 1


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "layer",
    [
        lambda library, x, a, b: library.batch_norm(x, a, b, b, a),
        lambda library, x, a, b: library.group_norm(x, 3, a, b),
        lambda library, x, a, b: library.layer_norm(x, 6, a, b),
        lambda library, x, a, _: library.rms_norm(x, 6, a),
    ],
    ids=["batch_norm", "group_norm", "layer_norm", "rms_norm"],
)
def test_images(device, rng, layer, dtype):
    parameters = rng.uniform(0.5, 2, (2, 6)).astype(dtype)
    assert_normalized(on_images(run), layer, normal(rng, (2, 6, 5, 6), dtype), *parameters)


def test_instance_norm_by_its_input_or_by_stored_statistics(device, rng):
    x, (mean, variance) = normal(rng, (2, 5, 3, 7)), abs(normal(rng, (2, 5)))
    want = in_float64(lambda x: references.group_norm(x, 5), x)
    assert_rounded(run(nn.instance_norm, x), want, "float32", error=2e-6)
    got = run(partial(nn.instance_norm, use_input_stats=False), x, mean, variance)
    assert_identical(got, run(nn.batch_norm, x, mean, variance))


@pytest.mark.parametrize("p", [0, 1, 2, 3.5, np.inf, -np.inf])
def test_normalize(device, rng, p):
    x = 1000 * normal(rng, (7, 37), "float16")
    x[3] = 0
    want = in_float64(lambda x: x / np.maximum(np.linalg.norm(x, p, 1, True), 1e-12), x)
    assert_rounded(run(partial(nn.normalize, p=p), x), want, "float16", ulps=32)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(3, 5, 7), (5, 1), (3, 1, 7)], ids=str)
def test_cosine_similarity(execute, rng, shape, dtype):
    def reference(*pair):
        a, b = np.broadcast_arrays(*pair)
        a, b = (x / np.maximum(np.linalg.norm(x, 2, 1, True), 1e-8) for x in (a, b))
        return (a * b).sum(1)

    a, b = 300 * normal(rng, (3, 5, 7), dtype), 300 * normal(rng, shape, dtype)
    a[1] = 0
    got = execute(nn.cosine_similarity, a, b)
    assert_rounded(got, in_float64(reference, a, b), dtype, error=8 * EPS)


@pytest.mark.parametrize("size", [1, 2, 5, 6, 11])
def test_local_response_norm(device, rng, size):
    def reference(x):
        sums = [(x[:, max(c - size // 2, 0) : c + (size + 1) // 2] ** 2).sum(1) for c in range(6)]
        return x / (2 + np.stack(sums, 1) / size / 64) ** 0.75

    x = 300 * normal(rng, (2, 6, 3, 5), "float16")
    got = on_images(run)(partial(nn.local_response_norm, size=size, alpha=1 / 64, k=2), x)
    assert_rounded(got, in_float64(reference, x), "float16", ulps=32)


@pytest.mark.parametrize("shape", [(0, 4, 3), (2, 4, 0), (2, 0, 3)], ids=str)
def test_empty_inputs(execute, shape):
    def layers(x):
        x = nn.rms_norm(nn.layer_norm(x, shape[1:]), shape[2])
        return nn.normalize(nn.instance_norm(nn.local_response_norm(nn.group_norm(x, 2), 3)))

    assert execute(layers, np.zeros(shape, "float32")).shape == shape


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: nn.layer_norm(x, 4), r"layer_norm: normalized_shape .* \(2, 4, 3\).* \(4,\)"),
        (lambda x: nn.rms_norm(x, 3, x[0]), r"rms_norm: weight must have shape \(3,\)"),
        (lambda x: nn.group_norm(x, 3), "num_groups must divide the 4 channels"),
        (lambda x: nn.instance_norm(x[0, 0]), r"must be \(N, C, ...\)"),
    ],
)
def test_shapes_that_do_not_fit(device, call, message):
    with pytest.raises(gpurt.ShapeError, match=message):
        call(gpurt.ones((2, 4, 3)))
