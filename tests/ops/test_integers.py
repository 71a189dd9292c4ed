"""Integer and bool arithmetic is NumPy's, bit for bit."""

import operator

import numpy as np
import pytest

import gpurt
from tests.references.elementwise import INTEGER_FUNCTIONS, check_exactly, integers
from tests.support import assert_identical, random_bits, run

COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("name", INTEGER_FUNCTIONS)
def test_edges_of_each_width(vulkan_device, rng, name, dtype):
    function = INTEGER_FUNCTIONS[name]
    check_exactly(run, function, *np.meshgrid(*[integers(rng, dtype)] * function.arity))


@pytest.mark.parametrize(
    "dtypes",
    [("uint8", "int8"), ("uint32", "int16"), ("bool", "int32"), ("uint8", "uint64")],
    ids=str,
)
@pytest.mark.parametrize("name", ["FLOOR_DIV", "SHIFT_RIGHT", "LESS"])
def test_mixed_dtypes_need_no_cast(device, dispatches, rng, name, dtypes):
    xs = np.meshgrid(*(integers(rng, dtype) for dtype in dtypes))
    check_exactly(run, INTEGER_FUNCTIONS[name], *xs)
    assert len(dispatches) == 1


@pytest.mark.parametrize(
    "name", ["add", "multiply", "maximum", "floor_divide", "pow", "bitwise_xor", "less"]
)
def test_bools(device, name):
    a, b = np.meshgrid([False, True], [False, True])
    with np.errstate(divide="ignore"):
        assert_identical(run(getattr(gpurt, name), a, b), getattr(np, name)(a, b))


@pytest.mark.parametrize("name", ["logical_and", "logical_or", "logical_xor"])
def test_logic_takes_any_dtype(execute, name):
    a, b = np.meshgrid(np.float32([0, -0.0, 0.5, np.nan]), np.int64([0, 2**32]))
    assert_identical(execute(getattr(gpurt, name), a, b), getattr(np, name)(a, b))
    assert_identical(execute(gpurt.logical_not, a), np.logical_not(a))


@pytest.mark.parametrize(
    "name", ["ceil", "floor", "round", "trunc", "isnan", "isfinite", "signbit"]
)
def test_integers_are_whole_and_finite(device, name):
    x = np.int64([-(2**63), -1, 0, 2**53 + 1])
    assert_identical(run(getattr(gpurt, name), x), x if name[0] in "cfrt" else getattr(np, name)(x))


@pytest.mark.parametrize("compare", COMPARISONS)
def test_uint64_compares_exactly_with_signed_integers(device, rng, compare):
    a, b = np.meshgrid(integers(rng, "int64"), integers(rng, "uint64"))
    assert_identical(run(compare, a, b), compare(a, b))
    assert_identical(run(lambda b: compare(b, a), b), compare(b, a))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64"])
def test_numbers_compare_exactly_with_integers(device, rng, dtype):
    x = integers(rng, dtype)
    tensor = gpurt.asarray(x)
    numbers = [1, -1, 128, 2**64 - 1, 2**64, -(10**400), 0.5, -1.5, 2.0**64, np.inf, np.nan]
    for compare in COMPARISONS:
        for number in numbers:
            assert compare(tensor, number).tolist() == [compare(v, number) for v in x.tolist()]
        assert compare(np.int64(-1), tensor).tolist() == [compare(-1, v) for v in x.tolist()]


@pytest.mark.parametrize("dtype", ["bool", "float16", "float32", "int64"])
def test_where_broadcasts_and_keeps_bits(execute, rng, dtype):
    chosen = random_bits(rng, (3, 1, 7), "bool")
    a, b = random_bits(rng, (5, 1), dtype), random_bits(rng, 7, dtype)
    assert_identical(execute(gpurt.where, chosen, a, b), np.where(chosen, a, b))


def test_where_promotes(device):
    chosen, a = np.float32([0, 0.5, 0]), np.int8([-1, -2, -3])
    assert_identical(run(gpurt.where, chosen, a, a.astype("uint8")), np.int16([255, -2, 253]))
    assert_identical(
        run(lambda c, a: gpurt.where(c, a, 0.5), chosen, a), np.float32([0.5, -2, 0.5])
    )
