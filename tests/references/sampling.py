"""Pooling, resizing and grid sampling over any number of axes, written from their definitions."""

import math
from fractions import Fraction
from itertools import product

import numpy as np

HALF = Fraction(1, 2)


def _each(value, rank):
    return (value,) * rank if np.ndim(value) == 0 else tuple(value)


def _windows(length, size, stride, padding, dilation, ceil_mode):
    """For each output on an axis, the positions of its taps that are in the padded input."""
    before, after = _each(padding, 2)
    rounded = math.ceil if ceil_mode else math.floor
    count = rounded((before + length + after - dilation * (size - 1) - 1) / stride) + 1
    starts = [at * stride - before for at in range(count) if at * stride - before < length]
    taps = [start + dilation * np.arange(size) for start in starts]
    return [positions[positions < length + after] for positions in taps]


def sliding(shape, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False):
    options = (kernel_size, stride or kernel_size, padding, dilation, ceil_mode)
    return list(map(_windows, shape, *(_each(option, len(shape)) for option in options)))


def dividing(shape, output_size):
    def windows(length, count):
        count = length if count is None else count
        return [np.arange(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]

    return list(map(windows, shape, _each(output_size, len(shape))))


def _pool(x, windows, combine, dtype):
    """`combine` takes a window's values, their flat indices, and its taps with the padding."""
    lead, shape = x.shape[: -len(windows)], x.shape[-len(windows) :]
    numbers = np.arange(math.prod(shape)).reshape(shape)
    y = np.empty((*lead, *map(len, windows)), dtype)
    for at in np.ndindex(y.shape[len(lead) :]):
        taps = [axis[i] for axis, i in zip(windows, at, strict=True)]
        inside = np.ix_(*(t[(t >= 0) & (t < n)] for t, n in zip(taps, shape, strict=True)))
        indices = numbers[inside].ravel()
        values = x.reshape(*lead, numbers.size)[..., indices]
        y[(..., *at)] = combine(values, indices, math.prod(map(len, taps)))
    return y


def maxima(x, windows):
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return _pool(x, windows, lambda values, *_: values.max(-1, initial=lowest), x.dtype)


def indices_of_maxima(x, windows):
    def index(values, indices, _):
        nans = np.isnan(values)
        last_nan = indices[::-1][nans[..., ::-1].argmax(-1)]
        return np.where(nans.any(-1), last_nan, indices[values.argmax(-1)])

    return _pool(x, windows, index, "int64")


def averages(x, windows, count_include_pad=True, divisor_override=None):
    def average(values, indices, taps):
        return values.sum(-1) / (divisor_override or (taps if count_include_pad else indices.size))

    return _pool(x, windows, average, x.dtype)


def _weight(kind, distance, a=-0.75):
    d = np.abs(distance)
    if kind == "linear":
        return np.maximum(1 - d, 0)
    far = np.where(d < 2, a * d**3 - 5 * a * d**2 + 8 * a * d - 4 * a, 0)
    return np.where(d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, far)


def source(i, old, new, scale, transform, start=0, end=1):
    """Where ONNX puts output i of an axis."""
    width = old * scale
    if transform == "tf_crop_and_resize":
        return (old - 1) * (start + (end - start) * (Fraction(i, new - 1) if new > 1 else HALF))
    if transform == "align_corners":
        return Fraction(i * (old - 1), new - 1) if i else 0
    return {
        "asymmetric": i / scale,
        "half_pixel": (i + HALF) / scale - HALF,
        "pytorch_half_pixel": (i + HALF) / scale - HALF if new > 1 else 0,
        "half_pixel_symmetric": old * HALF * (1 - new / width) + (i + HALF) / scale - HALF,
        "tf_half_pixel_for_nn": (i + HALF) / scale,
    }[transform]


ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda at: math.ceil(at - HALF),
    "round_prefer_ceil": lambda at: math.floor(at + HALF),
}


def _blending(positions, old, kind, a, stretch, exclude_outside):
    """The matrix that takes an axis to its samples."""
    matrix = np.zeros((len(positions), old))
    for row, at in zip(matrix, positions, strict=True):
        taps = np.arange(math.floor(at - 2 * stretch), math.ceil(at + 2 * stretch) + 1)
        taps = taps[(taps >= 0) & (taps < old)] if exclude_outside else taps
        weights = _weight(kind, (taps - float(at)) / float(stretch), a)
        np.add.at(row, taps.clip(0, old - 1), weights / (weights.sum() or 1))
    return matrix


def resize(
    x,
    sizes=None,
    scales=None,
    axes=None,
    mode="nearest",
    coordinate_transformation_mode="half_pixel",
    nearest_mode="round_prefer_floor",
    cubic_coeff_a=-0.75,
    exclude_outside=False,
    antialias=False,
    roi=None,
    extrapolation_value=0,
):
    axes = axes or range(-len(sizes or scales), 0)
    outside = np.zeros(x.shape, bool)
    for k, axis in enumerate(axes):
        old = x.shape[axis]
        scale = Fraction(sizes[k], old) if sizes else Fraction(str(scales[k]))
        new = math.floor(old * scale)
        region = [Fraction(str(bound)) for bound in roi[k :: len(axes)]] if roi else [0, 1]
        if scale == 1 and region == [0, 1]:
            continue
        rule = old, new, scale, coordinate_transformation_mode, *region
        positions = [source(i, *rule) for i in range(new)]
        x = np.moveaxis(x, axis, -1)
        if mode == "nearest":
            x = x[..., np.clip(list(map(ROUNDINGS[nearest_mode], positions)), 0, old - 1)]
        else:
            stretch = max(1 / scale, 1) if antialias else 1
            x = x @ _blending(positions, old, mode, cubic_coeff_a, stretch, exclude_outside).T
        missed = [bool(roi) and not 0 <= at <= old - 1 for at in positions]
        outside = np.moveaxis(outside, axis, -1)[..., :1] | np.array(missed)
        x, outside = np.moveaxis(x, -1, axis), np.moveaxis(outside, -1, axis)
    return np.where(outside, x.dtype.type(extrapolation_value), x)


def interpolate(
    x,
    size=None,
    scale_factor=None,
    mode="nearest",
    align_corners=None,
    recompute_scale_factor=None,
    antialias=False,
):
    shape = x.shape[2:]
    scales = scale_factor and _each(scale_factor, len(shape))
    sizes = _each(size, len(shape)) if size else [int(n) for n in np.multiply(shape, scales)]
    if mode == "area":
        return averages(x, dividing(shape, sizes))
    by_size = size or recompute_scale_factor or align_corners
    centres = "asymmetric" if mode == "nearest" else "half_pixel"
    return resize(
        x,
        *((sizes, None) if by_size else (None, scales)),
        mode="nearest" if "nearest" in mode else "cubic" if mode == "bicubic" else "linear",
        coordinate_transformation_mode="align_corners" if align_corners else centres,
        nearest_mode="floor" if mode == "nearest" else "round_prefer_ceil",
        **(
            {"cubic_coeff_a": -0.5, "exclude_outside": True, "antialias": True} if antialias else {}
        ),
    )


def grid_sample(x, grid, mode="bilinear", padding_mode="zeros", align_corners=False):
    def confined(at, size):
        if padding_mode == "reflection":
            low, span = (0, size - 1) if align_corners else (-0.5, size)
            at = low + span - np.abs((at - low) % (2 * span or 1) - span)
        return at if padding_mode == "zeros" else at.clip(0, size - 1)

    def taps(given, size):
        at = (given + 1) / 2 * (size - 1) if align_corners else ((given + 1) * size - 1) / 2
        at = at if mode == "bicubic" else confined(at, size)
        if mode == "nearest":
            return [(np.rint(at), 1)]
        places = [np.floor(at) + shift for shift in range(-1, 3)]
        return [(confined(place, size), _weight(mode[2:], place - at)) for place in places]

    shape, y = x.shape[2:], 0
    batch = np.arange(len(x)).reshape(-1, *[1] * len(shape))
    for corner in product(*(taps(grid[..., -1 - k], size) for k, size in enumerate(shape))):
        weight, index = 1, []
        for (place, share), size in zip(corner, shape, strict=True):
            weight = weight * share * (place >= 0) * (place < size)
            index.append(place.clip(0, size - 1).astype(int))
        y = y + np.moveaxis(x, 1, -1)[(batch, *index)] * weight[..., None]
    return np.moveaxis(y, -1, 1)


def affine_grid(theta, size, align_corners=False):
    ticks = [np.linspace(-1, 1, n) * (n > 1 if align_corners else (n - 1) / n) for n in size[2:]]
    points = np.stack([*np.meshgrid(*ticks, indexing="ij")[::-1], np.ones(size[2:])], -1)
    return np.einsum("nij,...j->n...i", theta, points)
