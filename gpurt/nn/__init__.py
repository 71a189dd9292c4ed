"""Layers for inference, with the names and arguments of `torch.nn.functional`."""

from gpurt.nn._convolution import conv2d
from gpurt.nn._layers import batch_norm, linear, relu, softmax
from gpurt.nn._pooling import adaptive_avg_pool2d, avg_pool2d, max_pool2d

__all__ = [
    "adaptive_avg_pool2d",
    "avg_pool2d",
    "batch_norm",
    "conv2d",
    "linear",
    "max_pool2d",
    "relu",
    "softmax",
]
