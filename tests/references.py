"""The layers in float64, written from their definitions and sharing nothing with gpurt."""

import math

import numpy as np


def _pair(value):
    return (value, value) if np.ndim(value) == 0 else tuple(value)


def conv2d(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    stride, dilation = _pair(stride), _pair(dilation)
    reach = [d * (n - 1) for d, n in zip(dilation, weight.shape[2:], strict=True)]
    if padding == "same":
        margins = [(r // 2, r - r // 2) for r in reach]
    else:
        margins = [(p, p) for p in _pair(0 if padding == "valid" else padding)]
    padded = np.pad(x, [(0, 0), (0, 0), *margins])
    windows = np.lib.stride_tricks.sliding_window_view(padded, [r + 1 for r in reach], (2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    parts = zip(np.split(windows, groups, 1), np.split(weight, groups), strict=True)
    y = np.concatenate([np.einsum("nchwij,fcij->nfhw", *part) for part in parts], axis=1)
    return y if bias is None else y + bias[:, None, None]


def _windows(length, size, stride, padding, dilation, ceil_mode):
    """For each output on an axis, the positions of its taps that are in the padded input."""
    rounded = math.ceil if ceil_mode else math.floor
    count = rounded((length + 2 * padding - dilation * (size - 1) - 1) / stride) + 1
    starts = [at * stride - padding for at in range(count) if at * stride - padding < length]
    taps = [start + dilation * np.arange(size) for start in starts]
    return [positions[positions < length + padding] for positions in taps]


def _pool(x, rows, columns, combine):
    """`combine` takes the pixels of a window, and its number of taps with the padding."""
    y = np.empty((*x.shape[:-2], len(rows), len(columns)))
    for i, j in np.ndindex(y.shape[-2:]):
        down, across = (
            taps[(taps >= 0) & (taps < length)]
            for taps, length in zip((rows[i], columns[j]), x.shape[-2:], strict=True)
        )
        y[..., i, j] = combine(x[..., down[:, None], across], len(rows[i]) * len(columns[j]))
    return y


def _sliding(x, size, stride, padding, dilation, ceil_mode):
    options = (size, stride or size, padding, dilation, ceil_mode)
    return map(_windows, x.shape[-2:], *map(_pair, options))


def max_pool2d(x, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False):
    windows = _sliding(x, kernel_size, stride, padding, dilation, ceil_mode)
    return _pool(x, *windows, lambda pixels, _: pixels.max((-2, -1), initial=-np.inf))


def avg_pool2d(
    x,
    kernel_size,
    stride=None,
    padding=0,
    ceil_mode=False,
    count_include_pad=True,
    divisor_override=None,
):
    def average(pixels, taps):
        count = taps if count_include_pad else math.prod(pixels.shape[-2:])
        return pixels.sum((-2, -1)) / (divisor_override or count)

    return _pool(x, *_sliding(x, kernel_size, stride, padding, 1, ceil_mode), average)


def adaptive_avg_pool2d(x, output_size):
    def windows(length, count):
        count = length if count is None else count
        return [
            np.arange(at * length // count, -(-(at + 1) * length // count)) for at in range(count)
        ]

    rows, columns = map(windows, x.shape[-2:], _pair(output_size))
    return _pool(x, rows, columns, lambda pixels, _: pixels.mean((-2, -1)))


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
