"""Fourier transforms against NumPy's."""

from math import prod

import numpy as np
import pytest

import gpurt
from gpurt import fft
from gpurt._ops.fourier_scheme import choose_scheme, radices
from gpurt.fft import _engine
from tests.fft.reference import check, expected, signal
from tests.support import LAYOUTS, assert_identical, lesser_device, normal, run

ONE_AXIS = ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
MANY_AXES = ("fft2", "ifft2", "rfft2", "irfft2", "fftn", "ifftn", "rfftn", "irfftn")


def length_of(name, n):
    return n // 2 + 1 if name in ("irfft", "hfft") else n


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("name", ONE_AXIS)
def test_every_short_length_through_a_few_pipelines(device, dispatches, rng, name):
    for n in range(1, 66):
        check(run, name, signal(rng, name, (3, length_of(name, n))), n=n)
    assert len({d.constants for d in dispatches}) <= 8


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize(
    "n", [343, 625, 1009, 2048, 2187, 3360, 4096, 4099, 4116, 8192, 15625, 44100, 65537]
)
@pytest.mark.parametrize("name", ["ifft", "rfft", "irfft"])
def test_long_lengths(device, rng, name, n):
    got, want = check(run, name, signal(rng, name, (2, length_of(name, n))), n=n)
    bound = 2.5e-7 if prod(radices(n)) == n else 5e-7
    assert np.linalg.norm(got - want) < bound * np.linalg.norm(want)


def test_three_passes(vulkan_device, dispatches, rng):
    got, want = check(run, "fft", signal(rng, "fft", (3 * 5 * 7 * 10240,)))
    assert len(dispatches) == 3
    assert np.linalg.norm(got - want) < 2.5e-7 * np.linalg.norm(want)


def test_the_mobile_workload_is_a_dispatch_for_each_axis(execute, dispatches, rng):
    check(execute, "fft2", signal(rng, "fft2", (200, 140)))
    assert len(dispatches) == 2


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((12, 5, 3), 0), ((3, 22, 7), -2), ((2, 1500, 3), 1), ((601, 2), 0), ((4099, 4), 1)],
)
def test_any_axis(device, rng, name, shape, axis):
    check(run, name, signal(rng, name, shape), axis=axis)


@pytest.mark.parametrize("name", ONE_AXIS)
def test_cutting_padding_and_norms(device, rng, name):
    for count in (9, 10):
        x = signal(rng, name, (2, count))
        for n, norm in [(4, "ortho"), (7, "forward"), (24, "backward"), (23, "ortho"), (25, None)]:
            check(run, name, x, n=n, norm=norm)


@pytest.mark.parametrize("name", MANY_AXES)
def test_several_axes(execute, rng, name):
    x = signal(rng, name, (3, 11, 6))
    check(execute, name, x)
    check(execute, name, x, s=(5, 7), axes=(2, 0), norm="ortho")
    check(execute, name, x, s=(-1, 8), axes=[0, -2], norm="forward")


def test_s_alone_means_the_last_axes(device, rng):
    x = gpurt.asarray(signal(rng, "fftn", (3, 4, 5)))
    assert_identical(fft.fftn(x, (6, 2)).numpy(), fft.fftn(x, (6, 2), (1, 2)).numpy())


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_views(execute, rng, name, layout):
    check(execute, name, signal(rng, name, (3, 4, 6)), layout)
    check(execute, name, signal(rng, name, (6, 3)), layout, axis=0)


def test_a_broadcast_view(device, rng):
    x = signal(rng, "fft", (3, 1))
    got = fft.fft2(gpurt.broadcast_to(gpurt.asarray(x), (3, 8, 2))).numpy()
    np.testing.assert_allclose(got, expected("fft2", np.broadcast_to(x, (3, 8, 2))), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "shape"), [("fft2", (9, 11)), ("rfft2", (5, 8)), ("irfft2", (5, 8)), ("irfft", (7, 3))]
)
def test_float16_rounds_once(device, rng, name, shape):
    x = signal(rng, name, shape, "float16")
    check(run, name, x, **({"axis": 0, "n": 15} if name == "irfft" else {}))


def test_float16_does_not_overflow_on_the_way(device):
    x = np.full((64, 64), 60000, "float16")
    assert fft.rfft2(gpurt.asarray(x), norm="forward").numpy()[0, 0].tolist() == [60000, 0]


@pytest.mark.parametrize("name", ["fft", "irfft"])
def test_a_last_axis_of_one_is_real(device, rng, name):
    check(run, name, normal(rng, (3, 7, 1)))


@pytest.mark.parametrize("n", [8, 9])
def test_irfft_ignores_the_parts_that_a_real_signal_cannot_have(device, rng, n):
    x = signal(rng, "irfft", (5,))
    want = fft.irfft(gpurt.asarray(x), n).numpy()
    x[[0] if n % 2 else [0, 4], 1] = np.nan
    assert_identical(fft.irfft(gpurt.asarray(x), n).numpy(), want)


@pytest.mark.parametrize("n", [12, 13])
def test_nan_stays_in_its_own_line(device, rng, n):
    x = normal(rng, (3, n))
    x[1, 4] = np.nan
    spoilt = np.isnan(fft.rfft(gpurt.asarray(x)).numpy()).any(-1)
    assert spoilt.sum(-1).tolist() == [0, 7, 0]


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_empty_batches_and_all_padding(execute, rng, name):
    check(execute, name, signal(rng, name, (0, 6)))
    got = execute(lambda x: getattr(fft, name)(x, 4), signal(rng, name, (3, 0)))
    assert got.shape == {"fft": (3, 4, 2), "rfft": (3, 3, 2), "irfft": (3, 4)}[name]
    assert not got.any()


def test_integers_and_host_arrays_become_float32(device):
    want = np.array([[10, 0], [-2, 2], [-2, 0]], "float32")
    for x in (gpurt.asarray([1, 2, 3, 4]), [1, 2, 3, 4], np.arange(1, 5, dtype="uint8")):
        np.testing.assert_allclose(fft.rfft(x).numpy(), want, atol=1e-6, strict=True)


def test_the_least_that_vulkan_promises(vulkan_device, request, rng):
    _engine._scheme.cache_clear()
    request.addfinalizer(_engine._scheme.cache_clear)
    with lesser_device(max_shared_bytes=16384, max_invocations=128, max_workgroups=(7, 99, 1)):
        for shape, axis in [((3, 2048), 1), ((3, 4096), 1), ((640, 9), 0), ((50, 200), 1)]:
            check(run, "fft", signal(rng, "fft", shape), axis=axis)


def test_schemes_fit_their_limits():
    for size in [*range(1, 4200), 2**29, 3**18, 1_000_003]:
        scheme = choose_scheme(size, longest_whole=4096, longest_pass=1024)
        assert scheme.padded == size or 2 * size - 1 <= scheme.padded <= 2.2 * size
        for length in scheme.lengths:
            assert length <= (4096 if len(scheme.lengths) == 1 else 1024)
            assert prod(radices(length)) == length
            assert len(radices(length)) <= 8  # They go four bits each into one word.


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: fft.fft(x[..., 0]), gpurt.ShapeError, r"^fft: .*size 2.*x\[..., None\].*rfft"),
        (lambda x: fft.irfft(x[0, 0]), gpurt.ShapeError, "^irfft: .*last axis of size 2"),
        (lambda x: fft.fft(np.ones(4, "complex64")), gpurt.UnsupportedError, r"np\.stack"),
        (lambda x: fft.rfft([1j, 2]), gpurt.UnsupportedError, "^rfft: there is no complex dtype"),
        (lambda x: fft.rfft([[1], [2, 3]]), gpurt.ArgumentError, "^rfft: cannot make a tensor"),
        (
            lambda x: fft.fft(x, axis=2),
            gpurt.IndexingError,
            "does not count. Use axes from -2 to 1",
        ),
        (lambda x: fft.fft2(x[0]), gpurt.IndexingError, r"^fft2: .*of shape \(4,\)"),
        (lambda x: fft.rfft(x[0, 0, 0]), gpurt.IndexingError, "0-D"),
        (lambda x: fft.fft(x, axis=(0, 1)), gpurt.ArgumentError, "axis must be an integer"),
        (lambda x: fft.fftn(x, axes=(0, -2)), gpurt.ShapeError, "twice"),
        (lambda x: fft.fftn(x, axes=()), gpurt.ShapeError, "needs an axis"),
        (lambda x: fft.fft2(x, s=(3,)), gpurt.ShapeError, "one length for each"),
        (lambda x: fft.fft(x, -1), gpurt.ShapeError, "one point or more"),
        (lambda x: fft.fft(x, 2.0), gpurt.ArgumentError, "n must be an integer"),
        (lambda x: fft.fft2(x, s=(0, 2)), gpurt.ShapeError, "one point or more"),
        (lambda x: fft.fft(x[:, :0]), gpurt.ShapeError, "one point or more"),
        (lambda x: fft.irfft(x[:, :1]), gpurt.ShapeError, "Give the lengths"),
        (lambda x: fft.ifft(x, norm="unitary"), gpurt.ArgumentError, "^ifft: norm .*'unitary'"),
        (lambda x: fft.ifft(x, norm=[]), gpurt.ArgumentError, "norm"),
        (lambda x: fft.ifft(x, 10**40), gpurt.OutOfMemoryError, "^ifft: needs a buffer"),
    ],
)
def test_errors(vulkan_device, call, error, message):
    with pytest.raises(error, match=message):
        call(gpurt.ones((3, 4, 2)))
