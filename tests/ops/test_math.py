"""The error bounds of `shaders/lib/math`, over the whole range of each float dtype."""

import operator

import numpy as np
import pytest

import gpurt
from tests.references.elementwise import FUNCTIONS, TINY, flushed
from tests.support import EPS, FLOATS, assert_identical, random_bits, run

SPECIAL = [
    *(0, TINY, 1e-30, 1e-7, 0.1, 0.5, 1 - EPS / 2, 1, 1 + EPS, 1.5, 2, 2.5, 3, 6, 14, 16, 17, 20.5),
    *(88.7, 89, 89.4, 100, 128, 6400, 65504, 2**23 + 1, 1e30, 3.4028234e38, np.inf, np.nan),
]
# NumPy leaves open which zero these give, or they have no counterpart there.
ANY_ZERO = {"VMAX", "VMIN", "CLIP", "RELU", "RELU6", "SOFTSIGN", "LOGADDEXP", "NEXTAFTER"}


def spread(rng, dtype, count=4001):
    """Every exponent, and the stretches where functions change method, overflow or cancel."""
    signs = rng.choice([-1, 1], (2, count))
    stretches = [rng.uniform(-end, end, count) for end in (1.2, 8, 130, 7000)]
    near_one = signs[0] * (1 + signs[1] * 2 ** rng.uniform(-24, 0, count))
    quarter_turns = np.arange(count) * 10 * np.pi / 2 + signs[0] * np.pi / 2
    chosen = np.concatenate([*stretches, near_one, quarter_turns]).astype(dtype)
    anything = random_bits(rng, 4 * count, dtype)
    return flushed(np.concatenate([chosen, np.where(np.isnan(anything), np.nan, anything)]))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_bounds_hold_at_special_values_and_over_the_range(vulkan_device, rng, name, dtype):
    function = FUNCTIONS[name]
    with np.errstate(over="ignore"):
        special = np.array(SPECIAL).astype(dtype)
    grid = np.meshgrid(*[np.concatenate([special, -special])] * function.arity)
    xs = [np.concatenate([axis.ravel(), spread(rng, dtype)]) for axis in grid]
    if dtype == "float16" and function.arity == 1:
        xs = [np.arange(1 << 16, dtype="uint16").view(dtype)]
    got = function.check(run, *xs)
    if got.dtype != bool and name not in ANY_ZERO:
        want = function.want(*xs)
        np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize("name", ["SIN", "LOG", "POW", "FMOD"])
def test_a_slow_branch_leaves_its_neighbours_alone(vulkan_device, rng, name):
    function = FUNCTIONS[name]
    xs = rng.uniform(0.1, 9, (function.arity, 400)).astype("float32").round(1)
    plain = run(function.call, *xs)
    xs[0, ::4] = -1e30
    assert_identical(np.delete(run(function.call, *xs), np.s_[::4]), np.delete(plain, np.s_[::4]))


def test_angles_nearest_to_whole_quarter_turns(vulkan_device):
    x = np.float32([252.89821, 4.712389, 1.0522044e5, 2.1999384e10, 16367173 * 2.0**72])
    for name in ("SIN", "COS", "TAN"):
        FUNCTIONS[name].check(run, x)


def test_powers_reach_both_ends_of_the_range(vulkan_device, rng):
    twos = rng.choice([-1, 1], 4001) * rng.uniform(100, 128, 4001)
    bases = np.concatenate([rng.uniform(0.5, 2, 2000), 1 + EPS * rng.integers(1, 2000, 2001)])
    FUNCTIONS["POW"].check(run, bases.astype("float32"), (twos / np.log2(bases)).astype("float32"))
    whole = rng.choice([-1, 1], 4001) * rng.integers(2, 20, 4001)
    FUNCTIONS["POW"].check(run, (-(2 ** (twos / whole))).astype("float32"), whole.astype("float32"))


def test_results_that_fit_are_exact(device):
    n = np.arange(1, 4002, dtype="float32")
    assert_identical(run(operator.truediv, n * n[::-1], n), n[::-1])
    assert_identical(run(lambda x: x**2, n), n * n)
    assert_identical(run(gpurt.sqrt, n * n), n)
    assert_identical(run(lambda x: x**0.5, n * n), n)
    assert_identical(run(gpurt.hypot, 3 * n[:800], 4 * n[:800]), 5 * n[:800])
    twos = np.arange(-126, 128, dtype="float32")
    powers = np.ldexp(np.float32(1), twos.astype(int))
    assert_identical(run(lambda x: 2**x, twos), powers)
    assert_identical(run(gpurt.exp2, twos), powers)
    assert_identical(run(gpurt.log2, powers), twos)
    assert run(lambda x: 10**x, n[:10]).tolist() == [10**power for power in range(1, 11)]
    assert_identical(run(lambda x: gpurt.log10(10**x), n[:10]), n[:10])
    for function in (gpurt.exp, gpurt.cos, gpurt.cosh):
        assert function(0.0).item() == 1


def test_denormals_keep_their_order(device):
    x = np.float32([-1e-40, -0.0, 0, 1e-45, 1e-40])
    assert_identical(run(operator.lt, x[:, None], x), x[:, None] < x)
    assert_identical(run(gpurt.nextafter, x[:, None], x), np.nextafter(x[:, None], x))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("decimals", [2, -1])
def test_round_to_decimals(device, dtype, decimals):
    x = np.array([0.125, -2.675, 15, 25, 60000, np.inf], dtype)
    want = np.round(x.astype("float32"), decimals).astype(dtype)
    np.testing.assert_allclose(run(lambda x: gpurt.round(x, decimals), x), want, rtol=2 * EPS)


@pytest.mark.parametrize(
    "bounds",
    [(None, None), (-1, None), (None, 2), (0, 6), (3, -3), (-999, 999), (0.5, 2.5)],
    ids=str,
)
@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_clip(device, dtype, bounds):
    x = np.array([-128, -2, 0, 1, 5, 127], dtype)
    low, high = (end if b is None else b for b, end in zip(bounds, (-np.inf, np.inf), strict=True))
    want = np.clip(x.astype("float32"), low, high)
    want = want.astype("float32" if dtype == "int8" and 0.5 in bounds else dtype)
    assert_identical(run(lambda x: gpurt.clip(x, *bounds), x), want)


def test_clip_keeps_its_dtype_beside_wider_bounds(device):
    x, high = np.int8([-5, 100]), np.int32([[3], [1000]])
    assert_identical(run(lambda x, y: gpurt.clip(x, max=y), x, high), np.int8([[-5, 3], [-5, 100]]))


@pytest.mark.parametrize("equal_nan", [False, True])
def test_closeness(device, equal_nan):
    x = np.float32([0, 1e-9, 1, 1.000001, 1.001, 3e38, np.inf, -np.inf, np.nan])
    got = run(lambda a, b: gpurt.isclose(a, b, equal_nan=equal_nan), x[:, None], x)
    with np.errstate(all="ignore"):
        assert_identical(got, np.isclose(x[:, None], x, equal_nan=equal_nan))
    tensor = gpurt.asarray(x)
    assert gpurt.allclose(tensor, x, equal_nan=equal_nan) is equal_nan
    assert gpurt.array_equal(tensor, x, equal_nan=equal_nan) is equal_nan
    assert not gpurt.array_equal(tensor[:1], tensor[None, :1])


def test_integers_are_close_by_their_exact_distance(device):
    a, b = np.int64([2**60, 2**60, -(2**63)]), np.int64([2**60 + 1, 2**60 + 2, 2**63 - 1])
    assert run(lambda a, b: gpurt.isclose(a, b, 0, 1), a, b).tolist() == [True, False, False]


@pytest.mark.parametrize("dtype", FLOATS)
def test_nan_to_num_defaults_to_the_ends_of_the_dtype(execute, dtype):
    x = np.array([-0.0, 7, np.inf, -np.inf, np.nan], dtype)
    assert_identical(execute(gpurt.nan_to_num, x), np.nan_to_num(x))


@pytest.mark.parametrize("name", ["real", "imag", "conj"])
def test_real_numbers_have_no_imaginary_part(device, name):
    x = np.float32([-1, 2.5])
    assert_identical(run(getattr(gpurt, name), x), getattr(np, name)(x))
