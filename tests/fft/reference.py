"""Judges a transform by NumPy's, in float64."""

from math import log2

import numpy as np

from gpurt import fft
from tests.support import assert_rounded, normal

REAL_INPUTS = ("rfft", "rfft2", "rfftn", "ihfft")


def signal(rng, name, shape, dtype="float32"):
    """Random values of the kind that the function takes. `shape` has no axis for the parts."""
    return normal(rng, shape if name in REAL_INPUTS else (*shape, 2), dtype)


def expected(name, x, **options):
    x = x.astype("float64")
    if name not in REAL_INPUTS:
        x = x[..., 0] + (1j * x[..., 1] if x.shape[-1] == 2 else 0)
    y = getattr(np.fft, name)(x, **options)
    return np.stack([y.real, y.imag], -1) if np.iscomplexobj(y) else y


def check(execute, name, x, layout="dense", **options):
    """Every error is a small part of the result's RMS, and float16 adds one rounding."""
    got = execute(lambda x: getattr(fft, name)(x, **options), x, layout=layout)
    want = expected(name, x, **options)
    rms = np.linalg.norm(want) / max(want.size, 1) ** 0.5
    assert_rounded(got, want, x.dtype, error=2.5e-7 * log2(want.size + 16) * rms)
    return got, want
