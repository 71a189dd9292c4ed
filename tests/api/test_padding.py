from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import nn
from tests.nn.support import on_images
from tests.support import LAYOUTS, STORED, assert_identical, normal, random_bits, run

MODES = ["constant", "edge", "reflect", "symmetric", "wrap"]


def check(execute, x, *arguments, **options):
    got = execute(lambda x: gpurt.pad(x, *arguments, **options), x)
    assert_identical(got, np.pad(x, *arguments, **options))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(5, 3, 7), (1, 2, 3)], ids=str)
def test_modes_with_pads_wider_than_the_axis(execute, rng, mode, shape):
    check(execute, normal(rng, shape), [(2, 0), (11, 8), (1, 17)], mode)


@pytest.mark.parametrize(
    "widths", [0, 2, (2,), (1, 2), [(1, 2)], [(1,), (2,)], np.eye(2, dtype=int)]
)
def test_forms_of_pad_width(device, rng, widths):
    check(run, normal(rng, (3, 5)), widths)


def test_pad_width_by_axis(device, rng):
    x = normal(rng, (3, 5, 2))
    got = run(lambda x: gpurt.pad(x, {-1: (1, 2), 0: 3}), x)
    assert_identical(got, np.pad(x, [(3, 3), (0, 0), (1, 2)]))


@pytest.mark.parametrize("dtype", STORED)
def test_every_dtype_keeps_its_bits(device, rng, dtype):
    x = random_bits(rng, (3, 7), dtype)
    values = random_bits(rng, (2, 2), dtype)
    check(run, x, (1, 3), constant_values=np.nan_to_num(values))


@pytest.mark.parametrize("shape", [(), (2, 3, 2, 3), (2, 1, 2, 3, 2, 1, 3), (0, 3), (2, 0, 1, 0)])
def test_later_axes_fill_the_corners_at_any_rank(execute, rng, shape):
    values = np.arange(2 * len(shape)).reshape(-1, 2) + 1 if shape else 1
    check(execute, normal(rng, shape), (1, 2), constant_values=values)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(device, rng, layout):
    widths = [(0, 0), (0, 0), (2, 1), (3, 1)]
    check(partial(run, layout=layout), normal(rng, (2, 8, 5, 8)), widths, "reflect")


def test_a_view_of_more_axes_than_the_shader_has(device, rng):
    x, key = normal(rng, (3,) * 7), (slice(None, None, 2),) * 7
    widths = [(0, 0)] * 3 + [(1, 2)] + [(0, 0)] * 3
    got = run(lambda x: gpurt.pad(x[key], widths, "wrap"), x)
    assert_identical(got, np.pad(x[key], widths, "wrap"))


@pytest.mark.parametrize("mode", ["constant", "symmetric"])
@pytest.mark.parametrize("widths", [[(0, 0), (0, 0), (0, 0), (9, 2)], 1, 0], ids=str)
def test_images(execute, rng, mode, widths):
    options = {"constant_values": 3} if mode == "constant" else {}
    check(on_images(execute), normal(rng, (2, 5, 3, 7)), widths, mode, **options)


def test_padding_nothing_copies(device):
    x = gpurt.zeros(3)
    gpurt.pad(x, 0)[...] = 1
    assert not x.numpy().any()


@pytest.mark.parametrize(
    ("mode", "widths", "want"),
    [
        ("constant", (2, -1), [9, 9, 0, 1, 2, 3]),
        ("constant", (-5, 0), []),
        ("reflect", (-3, 3), [3, 4, 3, 2, 1]),
        ("replicate", (2, -2), [0, 0, 0, 1, 2]),
        ("circular", (1, 2), [4, 0, 1, 2, 3, 4, 0, 1]),
        ("circular", (-2, 2), [2, 3, 4, 2, 3]),
    ],
)
def test_pytorchs_modes_and_negative_pads(execute, mode, widths, want):
    layer = partial(nn.pad, pad=widths, mode=mode, value=9 if mode == "constant" else None)
    x, want = np.arange(5, dtype="int32").reshape(1, 1, 1, 5), np.int32([[[want]]])
    assert_identical(execute(layer, x), want)
    assert_identical(on_images(execute)(layer, x), want)


def test_pytorchs_widths_start_from_the_last_axis(device, rng):
    x = normal(rng, (2, 3, 4, 5))
    got = run(lambda x: nn.pad(x, (1, 2, 3, 0, 0, 1), value=-np.inf), x)
    assert_identical(got, np.pad(x, [(0, 0), (0, 1), (3, 0), (1, 2)], constant_values=-np.inf))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: gpurt.pad(x, 1, "median"), gpurt.UnsupportedError, "'median'"),
        (lambda x: gpurt.pad(x, 1, "mirror"), gpurt.ArgumentError, "one of constant"),
        (lambda x: gpurt.pad(x, 1, "reflect", reflect_type="odd"), gpurt.UnsupportedError, "odd"),
        (lambda x: gpurt.pad(x, 1, "edge", constant_values=1), gpurt.ArgumentError, "not take"),
        (lambda x: gpurt.pad(x, -1), gpurt.ArgumentError, "negative"),
        (lambda x: gpurt.pad(x, 1.5), gpurt.ArgumentError, "integer"),
        (lambda x: gpurt.pad(x, (1, 2, 3)), gpurt.ArgumentError, "each of the 2 axes"),
        (lambda x: gpurt.pad(x, [(1, 2), 3]), gpurt.ArgumentError, "pad_width"),
        (lambda x: gpurt.pad(x, 1, constant_values=256), gpurt.ArgumentError, "uint8 with 256"),
        (lambda x: gpurt.pad(x, 1, constant_values="1"), gpurt.ArgumentError, "cannot fill"),
        (lambda x: gpurt.pad(x[:0], 1, "edge"), gpurt.ShapeError, "empty axis"),
        (lambda x: gpurt.pad(x[0], 1 << 30), gpurt.UnsupportedError, "smaller parts"),
        (lambda x: nn.pad(x, (1,)), gpurt.ArgumentError, "two widths"),
        (lambda x: nn.pad(x, (-2, -2)), gpurt.ShapeError, "crops more"),
        (lambda x: nn.pad(x, (3, 0), "reflect"), gpurt.ShapeError, "at most 2"),
        (lambda x: nn.pad(x, (1, 1), "reflect", 2), gpurt.ArgumentError, "no value"),
    ],
)
def test_errors(device, call, error, message):
    with pytest.raises(error, match=f"pad: .*{message}"):
        call(gpurt.ones((2, 3), "uint8"))
