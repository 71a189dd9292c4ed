"""The frequencies of a transform's points, and putting the zero frequency in the middle."""

from collections.abc import Sequence
from math import isfinite
from numbers import Real

from numpy.typing import DTypeLike

from gpurt._api.hardware import DeviceLike
from gpurt._api.joining import concat, roll
from gpurt._api.ranges import linspace
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import as_dtype, float32, require_float
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import as_axes, integer, integers
from gpurt.fft._engine import as_tensor


def fftfreq(
    n: int, /, d: float = 1.0, device: DeviceLike = None, *, dtype: DTypeLike | None = None
) -> Tensor:
    """The frequencies of `fft`'s points, for `n` samples that are `d` apart."""
    n, step = _spacing("fftfreq", n, d)
    halves = range((n + 1) // 2), range(-(n // 2), 0)
    return concat([_multiples("fftfreq", half, step, dtype, device) for half in halves])


def rfftfreq(
    n: int, /, d: float = 1.0, device: DeviceLike = None, *, dtype: DTypeLike | None = None
) -> Tensor:
    """The frequencies of `rfft`'s points, for `n` samples that are `d` apart."""
    n, step = _spacing("rfftfreq", n, d)
    return _multiples("rfftfreq", range(n // 2 + 1), step, dtype, device)


def fftshift(x: Tensor, /, axes: int | Sequence[int] | None = None) -> Tensor:
    """Moves the zero frequency to the middle. For complex values, count `axes` from the front."""
    return _shifted("fftshift", x, axes, 1)


def ifftshift(x: Tensor, /, axes: int | Sequence[int] | None = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _shifted("ifftshift", x, axes, -1)


def _spacing(op: str, n: int, d: object) -> tuple[int, float]:
    if (n := integer(op, "n", n)) < 1:
        raise ShapeError(f"{op}: a transform has one point or more, but n is {n}.")
    if not isinstance(d, Real) or d == 0 or not isfinite(d):
        raise ArgumentError(f"{op}: d must be a finite number other than 0, but got {d!r}.")
    return n, 1 / (n * float(d))


def _multiples(
    op: str, factors: range, step: float, dtype: DTypeLike | None, device: DeviceLike
) -> Tensor:
    wanted = float32 if dtype is None else as_dtype(op, dtype)
    require_float(op, wanted)
    first, last = factors.start * step, (factors.stop - 1) * step
    return linspace(first, last, factors.stop - factors.start, dtype=wanted, device=device)


def _shifted(op: str, x: Tensor, axes: int | Sequence[int] | None, sign: int) -> Tensor:
    x = as_tensor(op, x)
    given = range(-x.ndim, 0) if axes is None else integers(op, "axes", axes)
    if x.dtype.kind == "f" and x.ndim > 1 and x.shape[-1] == 2 and min(given, default=0) < 0:
        # Either guess would be silently wrong for someone: a shift of that axis swaps the parts.
        others = tuple(range(x.ndim - 1))
        raise ShapeError(
            f"{op}: the last axis of shape {x.shape} may be the parts of complex values, so count "
            f"the axes from the front. For all the axes of complex values, pass axes={others}."
        )
    chosen = as_axes(op, given, x.ndim)
    return roll(x, tuple(sign * (x.shape[axis] // 2) for axis in chosen), chosen)
