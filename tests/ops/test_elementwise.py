"""Views, broadcasting, float16 storage and updates in place."""

import operator

import numpy as np
import pytest

import gpurt
from gpurt._ops import mapping
from tests.support import (
    FLOATS,
    LAYOUTS,
    assert_identical,
    assert_rounded,
    normal,
    random_bits,
    run,
)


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


@pytest.mark.parametrize("dtype", [*FLOATS, "int8", "int64"])
def test_long_tensors_are_written_to_the_last_element(device, rng, dtype):
    size = 2 * 8192 * device.capabilities.compute_units + 1027
    a, b = rng.integers(-99, 99, (2, size)).astype(dtype)
    assert_identical(run(operator.sub, a, b), a - b)
    assert_identical(run(operator.lt, a, b), a < b)


@pytest.mark.parametrize(("dtype", "quads"), [("float32", 2), ("float16", 4), ("int8", 4)])
def test_several_quads_an_invocation_on_any_device(
    device, fresh_programs, monkeypatch, rng, dtype, quads
):
    monkeypatch.setattr(mapping, "_quads_each", lambda *_: quads)
    x, y = rng.integers(-50, 50, (2, 101, 103)).astype(dtype)
    assert_identical(run(operator.add, x, y), x + y)
    assert_identical(run(lambda x, y: x.T + y[:, 0], x, y), x.T + y[:, 0])


@pytest.mark.parametrize("dtype", ["bool", "int16"])
@pytest.mark.parametrize("columns", [np.s_[4:12], np.s_[2:10], np.s_[1:9], np.s_[4:11]], ids=str)
def test_whole_words_of_bits_leave_their_neighbours(device, rng, dtype, columns):
    def toggled(x, y):
        x[:, columns] ^= y[0, columns]
        return x

    x, y = random_bits(rng, (2, 5, 16), dtype)
    assert_identical(run(toggled, x, y), toggled(x.copy(), y))


@pytest.mark.parametrize("name", ["iadd", "isub", "imul", "itruediv", "ipow", "ifloordiv", "imod"])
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


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16"])
def test_an_update_of_narrow_elements_off_their_words_reads_them_first(device, rng, dtype):
    host, other = (rng.integers(3, size=size).astype(dtype) for size in (4099, 4098))
    x = gpurt.asarray(host)
    x[1:] *= gpurt.asarray(other)
    host[1:] *= other
    assert_identical(x.numpy(), host)


def test_an_option_of_minus_zero_does_not_take_the_program_for_zero(device):
    x = gpurt.asarray([np.nan])
    signs = [np.signbit(gpurt.nan_to_num(x, nan=zero).item()) for zero in (0.0, -0.0, 0.0)]
    assert signs == [False, True, False]


def test_rint_makes_floats_of_integers_and_round_does_not(device):
    x = np.int16([-3, 30_001])
    assert_identical(run(gpurt.rint, x), np.rint(x))
    assert_identical(run(gpurt.round, x), x)
