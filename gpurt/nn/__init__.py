"""Layers for inference, with the names and arguments of `torch.nn.functional`."""

# ruff: noqa: F403
from gpurt.nn._convolution import *
from gpurt.nn._layers import *
from gpurt.nn._pooling import *
