"""A ResNet-50 with seeded random weights, for a machine that cannot download the trained ones."""

import json
from pathlib import Path

import numpy as np
import safetensors.numpy

from examples import checkpoint

CLASSES = 1000
STEM_CHANNELS = 64
CHANNELS = (256, 512, 1024, 2048)
DEPTHS = (3, 4, 6, 3)


def save_random_resnet(folder: Path) -> None:
    """Writes the model as the hub stores it."""
    config = {
        **checkpoint.ARCHITECTURE,
        "embedding_size": STEM_CHANNELS,
        "hidden_sizes": CHANNELS,
        "depths": DEPTHS,
        "id2label": {index: f"class {index}" for index in range(CLASSES)},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / checkpoint.CONFIG).write_text(json.dumps(config))
    safetensors.numpy.save_file(_random_weights(), folder / checkpoint.WEIGHTS)


def _random_weights() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    weights = {}

    def conv_norm(name: str, inputs: int, outputs: int, side: int, gain: float = 1.0) -> None:
        # He's scaling, times a spread per channel that only a correct batch norm takes out again.
        spread = rng.uniform(0.5, 2, outputs)
        scale = (spread * np.sqrt(2 / (inputs * side**2))).astype(np.float32)
        filters = rng.standard_normal((outputs, inputs, side, side), np.float32)
        weights[f"{name}.convolution.weight"] = filters * scale[:, None, None, None]
        weights[f"{name}.normalization.running_mean"] = spread * rng.normal(0, 0.2, outputs)
        weights[f"{name}.normalization.running_var"] = spread**2
        weights[f"{name}.normalization.weight"] = gain * rng.uniform(0.5, 1.5, outputs)
        weights[f"{name}.normalization.bias"] = gain * rng.normal(0, 0.2, outputs)

    conv_norm("resnet.embedder.embedder", 3, STEM_CHANNELS, 7, gain=0.5)
    inputs = STEM_CHANNELS
    for stage, (outputs, depth) in enumerate(zip(CHANNELS, DEPTHS, strict=True)):
        for block in range(depth):
            name, narrow = f"resnet.encoder.stages.{stage}.layers.{block}", outputs // 4
            conv_norm(f"{name}.layer.0", inputs, narrow, 1)
            conv_norm(f"{name}.layer.1", narrow, narrow, 3)
            # At full gain, each residual sum would double the activations' variance.
            conv_norm(f"{name}.layer.2", narrow, outputs, 1, gain=0.25)
            if block == 0:
                conv_norm(f"{name}.shortcut", inputs, outputs, 1, gain=0.8)
            inputs = outputs
    weights["classifier.1.weight"] = rng.normal(0, inputs**-0.5, (CLASSES, inputs))
    weights["classifier.1.bias"] = rng.normal(0, 0.2, CLASSES)
    return {name: values.astype(np.float32, copy=False) for name, values in weights.items()}
