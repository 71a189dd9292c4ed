"""Discrete Fourier transforms of any length, with the names and arguments of `numpy.fft`.

There is no complex dtype, so a complex tensor has a last axis of size 2: the real part and the
imaginary part, as from `torch.view_as_real`. A last axis of size 1 is real parts alone, as in ONNX.
`axis`, `axes`, `n` and `s` go by the other axes, so they are what NumPy would be given.
"""

# First, so that it waits for a thread that is importing `_api`. Importing a part would not.
from gpurt import _api  # noqa: F401
from gpurt.fft._frequencies import fftfreq, fftshift, ifftshift, rfftfreq
from gpurt.fft._transforms import (
    fft,
    fft2,
    fftn,
    hfft,
    ifft,
    ifft2,
    ifftn,
    ihfft,
    irfft,
    irfft2,
    irfftn,
    rfft,
    rfft2,
    rfftn,
)

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]
