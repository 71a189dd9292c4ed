"""fftfreq and fftshift, and their relatives."""

import numpy as np
import pytest

import gpurt
from gpurt import fft
from tests.support import assert_identical, assert_rounded, normal


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
def test_frequencies(device, name):
    for n, d in [(1, 1.0), (2, 3), (7, 0.1), (8, -2.5), (1001, 1 / 44100)]:
        got = getattr(fft, name)(n, d).numpy()
        assert_rounded(got, getattr(np.fft, name)(n, d), "float32", ulps=0.01)
    assert getattr(fft, name)(4, dtype=gpurt.float16, device=device).dtype == "float16"


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"n": 0}, gpurt.ShapeError),
        ({"n": 2.5}, gpurt.ArgumentError),
        ({"d": 0}, gpurt.ArgumentError),
        ({"d": np.nan}, gpurt.ArgumentError),
        ({"dtype": "int32"}, gpurt.UnsupportedError),
    ],
)
def test_bad_frequencies(options, error):
    with pytest.raises(error, match=r"^fftfreq: "):
        fft.fftfreq(options.get("n", 4), options.get("d", 1), dtype=options.get("dtype"))


@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [((5, 4, 3), None), ((5, 4), -2), ((3, 5, 2), (0, 1)), ((2,), None), ((0, 3), None)],
)
def test_shifts(execute, rng, name, shape, axes):
    x = normal(rng, shape)
    got = execute(lambda x: getattr(fft, name)(x, axes), x)
    assert_identical(got, getattr(np.fft, name)(x, axes))


def test_a_0d_tensor_has_nothing_to_shift(device):
    assert fft.fftshift(gpurt.asarray(3)).item() == 3


@pytest.mark.parametrize("axes", [None, -1, (0, -2)])
def test_a_shift_does_not_guess_whether_values_are_complex(device, axes):
    with pytest.raises(gpurt.ShapeError, match=r"^fftshift: .*pass axes=\(0, 1\)"):
        fft.fftshift(gpurt.ones((3, 4, 2)), axes)
