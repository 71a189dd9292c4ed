import operator
from functools import partial

import numpy as np
import pytest

import gpurt
from tests.support import (
    COOPERATIVE,
    FLOATS,
    LAYOUTS,
    assert_identical,
    assert_sums,
    normal,
    random_bits,
    run,
)

SHAPES = [
    [(1, 1), (1, 1)],
    [(37, 19), (19, 41)],
    [(37, 24), (24, 40)],
    [(19,), (19,)],
    [(19,), (3, 19, 5)],
    [(2, 3, 19), (19,)],
    [(2, 3, 5, 19), (19, 7)],
    [(5, 19), (2, 3, 19, 7)],
    [(2, 1, 5, 8), (3, 8, 8)],
    [(5, 19), (1, 1, 19, 7)],
    [(2, 1, 2, 1, 2, 3, 5), (3, 1, 2, 1, 5, 2)],
    [(0, 3), (3, 5)],
    [(3, 5), (5, 0)],
    [(0, 3, 5), (5, 2)],
    [(2, 3, 0), (0, 5)],
    [(0,), (0,)],
]


@pytest.fixture(params=["portable", "tiled", COOPERATIVE, "packed"])
def family(request, require_algorithm):
    """`matmul` held to one family of kernels, and a dtype that the family takes."""
    require_algorithm(request.param)
    dtype = "float16" if request.param == "cooperative" else "float32"
    return partial(gpurt.matmul, algorithm=request.param), dtype


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_shapes_follow_numpy(execute, rng, shapes, dtype):
    a, b = (normal(rng, shape, dtype) for shape in shapes)
    assert_sums(execute(operator.matmul, a, b), np.matmul, a, b)


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_shapes_of_integer_products(device, rng, shapes):
    a, b = (random_bits(rng, shape, "int8") for shape in shapes)
    assert_identical(run(operator.matmul, a, b), a @ b)


@pytest.mark.parametrize("layout", ["dense", "transposed"])
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_shapes_of_packed_products(device, rng, shapes, layout):
    a, b = (normal(rng, shape) for shape in shapes)
    got = run(partial(gpurt.matmul, algorithm="packed"), a, b, layout=layout)
    assert_sums(got, np.matmul, a, b)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_views_are_read_within_their_bounds(family, rng, layout):
    matmul, dtype = family
    for depth in (24, 19):
        a, b = normal(rng, (2, 13, depth), dtype), normal(rng, (2, depth, 8), dtype)
        assert_sums(run(matmul, a, b, layout=layout), np.matmul, a, b)


def test_broadcast_operands(family, rng):
    matmul, dtype = family
    a, b = normal(rng, (13, 1), dtype), normal(rng, 8, dtype)

    def product(library, matmul, a, b):
        return matmul(library.broadcast_to(a, (13, 24)), library.broadcast_to(b, (2, 24, 8)))

    assert_sums(run(partial(product, gpurt, matmul), a, b), partial(product, np, np.matmul), a, b)


def test_an_empty_sum_is_zero(family):
    matmul, dtype = family
    assert_identical(
        run(matmul, np.ones((3, 0), dtype), np.ones((0, 8), dtype)), np.zeros((3, 8), dtype)
    )


@pytest.mark.parametrize("depth", [19, 24])
def test_nan_and_infinity_stay_in_their_row_and_column(family, rng, depth):
    matmul, dtype = family
    a, b = normal(rng, (13, depth), dtype), normal(rng, (depth, 8), dtype)
    a[0, -1], a[5, 0], a[-1, -1], b[-1, -1], b[0, 2] = np.inf, np.nan, -np.inf, np.inf, np.nan
    assert_sums(run(matmul, a, b), np.matmul, a, b)


@pytest.mark.slow
@pytest.mark.parametrize(("batches", "depth"), [(16, 16_376), (16, 70_001), (1, 300_007)])
def test_very_long_sums_take_every_term(family, rng, batches, depth):
    """With enough batches to fill a CPU, only its limit on loops makes it split the sums."""
    matmul, dtype = family
    a, b = rng.choice([-1, 1], (batches, 2, depth)), rng.choice([-1, 1], (batches, depth, 3))
    assert_identical(run(matmul, a.astype(dtype), b.astype(dtype)), (a @ b).astype(dtype))


def test_rounding_errors_do_not_pile_up_along_a_long_sum(device):
    a, b = np.full((64, 16_000), 0.1, "float32"), np.ones((16_000, 64), "float32")
    np.testing.assert_allclose(run(operator.matmul, a, b), 1600, rtol=1e-4)


def test_float16_sums_may_pass_its_range_on_the_way(family):
    a = np.repeat(np.float16([[256, -256]]), 12, axis=1)
    assert not run(family[0], a, np.full((24, 8), 256, "float16")).any()


def test_float32_operands_keep_all_their_bits(device, rng):
    a = normal(rng, (136, 136))
    assert_identical(run(operator.matmul, a, np.eye(136, dtype="float32")), a)


def test_more_batches_than_a_grid_axis_holds(device, rng):
    a, b = normal(rng, (70_001, 1, 3)), normal(rng, (70_001, 3, 2))
    assert_sums(run(operator.matmul, a, b), np.matmul, a, b)


def test_mixed_dtypes_and_host_operands(device, rng):
    a, b = normal(rng, (5, 7), "float16"), normal(rng, (7, 3))
    assert_sums(run(operator.matmul, a, b), np.matmul, a, b)
    assert_sums(run(lambda b: a @ b, b), np.matmul, a, b)


def test_product_in_place(execute, rng):
    a = normal(rng, (19, 19))
    assert_sums(execute(lambda a: operator.imatmul(a, a), a), np.matmul, a, a)
