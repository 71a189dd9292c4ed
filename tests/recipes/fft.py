"""Recipes for Fourier transforms."""

from tests.fft.reference import check, signal
from tests.support import DTYPES, run


def fourier_pass(rng, precision, to):
    # Between two axes, float16 is held as float32.
    name = "fft" if to == f"TO_{precision}" else "fft2"
    dtype = DTYPES[precision] if name == "fft" else "float16"
    check(run, name, signal(rng, name, (3, 21, 15), dtype))


RECIPES = {"fft/pass.comp": fourier_pass}
