"""Convolutions with any number of spatial axes, one tap at a time, sharing nothing with gpurt."""

import numpy as np


def _each(value, rank):
    return tuple(np.broadcast_to(value, rank).tolist())


def _margins(padding, size, dilation):
    if padding == "same":
        reach = [d * (n - 1) for d, n in zip(dilation, size, strict=True)]
        return [(r // 2, r - r // 2) for r in reach]
    padding = 0 if padding == "valid" else padding
    return [_each(p, 2) for p in ([padding] * len(size) if np.isscalar(padding) else padding)]


def _under(tap, counts, stride, dilation):
    """The index of what one tap covers, as its window takes `counts` steps."""
    axes = zip(tap, counts, stride, dilation, strict=True)
    return (..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, n, s, d in axes))


def _windows(x, size, stride, padding, dilation):
    """[image, channel, tap, *position]"""
    stride, dilation = _each(stride, len(size)), _each(dilation, len(size))
    x = np.pad(x, [(0, 0), (0, 0), *_margins(padding, size, dilation)])
    axes = zip(x.shape[2:], size, stride, dilation, strict=True)
    counts = [(n - d * (k - 1) - 1) // s + 1 for n, k, s, d in axes]
    return np.stack([x[_under(tap, counts, stride, dilation)] for tap in np.ndindex(size)], 2)


def _overlap(windows, shape, size, stride, padding, dilation):
    """Adds [image, channel, tap, *position] into images of `shape`."""
    margins = _margins(padding, size, dilation)
    y = np.pad(np.zeros((*windows.shape[:2], *shape)), [(0, 0), (0, 0), *margins])
    for number, tap in enumerate(np.ndindex(size)):
        y[_under(tap, windows.shape[3:], stride, dilation)] += windows[:, :, number]
    return y[(..., *(slice(p, p + n) for (p, _), n in zip(margins, shape, strict=True)))]


def _biased(y, bias):
    return y if bias is None else y + bias.reshape(-1, *[1] * (y.ndim - 2))


def conv(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    windows = _windows(x, weight.shape[2:], stride, padding, dilation)
    weight = weight.reshape(*weight.shape[:2], windows.shape[2])
    parts = zip(np.split(windows, groups, 1), np.split(weight, groups), strict=True)
    y = np.concatenate([np.einsum("nct...,fct->nf...", *part) for part in parts], axis=1)
    return _biased(y, bias)


def conv_transpose(
    x, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1
):
    size = weight.shape[2:]
    stride, extra, dilation = (_each(v, len(size)) for v in (stride, output_padding, dilation))
    weight = weight.reshape(*weight.shape[:2], np.prod(size))
    parts = zip(np.split(x, groups, 1), np.split(weight, groups), strict=True)
    windows = np.concatenate([np.einsum("nc...,cft->nft...", *part) for part in parts], axis=1)
    margins = _margins(padding, size, dilation)
    axes = zip(x.shape[2:], size, stride, dilation, margins, extra, strict=True)
    shape = [(n - 1) * s + d * (k - 1) + 1 - sum(p) + e for n, k, s, d, p, e in axes]
    return _biased(_overlap(windows, shape, size, stride, padding, dilation), bias)


def unfold(x, kernel_size, dilation=1, padding=0, stride=1):
    windows = _windows(x, _each(kernel_size, 2), stride, padding, dilation)
    images, channels, taps, down, across = windows.shape
    return windows.reshape(images, channels * taps, down * across)


def fold(x, output_size, kernel_size, dilation=1, padding=0, stride=1):
    shape, size, stride, dilation = (
        _each(value, 2) for value in (output_size, kernel_size, stride, dilation)
    )
    positions = _windows(np.zeros((1, 1, *shape)), size, stride, padding, dilation).shape[2:]
    windows = x.reshape(len(x), x.shape[1] // positions[0], *positions)
    return _overlap(windows, shape, size, stride, padding, dilation)
