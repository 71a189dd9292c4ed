"""Convolutions and transposed ones, with one to three spatial axes, on tensors and on images."""
