"""Fourier transforms and filter banks. A last axis holds real values, or complex ones' parts."""

import numpy as np

from gpurt import _api as xp
from gpurt import fft
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float32
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import as_axis
from gpurt._onnx.definition import Host, Site, dtype_of, operator
from gpurt._onnx.host_memory import require_computable

# Vocoders take a phase as Atan(imaginary / real), and count on rounding noise to keep 0 / 0 away.
_FAINT = np.array([1e-30, 0], float32)
_TEMPORARIES = 4  # Of a filter bank's size, while NumPy works it out.


@operator("DFT")
def dft(
    x: Tensor,
    dft_length: int | None = None,
    axis: int | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
    site: Site,
) -> Tensor:
    axis = as_axis("DFT", (1 if site.version < 20 else -2) if axis is None else axis, x.ndim)
    if axis == x.ndim - 1 or x.shape[-1] not in (1, 2):
        raise ShapeError(
            "DFT: the last axis holds one real value or two complex parts, and is not transformed, "
            f"but got shape {x.shape} with axis {axis}."
        )
    if not inverse:
        return _forward(x, dft_length, axis, onesided)
    return fft.irfft(x, dft_length, axis)[..., None] if onesided else fft.ifft(x, dft_length, axis)


def _forward(x: Tensor, length: int | None, axis: int, onesided: int) -> Tensor:
    real, n = x.shape[-1] == 1, x.shape[axis] if length is None else length
    y = fft.rfft(x[..., 0], length, axis) if real and onesided else fft.fft(x, length, axis)
    bins = xp.moveaxis(y, axis, 0)
    if real:  # These bins are real. Rounding would leave their phases to chance, as pi or -pi.
        bins[:: n if n % 2 else n // 2, ..., 1] = 0
    return xp.moveaxis(bins[: n // 2 + 1], 0, axis) if onesided else y


@operator("STFT")
def stft(
    signal: Tensor,
    frame_step: int,
    window: Tensor | None = None,
    frame_length: int | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    x = signal[..., None] if signal.ndim == 2 else signal  # As PyTorch exports a real one.
    if x.ndim != 3 or x.shape[2] not in (1, 2):
        raise ShapeError(f"STFT: the signal is (batch, length, 1 or 2), but is {signal.shape}.")
    batch, length, parts = x.shape
    if frame_length is None:
        frame_length = length if window is None else window.size
    if window is not None and window.shape != (frame_length,):
        raise ShapeError(f"STFT: the window must be ({frame_length},), but is {window.shape}.")
    if frame_step < 1 or not 1 <= frame_length <= length:
        raise ShapeError(
            f"STFT: frame_step must be positive, and a frame within the signal's {length} samples, "
            f"but they are {frame_step} and {frame_length}."
        )
    across, along, within = x._spec.strides
    spec = x._spec._replace(
        shape=(batch, (length - frame_length) // frame_step + 1, frame_length, parts),
        strides=(across, along * min(frame_step, length), along, within),
    )
    frames = Tensor(x._storage, spec)  # They overlap in the signal's own memory.
    if window is not None:
        frames = frames * xp.asarray(window, float32)[:, None]
    return xp.asarray(_forward(frames, None, 2, onesided) + _FAINT, signal.dtype)


@operator("MelWeightMatrix")
def mel_weight_matrix(
    num_mel_bins: int,
    dft_length: int,
    sample_rate: int,
    lower_edge_hertz: float,
    upper_edge_hertz: float,
    *,
    output_datatype: int = 1,
) -> Host:
    """Triangles whose corners are whole bins, evenly spaced on the mel scale."""
    edges, bins = np.array([lower_edge_hertz, upper_edge_hertz], float), dft_length // 2 + 1
    if min(num_mel_bins, dft_length, sample_rate - 1) < 0 or not (
        0 <= edges[0] <= edges[1] and edges[1] * (dft_length + 1) // sample_rate < bins
    ):
        raise ArgumentError(
            "MelWeightMatrix: takes positive sizes, and edges that rise from 0 to below half the "
            f"sample rate, but got {num_mel_bins} bins, a DFT of {dft_length}, and "
            f"{lower_edge_hertz} to {upper_edge_hertz} Hz at a rate of {sample_rate}."
        )
    require_computable(_TEMPORARIES * (num_mel_bins + 2) * bins)
    low, high = np.log1p(edges / 700)
    hertz = 700 * np.expm1(np.linspace(low, high, num_mel_bins + 2, endpoint=False))
    corners, at = hertz * (dft_length + 1) // sample_rate, np.arange(bins)[:, None]
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    width = np.maximum(np.where(at < peak, peak - left, right - peak), 1)
    weights: Host = np.maximum(1 - abs(at - peak) / width, 0)
    return weights.astype(dtype_of(output_datatype))
