"""The layers in float64, written from their definitions and sharing nothing with gpurt."""

import numpy as np

from tests.references.convolution import conv
from tests.references.sampling import averages, maxima, sliding

conv2d = conv


def max_pool2d(x, *geometry):
    return maxima(x, sliding(x.shape[-2:], *geometry))


def avg_pool2d(x, kernel_size):
    return averages(x, sliding(x.shape[-2:], kernel_size))


def linear(x, weight, bias=0):
    return x @ weight.T + bias


def batch_norm(x, mean, variance, weight=1, bias=0, eps=1e-5):
    normalized = (np.moveaxis(x, 1, -1) - mean) / np.sqrt(variance + eps)
    return np.moveaxis(normalized * weight + bias, -1, 1)


def relu(x):
    return np.maximum(x, 0)


def softmax(x, dim=-1):
    weights = np.exp(x - x.max(dim, keepdims=True, initial=-np.inf))
    return weights / weights.sum(dim, keepdims=True)


def log_softmax(x, dim=-1):
    centred = x - x.max(dim, keepdims=True, initial=-np.inf)
    return centred - np.log(np.exp(centred).sum(dim, keepdims=True))


def _last_axes(shape):
    return tuple(range(-np.size(shape), 0))


def rms_norm(x, normalized_shape, weight=None, eps=2.0**-23):
    y = x / np.sqrt(np.mean(x * x, _last_axes(normalized_shape), keepdims=True) + eps)
    return y if weight is None else y * weight


def layer_norm(x, normalized_shape, weight=None, bias=0, eps=1e-5):
    centred = x - x.mean(_last_axes(normalized_shape), keepdims=True)
    return rms_norm(centred, normalized_shape, weight, eps) + bias


def group_norm(x, num_groups, weight=1, bias=0, eps=1e-5):
    groups = x.reshape(len(x), num_groups, -1)
    y = layer_norm(groups, groups.shape[-1], eps=eps).reshape(x.shape)
    return np.moveaxis(np.moveaxis(y, 1, -1) * weight + bias, -1, 1)
