"""Prints the errors of the convolution algorithms and of the FFT against float64, as Markdown."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import gpurt
from gpurt import nn

CHANNELS, SIDE = 64, 28
# Each algorithm, with the side of its window and its groups.
CONVOLUTIONS = [
    *((name, 3, 1) for name in ("gemm", "im2col", "direct")),
    *((name, 1, 1) for name in ("pointwise", "pointwise_w4", "pointwise_c8w4")),
    *((name, 3, CHANNELS) for name in ("depthwise", "depthwise_w2")),
    *((f"winograd_f{m}_{r}", r, 1) for m, r in ((2, 3), (4, 3), (6, 3), (4, 5), (2, 7))),
]
TRANSPOSED = [("col2im", 3, 1), ("flipped", 3, 1), ("depthwise", 3, CHANNELS)]
FFT_LENGTHS = (200, 4096, 44_100, 1 << 20, 1009, 65_537, 1_000_003)


def convolved(x: np.ndarray, weight: np.ndarray, groups: int) -> np.ndarray:
    windows = sliding_window_view(x.astype("float64"), weight.shape[2:], (2, 3))
    subscripts = "nchwij,fcij->nfhw" if groups == 1 else "nfhwij,fkij->nfhw"
    return np.einsum(subscripts, windows, weight.astype("float64"), optimize=True)


def convolution_error(
    algorithm: str, taps: int, groups: int, dtype: str, transposed: bool
) -> float:
    """The largest difference, as a share of the largest output."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1, CHANNELS, SIDE, SIDE)).astype(dtype)
    weight = rng.standard_normal((CHANNELS, CHANNELS // groups, taps, taps)).astype(dtype)
    layer = nn.conv_transpose2d if transposed else nn.conv2d
    found = layer(gpurt.asarray(x), gpurt.asarray(weight), groups=groups, algorithm=algorithm)
    if transposed:
        x = np.pad(x, [(0, 0), (0, 0), *[(taps - 1, taps - 1)] * 2])
        weight = np.flip(weight.swapaxes(0, 1) if groups == 1 else weight, (2, 3))
    expected = convolved(x, weight, groups)
    return float(np.abs(found.numpy() - expected).max() / np.abs(expected).max())


def fft_error(length: int) -> float:
    """The root mean square of the differences, as a share of the result's."""
    pairs = np.random.default_rng(0).standard_normal((length, 2), np.float32)
    expected = np.fft.fft(pairs @ [1, 1j])
    found = gpurt.fft.fft(gpurt.asarray(pairs)).numpy() @ [1, 1j]
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def main() -> None:
    print(
        f"{gpurt.device().name}\n\n| `algorithm=` | Window | float32 | float16 |\n|---|---|---|---|"
    )
    for transposed, table in ((False, CONVOLUTIONS), (True, TRANSPOSED)):
        for algorithm, taps, groups in table:
            single, half = (
                convolution_error(algorithm, taps, groups, dtype, transposed)
                for dtype in ("float32", "float16")
            )
            name = f"`{algorithm}`{', transposed' * transposed}"
            print(f"| {name} | {taps} x {taps} | {single:.1e} | {half:.1e} |")
    print("\n| FFT length | Error |\n|---|---|")
    for length in FFT_LENGTHS:
        print(f"| {length:,} | {fft_error(length):.1e} |")


if __name__ == "__main__":
    main()
