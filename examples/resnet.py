"""ResNet-50 over gpurt's tensor API, from the weights of `microsoft/resnet-50`.

The network is written plainly, one op at a time. Under `gpurt.compile` each convolution absorbs
the batch norm, the residual add and the ReLU that follow it.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike

import gpurt
from gpurt import Tensor, nn

Weights = Mapping[str, np.ndarray]


class ConvNorm:
    """A convolution that pads to keep the image's size, then batch norm."""

    def __init__(self, weights: Weights, name: str, dtype: DTypeLike, stride: int = 1) -> None:
        self.stride = stride
        self.filters = gpurt.constant(weights[f"{name}.convolution.weight"], dtype)
        # Variances span more than float16's range, and folding makes their size irrelevant.
        self.norm = [
            gpurt.constant(weights[f"{name}.normalization.{part}"], gpurt.float32)
            for part in ("running_mean", "running_var", "weight", "bias")
        ]

    def __call__(self, x: Tensor) -> Tensor:
        x = nn.conv2d(x, self.filters, stride=self.stride, padding=self.filters.shape[-1] // 2)
        return nn.batch_norm(x, *self.norm)


class Bottleneck:
    """1x1, 3x3 and 1x1 convolutions, added to the block's input."""

    def __init__(self, weights: Weights, name: str, dtype: DTypeLike, stride: int) -> None:
        self.narrow = ConvNorm(weights, f"{name}.layer.0", dtype)
        self.mix = ConvNorm(weights, f"{name}.layer.1", dtype, stride)
        self.widen = ConvNorm(weights, f"{name}.layer.2", dtype)
        reshapes = f"{name}.shortcut.convolution.weight" in weights
        self.shortcut = ConvNorm(weights, f"{name}.shortcut", dtype, stride) if reshapes else None

    def __call__(self, x: Tensor) -> Tensor:
        residual = self.shortcut(x) if self.shortcut else x
        x = nn.relu(self.narrow(x))
        x = nn.relu(self.mix(x))
        return nn.relu(self.widen(x) + residual)


class ResNet:
    """Images of shape (batch, 3, height, width) to logits. `depths` counts each stage's blocks."""

    def __init__(self, weights: Weights, depths: Sequence[int], dtype: DTypeLike) -> None:
        self.stem = ConvNorm(weights, "resnet.embedder.embedder", dtype, stride=2)
        self.blocks = [
            Bottleneck(
                weights,
                f"resnet.encoder.stages.{stage}.layers.{block}",
                dtype,
                stride=2 if stage > 0 and block == 0 else 1,
            )
            for stage, depth in enumerate(depths)
            for block in range(depth)
        ]
        self.weight = gpurt.constant(weights["classifier.1.weight"], dtype)
        self.bias = gpurt.constant(weights["classifier.1.bias"], dtype)

    def __call__(self, images: Tensor) -> Tensor:
        x = nn.max_pool2d(nn.relu(self.stem(images)), 3, stride=2, padding=1)
        for block in self.blocks:
            x = block(x)
        features = nn.adaptive_avg_pool2d(x, 1).reshape(x.shape[:2])
        return nn.linear(features, self.weight, self.bias)
