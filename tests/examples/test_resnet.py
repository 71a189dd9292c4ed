"""ResNet-50's logits against a plain NumPy forward pass in float64."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import gpurt
from examples import checkpoint, images
from examples.resnet import ResNet
from tests.examples.random_resnet import save_random_resnet
from tools.benchmark.workloads import relative_error


def windows(x, side, stride, fill):
    margin = (side // 2, side // 2)
    padded = np.pad(x, ((0, 0), (0, 0), margin, margin), constant_values=fill)
    return sliding_window_view(padded, (side, side), axis=(2, 3))[:, :, ::stride, ::stride]


def reference_logits(weights, x):
    def conv_norm(x, name, stride=1):
        filters = weights[f"{name}.convolution.weight"].astype(np.float64)
        patches = windows(x, filters.shape[-1], stride, fill=0)
        y = np.einsum("nchwij,ocij->nohw", patches, filters, optimize=True)
        mean, variance, scale, shift = (
            weights[f"{name}.normalization.{part}"].astype(np.float64)[:, None, None]
            for part in ("running_mean", "running_var", "weight", "bias")
        )
        return (y - mean) / np.sqrt(variance + 1e-5) * scale + shift

    x = conv_norm(x.astype(np.float64), "resnet.embedder.embedder", 2).clip(0)
    x = windows(x, 3, 2, fill=-np.inf).max(axis=(4, 5))
    for stage, (depth, stride) in enumerate([(3, 1), (4, 2), (6, 2), (3, 2)]):
        for block in range(depth):
            name = f"resnet.encoder.stages.{stage}.layers.{block}"
            y = conv_norm(x, f"{name}.layer.0").clip(0)
            y = conv_norm(y, f"{name}.layer.1", 1 if block else stride).clip(0)
            shortcut = x if block else conv_norm(x, f"{name}.shortcut", stride)
            x = (conv_norm(y, f"{name}.layer.2") + shortcut).clip(0)
    return x.mean(axis=(2, 3)) @ weights["classifier.1.weight"].T + weights["classifier.1.bias"]


@pytest.fixture(scope="module", params=[pytest.param("trained", marks=pytest.mark.slow), "random"])
def case(request, tmp_path_factory):
    """The trained network on the photograph; random weights, which need no hub, on odd sizes."""
    if request.param == "trained":
        saved = checkpoint.read(request.getfixturevalue("trained_model"))
        pixels = images.preprocess(images.open_rgb(images.PHOTOGRAPH), saved.preprocessor)
    else:
        folder = tmp_path_factory.mktemp("model")
        save_random_resnet(folder)
        saved = checkpoint.read(folder)
        pixels = np.random.default_rng(0).standard_normal((2, 3, 37, 53), np.float32)
    return saved, pixels, reference_logits(saved.weights, pixels)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("float16", 1e-2)])
def test_logits_match_numpy(case, precision, tolerance):
    saved, pixels, expected = case
    network = gpurt.compile(ResNet(saved.weights, saved.depths, precision))
    logits = network(gpurt.asarray(pixels, precision)).numpy()
    assert logits.dtype == precision
    assert relative_error(logits, expected) < tolerance
