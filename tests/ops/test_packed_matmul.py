from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import Image, nn, ones
from tests import references
from tests.support import FLOATS, assert_sums, normal, run


@pytest.mark.parametrize("layout", ["dense", "transposed"])
def test_linear_adds_its_bias(device, rng, layout):
    hosts = [normal(rng, shape) for shape in [(2, 5, 19), (7, 19), (7,)]]
    got = run(partial(nn.linear, algorithm="packed"), *hosts, layout=layout)
    assert_sums(got, references.linear, *hosts)


def test_compile_packs_constant_weights_once_and_fuses_what_follows(device, spy, rng):
    weight, x = gpurt.constant(normal(rng, (7, 19))), gpurt.asarray(normal(rng, (5, 19)))
    calls = spy(device)
    gpurt.compile(lambda x: nn.relu(nn.linear(x, weight, algorithm="packed") + 1))(x)
    (stages,) = calls["record"][-1]
    assert sum(map(len, stages)) == 3


@pytest.mark.parametrize(
    ("shapes", "images"),
    [
        ([(2, 5, 7, 9), (9, 6)], [0]),
        ([(2, 5, 7, 9), (5, 9, 6)], [0]),
        ([(7, 9), (2, 5, 9, 6)], [1]),
        ([(2, 5, 7, 9), (2, 5, 9, 6)], [0, 1]),
        ([(2, 1, 8, 4), (1, 8, 4, 1)], [0, 1]),
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", FLOATS)
def test_images_multiply_as_tensors_do(execute, rng, shapes, images, dtype):
    def product(*tensors):
        a, b = (Image.from_tensor(x) if at in images else x for at, x in enumerate(tensors))
        return gpurt.matmul(a, b).to_tensor()

    hosts = [normal(rng, shape, dtype) for shape in shapes]
    assert_sums(execute(product, *hosts), np.matmul, *hosts)


def test_images_are_promoted_as_tensors_are(device, rng):
    a, b = normal(rng, (2, 5, 7, 9), "float16"), normal(rng, (9, 6))
    assert_sums(run(lambda a, b: gpurt.matmul(Image.from_tensor(a), b), a, b), np.matmul, a, b)


def linear_of_image(x, *parameters):
    return nn.linear(Image.from_tensor(x), *parameters).to_tensor()


def test_linear_acts_on_each_row_of_an_image(execute, rng):
    hosts = [normal(rng, shape) for shape in [(2, 5, 7, 9), (6, 9), (6,)]]
    assert_sums(execute(linear_of_image, *hosts), references.linear, *hosts)


@pytest.mark.parametrize("shape", [(1, 8, 1, 1), (5, 6, 3, 2), (2, 3, 9, 1)], ids=str)
def test_linear_flattens_images_for_a_weight_of_their_size(execute, rng, shape):
    def reference(x, weight, bias):
        return references.linear(x.reshape(len(x), -1), weight, bias)[..., None, None]

    hosts = [normal(rng, size) for size in [shape, (7, np.prod(shape[1:])), (7,)]]
    assert_sums(execute(linear_of_image, *hosts), reference, *hosts)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: gpurt.matmul(x, ones(5)), gpurt.ShapeError, "two to four axes"),
        (lambda x: gpurt.matmul(x, x), gpurt.ShapeError, "5 columns, .* 4 rows"),
        (lambda x: nn.linear(x, ones((2, 3))), gpurt.ShapeError, r"5\) .*, 60\)"),
        (lambda x: nn.linear(ones((2, 5)), x), gpurt.Error, "linear: .*[iI]mage"),
        (lambda x: nn.linear(x, ones((2, 5)), algorithm="tiled"), gpurt.Error, "Use 'packed'"),
    ],
)
def test_errors_with_images(device, call, error, message):
    with pytest.raises(error, match=message):
        call(Image.from_tensor(ones((2, 3, 4, 5))))
