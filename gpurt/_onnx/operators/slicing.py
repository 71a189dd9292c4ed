"""Operators that cut tensors, and pad them."""

from itertools import accumulate, pairwise
from operator import sub
from typing import Any, Literal

import numpy as np

from gpurt import _api as xp
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import as_axes, as_axis
from gpurt._core.spec import ceil_div
from gpurt._onnx.definition import Array, Ints, Operand, Site, operator

_NO_END = (2**31 - 1, 2**63 - 1)  # As in onnxruntime, also for a slice that goes backward.


@operator("Slice")
def cut(x: Array, starts: Ints, ends: Ints, axes: Ints = (), steps: Ints = ()) -> Any:
    axes = as_axes("Slice", axes or tuple(range(len(starts))), x.ndim)
    steps = steps or (1,) * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps) or 0 in steps:
        raise ArgumentError(
            f"Slice: needs a start, an end and a step other than 0 for each of the axes {axes}, "
            f"but got {starts}, {ends} and {steps}."
        )
    key = [slice(None)] * x.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Going backward from before the first element gives that element; in Python, nothing.
        key[axis] = slice(max(start, -x.shape[axis]), None if end in _NO_END else end, step)
    return x[(*key, ...)]


def pieces(op: str, x: Tensor, axis: int, sizes: Ints) -> tuple[Tensor, ...]:
    if sum(sizes) != x.shape[axis] or min(sizes, default=0) < 0:
        raise ShapeError(f"{op}: the sizes {sizes} do not make up axis {axis} of shape {x.shape}.")
    before = (slice(None),) * axis
    return tuple(x[(*before, slice(*ends))] for ends in pairwise(accumulate(sizes, initial=0)))


@operator("Split")
def split(
    x: Array, split: Ints = (), *, site: Site, axis: int = 0, num_outputs: int | None = None
) -> tuple[Tensor, ...]:
    axis, count = as_axis("Split", axis, x.ndim), len(site.wanted)
    if not split:
        each = ceil_div(x.shape[axis], count)
        split = (each,) * count
        if num_outputs:  # Only then may the last be smaller.
            split = tuple(min(each, max(x.shape[axis] - each * at, 0)) for at in range(count))
    if len(split) != count:
        raise ShapeError(f"Split: has {count} outputs, but got the sizes {split}.")
    return pieces("Split", x, axis, split)


@operator("Pad")
def pad(
    x: Tensor,
    pads: Ints,
    value: Operand = 0,
    axes: Ints | None = None,
    *,
    mode: Literal["constant", "edge", "reflect", "wrap"] = "constant",
) -> Tensor:
    """Negative pads crop first."""
    axes = as_axes("Pad", tuple(range(x.ndim)) if axes is None else axes, x.ndim)
    if len(pads) != 2 * len(axes):
        raise ShapeError(f"Pad: needs two pads for each of the axes {axes}, but got {pads}.")
    key, widths = [slice(None)] * x.ndim, [(0, 0)] * x.ndim
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        size = x.shape[axis]
        if size + before + after < 0:
            raise ShapeError(f"Pad: the pads {pads} crop more than shape {x.shape} has.")
        start, stop = min(max(-before, 0), size), max(size + min(after, 0), 0)
        added = size + before + after - max(stop - start, 0)
        key[axis], first = slice(start, stop), min(max(before, 0), added)
        widths[axis] = first, added - first
    x = x[(*key, ...)]
    if not any(map(any, widths)):
        return x
    if mode != "constant":
        return xp.pad(x, widths, mode)
    if not np.size(value):
        value = 0
    if not isinstance(value, Tensor):
        return xp.pad(x, widths, constant_values=np.asarray(value).item())
    inside = xp.pad(xp.ones_like(x, xp.bool), widths)  # The value stays on the device.
    return xp.where(inside, xp.pad(x, widths), value.reshape(()))


@operator("CenterCropPad")
def center_crop_pad(x: Tensor, shape: Ints, *, axes: Ints = ()) -> Tensor:
    """ONNX's own function does not take a shape of int32."""
    axes = as_axes("CenterCropPad", axes or range(x.ndim), x.ndim)
    if len(shape) != len(axes):
        raise ShapeError(f"CenterCropPad: needs a size for each of the axes {axes}, not {shape}.")
    totals = [size - x.shape[axis] for axis, size in zip(axes, shape, strict=True)]
    before = [int(total / 2) for total in totals]
    return pad(x, (*before, *map(sub, totals, before)), axes=axes)


@operator("Compress", eager=True)
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    """The condition may be shorter or longer than the axis."""
    x, axis = (x.ravel(), 0) if axis is None else (x, as_axis("Compress", axis, x.ndim))
    return xp.take(x, xp.flatnonzero(condition.ravel()[: x.shape[axis]]), axis)


@operator("ReverseSequence")
def reverse_sequence(
    x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0
) -> Tensor:
    if {batch_axis, time_axis} != {0, 1} or lengths.shape != x.shape[batch_axis : batch_axis + 1]:
        raise ShapeError(
            f"ReverseSequence: needs a length for each of axis {batch_axis} of {x.shape}, with "
            f"time on the other of the first two, but got shape {lengths.shape}."
        )
    time = xp.arange(x.shape[time_axis], device=x.device)[:, None]
    source = xp.where(time < lengths, lengths - 1 - time, time)
    source = source.T if time_axis else source
    return xp.take_along_axis(x, source[(..., *[None] * (x.ndim - 2))], time_axis)
