"""Convolutions and transposed ones, with one to three spatial axes, on tensors and on images."""

from gpurt._ops.convolution.forward import CONVOLUTIONS

CONV2D = CONVOLUTIONS[2]
