import numpy as np
import pytest

import gpurt
from tests.onnx.support import assert_alike, assert_matches, one_node, outputs_of
from tests.support import normal

pytestmark = pytest.mark.usefixtures("device")

REAL, COMPLEX = (2, 11, 6, 1), (2, 11, 6, 2)
# A tuple stands for random values of that shape.
CASES = {
    "dft_17_takes_axis_1": ("DFT", [REAL], {"opset": 17}),
    "dft_17_axis": ("DFT", [COMPLEX, 9], {"opset": 17, "axis": 2, "inverse": 1}),
    "dft_20_takes_the_last": ("DFT", [COMPLEX], {"opset": 20}),
    "dft_cut_and_halved": ("DFT", [REAL, 7, -3], {"opset": 20, "onesided": 1}),
    "dft_inverse_of_real": ("DFT", [REAL, None, 0], {"opset": 20, "inverse": 1}),
    "dft_to_real": ("DFT", [COMPLEX], {"opset": 20, "inverse": 1, "onesided": 1}),
    "dft_to_odd_real": ("DFT", [COMPLEX, 11], {"opset": 20, "inverse": 1, "onesided": 1}),
    "stft_window": ("STFT", [(2, 53, 1), 5, (12,)], {}),
    "stft_gaps": ("STFT", [(2, 53, 1), 11, None, 7], {"onesided": 0}),
    "stft_of_two_axes": ("STFT", [(2, 53), 4, (16,), 16], {"fed": [0]}),
    "mel": ("MelWeightMatrix", [40, 400, 16000, 20.0, 7600.0], {}),
    "mel_of_few_bins": ("MelWeightMatrix", [13, 16, 8000, 0.0, 4000.0], {"fed": []}),
    "hann": ("HannWindow", [13], {"periodic": 0}),
    "hamming": ("HammingWindow", [12], {"fed": []}),
    "blackman": ("BlackmanWindow", [13], {}),
}


def _inputs(rng, given):
    kinds = {tuple: lambda shape: normal(rng, shape), int: np.int64, float: np.float32}
    return [None if x is None else kinds[type(x)](x) for x in given]


@pytest.mark.parametrize("case", CASES)
def test_matches_onnxruntime(rng, case):
    op_type, given, options = CASES[case]
    assert_matches(*one_node(op_type, _inputs(rng, given), **options))


@pytest.mark.parametrize(("onesided", "bins"), [(0, 9), (1, 5)])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float16", 1e-3)])
def test_stft_of_a_complex_signal(rng, onesided, bins, dtype, tolerance):
    x, window = normal(rng, (2, 31, 2), dtype), normal(rng, 9, dtype)
    frames = np.lib.stride_tricks.sliding_window_view(x @ [1, 1j], 9, 1)[:, ::4]
    want = np.fft.fft(frames * window)[..., :bins, None].view(float).astype(dtype)
    assert_alike(outputs_of("STFT", [x, np.int64(4), window], onesided=onesided), [want], tolerance)


@pytest.mark.parametrize(("length", "onesided"), [(10, 0), (22, 1), (11, 1)])
def test_the_real_bins_of_a_real_signal_are_exactly_real(rng, length, onesided):
    x = normal(rng, (7, length, 1))
    (y,) = outputs_of("DFT", [x], onesided=onesided)
    want = np.fft.rfft(x[..., 0].astype(float)).imag == 0
    np.testing.assert_array_equal(y[:, : length // 2 + 1, 1].view("uint32") == 0, want)


@pytest.mark.parametrize(
    ("op_type", "given", "message"),
    [
        ("DFT", [(2, 5, 3)], "last axis"),
        ("DFT", [REAL, None, -1], "not transformed"),
        ("STFT", [(2, 9, 1), 0, None, 4], "frame_step must be positive"),
        ("STFT", [(2, 9, 1), 1, None, 10], "within the signal's 9 samples"),
        ("STFT", [(2, 9, 1), 1, (3,), 4], r"window must be \(4,\)"),
        ("MelWeightMatrix", [8, 16, 8000, 0.0, 6000.0], "half the sample rate"),
    ],
)
def test_inputs_that_do_not_fit(rng, op_type, given, message):
    with pytest.raises(gpurt.Error, match=message):
        outputs_of(op_type, _inputs(rng, given), opset=20)


def test_an_empty_bin_has_a_phase():
    (bins,) = outputs_of("STFT", [np.ones((1, 40, 1), "float32"), np.int64(4), None, np.int64(16)])
    assert abs(bins[:, :, 1:]).max() < 1e-6
    assert np.isfinite(np.arctan(bins[..., 1] / bins[..., 0])).all()
