import operator

import numpy as np
import pytest

import gpurt
from gpurt import nn
from tests import references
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

# The function, its reference and the float32 steps that it may be off, given its result.
UNARY = {
    "negative": (operator.neg, np.negative, lambda y: 0),
    "abs": (abs, np.abs, lambda y: 0),
    "square": (gpurt.square, np.square, lambda y: 0.5),
    "sqrt": (gpurt.sqrt, np.sqrt, lambda y: 3),
    "exp": (gpurt.exp, np.exp, lambda y: 3 + np.abs(np.log(y))),
    "log": (gpurt.log, np.log, lambda y: 8),
    "relu": (nn.relu, references.relu, lambda y: 0),
}
BINARY = {
    "add": (operator.add, np.add, lambda y: 0.5),
    "subtract": (operator.sub, np.subtract, lambda y: 0.5),
    "multiply": (operator.mul, np.multiply, lambda y: 0.5),
    "divide": (operator.truediv, np.divide, lambda y: 2.5),
    "pow": (operator.pow, np.power, lambda y: 8 + 2 * np.abs(np.log(np.abs(y)))),
    "maximum": (gpurt.maximum, np.maximum, lambda y: 0),
    "minimum": (gpurt.minimum, np.minimum, lambda y: 0),
}
OPS = UNARY | BINARY
SPECIAL = [0, 0.5, 1, 2, 2.5, 3, 16, 17, 88.7, 89, 1e-7, 1e-30, 65504, 2**23 + 1, 1e30, 3e38]


def check(execute, name, *xs):
    function, reference, ulps = OPS[name]
    got, want = execute(function, *xs), in_float64(reference, *xs)
    with np.errstate(all="ignore"):
        assert_rounded(got, want, xs[0].dtype, ulps=ulps(want))
    return got, want


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", OPS)
def test_special_values_follow_numpy(execute, name, dtype):
    with np.errstate(over="ignore"):
        values = np.array([*SPECIAL, np.inf, np.nan]).astype(dtype)
    xs = np.meshgrid(*[np.concatenate([values, -values])] * (1 + (name in BINARY)))
    got, want = check(execute, name, *xs)
    if name not in ("maximum", "minimum", "relu"):  # NumPy leaves their zeros' signs open.
        np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize(("dtype", "octaves"), [("float32", 126), ("float32", 3), ("float16", 15)])
@pytest.mark.parametrize("name", OPS)
def test_accuracy_over_the_range(device, rng, name, dtype, octaves):
    shape = (1 + (name in BINARY), 4001)
    xs = rng.choice([-1, 1], shape) * 2 ** rng.uniform(-octaves, octaves, shape)
    if name in ("add", "subtract"):
        xs = xs.clip(-1e38, 1e38)
    check(run, name, *xs.astype(dtype))


def test_log_and_pow_keep_their_precision_near_one(device):
    x = (1 + EPS * np.arange(-2000, 2001)).astype("float32")
    check(run, "log", x)
    check(run, "pow", x, np.full_like(x, 30_001))


def test_whole_powers_reach_both_ends_of_the_range(device, rng):
    powers = rng.choice([-1, 1], 4001) * rng.integers(1, 20, 4001)
    results = rng.choice([-1, 1], 4001) * rng.uniform(120, 126, 4001)
    results = np.where(np.abs(powers) > 1, results + 2 * (results > 0), results)
    check(run, "pow", (-(2 ** (results / powers))).astype("float32"), powers.astype("float32"))


def test_results_that_fit_are_exact(device):
    n = np.arange(1, 4002, dtype="float32")
    assert_identical(run(operator.truediv, n * n[::-1], n), n[::-1])
    assert_identical(run(lambda x: x**2, n), n * n)
    powers = np.arange(-126, 128, dtype="float32")
    assert_identical(run(lambda x: 2**x, powers), np.ldexp(np.float32(1), powers.astype(int)))
    assert run(lambda x: 10**x, n[:10]).tolist() == [10**power for power in range(1, 11)]


def test_every_float16_widens_exactly(device):
    x = np.arange(1 << 16, dtype="uint16").view("float16")
    got = run(lambda x: x.astype("float32"), x)
    assert_identical(got[~np.isnan(x)], x[~np.isnan(x)].astype("float32"))
    assert np.isnan(got[np.isnan(x)]).all()


@pytest.mark.parametrize("step", [1, 2], ids=["whole_words", "lone_halves"])
def test_float16_stores_round_to_nearest_even(device, step):
    halves = np.append(np.arange(0x7C00, dtype="uint16").view("float16").astype("float32"), 65536)
    ties = ((halves[:-1] + halves[1:]) / 2).astype("float32")
    x = np.concatenate([halves, ties, *(np.nextafter(ties, np.float32(to)) for to in (0, np.inf))])
    x = np.concatenate([x, [1e-30, 1e30, np.inf]]).astype("float32")
    x = np.concatenate([x, -x])
    y = gpurt.zeros(step * x.size, "float16")
    y[::step] = gpurt.asarray(x)
    with np.errstate(over="ignore"):
        assert_identical(y.numpy()[::step], x.astype("float16"))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(execute, rng, layout, dtype):
    a, b = normal(rng, (2, 3, 5, 8), dtype), normal(rng, (2, 3, 5, 8), dtype)
    assert_identical(execute(operator.sub, a, b, layout=[layout, "dense"]), a - b)


@pytest.mark.parametrize(
    "shapes",
    [
        [(), ()],
        [(7,), ()],
        [(5, 1), (1, 8)],
        [(5, 1), (7,)],
        [(2, 0, 3), (1, 3)],
        [(2, 1, 3, 1, 2, 1, 3, 1), (3, 1, 2, 1, 2, 1, 5)],
    ],
    ids=str,
)
def test_broadcasting(execute, rng, shapes):
    a, b = (normal(rng, shape) for shape in shapes)
    assert_identical(execute(operator.sub, a, b), a - b)


@pytest.mark.parametrize("dtype", FLOATS)
def test_long_tensors_are_written_to_the_last_element(device, rng, dtype):
    size = 2 * 8192 * device.capabilities.compute_units + 1027
    a, b = normal(rng, size, dtype), normal(rng, size, dtype)
    assert_identical(run(operator.sub, a, b), a - b)


@pytest.mark.parametrize(
    ("other", "dtype"),
    [
        (3, "float16"),
        (0.1, "float16"),
        (True, "float16"),
        (np.float16(3), "float16"),
        (np.int8(3), "float16"),
        (np.float32(0.1), "float32"),
        (np.float64(0.1), "float32"),
        (np.int32(100_000), "float32"),
        (np.array([0.1, 2, 3], "float32"), "float32"),
        ([0.1, 2, 3], "float32"),
    ],
    ids=repr,
)
def test_promotion_on_either_side(execute, other, dtype):
    x = np.array([1, 0.3, -7], "float16")
    assert_identical(execute(lambda x: x - other, x), x - np.asarray(other, dtype))
    assert_identical(execute(lambda x: other - x, x), np.asarray(other, dtype) - x)


def test_a_number_that_overflows_the_dtype_warns_as_in_numpy(device):
    x = gpurt.ones(3, "float16")
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert (x / 100_000).tolist() == [0, 0, 0]


@pytest.mark.parametrize("name", ["iadd", "isub", "imul", "itruediv", "ipow"])
def test_updates_in_place_are_seen_by_views(device, name):
    host = np.arange(1, 13, dtype="float32").reshape(3, 4)
    x = gpurt.asarray(host)
    view = x[1:]
    assert getattr(operator, name)(view, 2) is view
    getattr(operator, name)(host[1:], 2)
    assert_identical(x.numpy(), host)


def _add_shifted(x):
    x[1:] += x[:-1]


def _add_transpose(x):
    x += x.T


def _add_own_row(x):
    x += x[0]


def _add_itself(x):
    x[:, 1::2] += x[:, 1::2]


def _add_float32(x):
    x[:, 1:] += x[:, 1:].astype("float32") * 0.001


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "update", [_add_shifted, _add_transpose, _add_own_row, _add_itself, _add_float32]
)
def test_updates_read_the_old_values(execute, rng, update, dtype):
    def updated(x):
        update(x)
        return x

    x = (rng.integers(-99, 99, (67, 67)) * 0.25).astype(dtype)
    assert_rounded(execute(updated, x), updated(x.copy()).astype("float64"), dtype, ulps=1)
