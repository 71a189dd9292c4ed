from math import inf, nan

import numpy as np
import pytest

from gpurt._workflows.comparison import Comparison, compare, compare_all


def floats(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    "x", [floats(1, nan, inf, -inf), floats(), floats(0, 0), np.array(1.5), np.array([True, False])]
)
def test_an_array_agrees_with_itself(x):
    assert compare(x, x.copy(), 0) == Comparison(0)


def test_an_error_is_a_share_of_the_largest_finite_value():
    got, want = floats(inf, -8, 0.5, 0.25), floats(inf, -8, 0, 0)
    assert compare(got, want, 1 / 16) == Comparison(1 / 16)
    fault = "2 of 4 values differ; the worst is 0.5 at [2], which should be 0.0"
    assert compare(got, want, 0.01) == Comparison(1 / 16, fault)


def test_where_zeros_are_expected_the_error_is_absolute():
    assert compare(floats(0.5), floats(0), 0.1).largest_error == 0.5


@pytest.mark.parametrize("pair", [(nan, 1), (1, nan), (inf, 1), (1, inf), (inf, -inf), (nan, inf)])
def test_nan_and_infinities_must_match(pair):
    comparison = compare(floats(2, pair[0]), floats(2, pair[1]), 1e9)
    assert comparison.largest_error == inf
    assert "at [1]" in comparison.fault


@pytest.mark.parametrize(
    ("got", "want", "dtype", "error"),
    [
        (2**62 + 1, 2**62, "int64", 1),
        (-128, 127, "int8", 255),
        (0, 2**64 - 1, "uint64", 2.0**64),
        (-(2**63), 2**63 - 1, "int64", 2.0**64),
        (True, False, "bool", 1),
    ],
)
def test_integers_must_be_equal(got, want, dtype, error):
    comparison = compare(np.array(got, dtype), np.array(want, dtype), 1e30)
    assert comparison.largest_error == error
    assert f"is {got} at [], which should be {want}" in comparison.fault


def test_nothing_is_broadcast_or_cast():
    assert compare(floats(1, 1), floats(1), 1).fault == "the shape is (2,), but should be (1,)"
    assert compare(np.ones(1), floats(1), 1).fault == "the dtype is float64, but should be float32"


def test_of_several_outputs_all_count():
    want = [floats(1), floats(2), floats(4)]
    comparison = compare_all([floats(1), floats(3), floats(8)], want, 0.1)
    assert (comparison.largest_error, comparison.fault[:9]) == (1, "output 1:")
    assert compare_all(want[:2], want, 1).fault == "there are 2 outputs, but should be 3"
