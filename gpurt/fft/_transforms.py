"""The transforms, by NumPy's names."""

from collections.abc import Sequence

from gpurt._api.tensor import Tensor
from gpurt._core.errors import ShapeError
from gpurt._core.shapes import integer
from gpurt.fft._engine import Kind, Norm, transform

Sizes = Sequence[int] | None


def fft(x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """The transform of complex values, cut or padded with zeros to `n`."""
    return _one_axis(Kind("fft", inverse=False), x, n, axis, norm)


def ifft(x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """The inverse of `fft`."""
    return _one_axis(Kind("ifft", inverse=True), x, n, axis, norm)


def rfft(x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """A real tensor's first `n // 2 + 1` frequencies, with a new last axis of 2."""
    return _one_axis(Kind("rfft", inverse=False, real="input"), x, n, axis, norm)


def irfft(x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """The inverse of `rfft`. For an odd length, `n` must be given."""
    return _one_axis(Kind("irfft", inverse=True, real="output"), x, n, axis, norm)


def hfft(x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """The real spectrum of a signal with Hermitian symmetry, from the signal's first half."""
    return _one_axis(Kind("hfft", inverse=False, real="output"), x, n, axis, norm)


def ihfft(x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """The inverse of `hfft`."""
    return _one_axis(Kind("ihfft", inverse=True, real="input"), x, n, axis, norm)


def fft2(x: Tensor, /, s: Sizes = None, axes: Sizes = (-2, -1), norm: Norm = None) -> Tensor:
    """`fft` along each of `axes`."""
    return transform(Kind("fft2", inverse=False), x, s, axes, norm)


def ifft2(x: Tensor, /, s: Sizes = None, axes: Sizes = (-2, -1), norm: Norm = None) -> Tensor:
    """The inverse of `fft2`."""
    return transform(Kind("ifft2", inverse=True), x, s, axes, norm)


def rfft2(x: Tensor, /, s: Sizes = None, axes: Sizes = (-2, -1), norm: Norm = None) -> Tensor:
    """`rfft` along the last of `axes`, and `fft` along the others."""
    return transform(Kind("rfft2", inverse=False, real="input"), x, s, axes, norm)


def irfft2(x: Tensor, /, s: Sizes = None, axes: Sizes = (-2, -1), norm: Norm = None) -> Tensor:
    """The inverse of `rfft2`. For an odd last length, `s` must be given."""
    return transform(Kind("irfft2", inverse=True, real="output"), x, s, axes, norm)


def fftn(x: Tensor, /, s: Sizes = None, axes: Sizes = None, norm: Norm = None) -> Tensor:
    """`fft` along each of `axes`: by default the last `len(s)`, or with no `s`, all of them."""
    return transform(Kind("fftn", inverse=False), x, s, axes, norm)


def ifftn(x: Tensor, /, s: Sizes = None, axes: Sizes = None, norm: Norm = None) -> Tensor:
    """The inverse of `fftn`."""
    return transform(Kind("ifftn", inverse=True), x, s, axes, norm)


def rfftn(x: Tensor, /, s: Sizes = None, axes: Sizes = None, norm: Norm = None) -> Tensor:
    """`rfft` along the last of `axes`, and `fft` along the others."""
    return transform(Kind("rfftn", inverse=False, real="input"), x, s, axes, norm)


def irfftn(x: Tensor, /, s: Sizes = None, axes: Sizes = None, norm: Norm = None) -> Tensor:
    """The inverse of `rfftn`. For an odd last length, `s` must be given."""
    return transform(Kind("irfftn", inverse=True, real="output"), x, s, axes, norm)


def _one_axis(kind: Kind, x: Tensor, n: int | None, axis: int, norm: Norm) -> Tensor:
    if n is not None and integer(kind.op, "n", n) < 1:
        raise ShapeError(f"{kind.op}: a transform has one point or more, but n is {n}.")
    return transform(kind, x, n, integer(kind.op, "axis", axis), norm)
