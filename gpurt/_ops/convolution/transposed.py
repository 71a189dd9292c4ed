"""Transposed convolution. Its weight is [group, channel, filter, *tap].

The window's padding is what is cropped from the output, so negative padding enlarges it.
"""

from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from math import prod
from operator import sub

from gpurt._core.capabilities import Capabilities
from gpurt._core.dtypes import float32, require_float
from gpurt._core.errors import ShapeError
from gpurt._core.spec import Shape, Spec, ceil_div, dense, round_up
from gpurt._ops import tiling
from gpurt._ops.convolution.as_gemm import Kernel, in_groups, multiply_rows
from gpurt._ops.convolution.candidates import (
    Candidate,
    Candidates,
    one_channel_each,
    too_long,
    with_kernel,
)
from gpurt._ops.convolution.direct import lower_transposed_depthwise
from gpurt._ops.convolution.forward import FORWARD
from gpurt._ops.convolution.layer import Layer, narrowed, output_of, pixel_count, scratch_capacity
from gpurt._ops.convolution.patches import col2im, gathered_taps, im2col
from gpurt._ops.copying import reshaped
from gpurt._ops.gemm import in_vectors
from gpurt._ops.plan import Operand, Plan
from gpurt._ops.tile_choice import choose_tiling
from gpurt._ops.tiling import Problem
from gpurt._ops.window import LONGEST_AXIS, Window


def _infer(
    op: str, x: Spec, weight: Spec, *_addends: Spec, window: Window, groups: int, **_options: object
) -> Spec:
    """The caller, which knows the weight's own shape, has checked the channels."""
    require_float(op, x.dtype)
    axes = zip(x.shape[2:], window.stride, window.reach, strict=True)
    whole = tuple((length - 1) * stride + reach + 1 for length, stride, reach in axes)
    size = tuple(map(sub, map(sub, whole, window.before), window.after))
    if min(size) < 1 or max(whole) > LONGEST_AXIS:
        raise ShapeError(
            f"{op}: an input of {x.shape[2:]} spreads over {whole}, of which the padding leaves "
            f"{size}. Both must be from 1 to {LONGEST_AXIS:,}."
        )
    return output_of(x, groups * weight.shape[2], size)


def _lower_col2im(plan: Plan, layer: Layer, kernel: Kernel = None) -> None:
    """A GEMM gives what each input pixel adds at each tap, and col2im adds that up."""
    out, x, weight, addends, window, groups, activation, _ = layer
    columns = window.taps * layer.filters
    parts = list(_parts(layer, scratch_capacity(plan.caps, 4 * groups * columns)))
    problem = Problem(groups, max(1, *(len(read) for _, read in parts)), columns, layer.channels)
    tiles = choose_tiling(plan, problem, x.spec.dtype, layer.weight_layout, kernel)
    rows = _pixel_rows(plan, layer, tiles.width)
    weight = in_vectors(plan, weight.permute((0, *range(3, weight.spec.ndim), 2, 1)), tiles.width)
    weight = reshaped(plan, weight, (groups, columns, tiles.depth(problem)))

    patches = plan.temporary(dense((problem.rows, groups, window.taps, layer.filters), float32))
    for made, read in parts:
        if read:
            sums = narrowed(patches, 0, range(len(read)))
            multiply_rows(plan, tiles, problem, sums, narrowed(rows, 0, read), weight)
        col2im(
            plan,
            out,
            patches,
            window,
            x.spec.shape,
            pixels=made,
            first_patch=read.start,
            addends=addends,
            activation=activation,
        )


def _pixel_rows(plan: Plan, layer: Layer, width: int) -> Operand:
    """The input as [pixel, group, 1, channel], with the channels in aligned vectors."""
    x = layer.x
    shape = pixel_count(x.spec.shape), layer.groups, 1, round_up(layer.channels, width)
    if not x.spec.is_image:
        return reshaped(plan, in_groups(plan, x, layer.groups, width), shape)
    rows = plan.temporary(dense(shape, x.spec.dtype))
    im2col(plan, rows, x, Window((1, 1)))
    return rows


def _parts(layer: Layer, most: int) -> Iterator[tuple[range, range]]:
    """Runs of output pixels, each with the run of about `most` input pixels that land on it.

    A run is whole lines, which are the steps along the outermost axis that has more than one.
    """
    (images, _, *inputs), outputs = layer.x.spec.shape, layer.out.spec.shape[2:]
    window = layer.window
    axis = next((a for a in range(window.rank) if inputs[a] > 1 or outputs[a] > 1), 0)
    length, stride, reach = inputs[axis], window.stride[axis], window.reach[axis]

    def first_read(line: int, back: int = reach) -> int:
        image, at = divmod(line, outputs[axis])
        first = ceil_div(at + window.before[axis] - back, stride)
        return image * length + min(max(first, 0), length)

    end_read = partial(first_read, back=-1)
    input_line, output_line = prod(inputs[axis + 1 :]), prod(outputs[axis + 1 :])
    # Neighbouring runs share some lines, and those should be at most half of the work.
    most_lines = max(most // input_line, 2 * (reach // stride) + 1)
    lines, start = range(images * outputs[axis]), 0
    while start < len(lines):
        first = first_read(start)
        end = bisect_right(lines, first + most_lines, lo=start + 1, key=end_read)
        read = range(first * input_line, end_read(end - 1) * input_line)
        yield range(start * output_line, end * output_line), read
        start = end


def _with_forward_weight(plan: Plan, layer: Layer, weight: Operand) -> Layer:
    weight = weight.permute((0, 2, 1, *range(3, weight.spec.ndim)))
    shape = layer.out.spec.shape[1], layer.channels, *layer.window.size
    return layer._replace(weight=reshaped(plan, weight, shape))


def _lower_depthwise(plan: Plan, layer: Layer) -> None:
    lower_transposed_depthwise(plan, _with_forward_weight(plan, layer, layer.weight))


def _lower_flipped(plan: Plan, layer: Layer) -> None:
    """With a stride of 1, it is an ordinary convolution whose filters are turned round."""
    spec, window = layer.weight.spec, layer.window
    steps = spec.strides[3:]
    last_tap = sum(step * (taps - 1) for step, taps in zip(steps, window.size, strict=True))
    flipped = spec._replace(
        strides=(*spec.strides[:3], *(-step for step in steps)), offset=spec.offset + last_tap
    )
    before, after = (tuple(map(sub, window.reach, crop)) for crop in (window.before, window.after))
    layer = _with_forward_weight(plan, layer, layer.weight.view(flipped))
    layer = layer._replace(window=window._replace(before=before, after=after))
    FORWARD.choose(plan.op, plan.caps, layer, None).lower(plan, layer)


def _few_overlaps(_caps: Capabilities, layer: Layer) -> str | None:
    return too_long(gathered_taps(layer.window, layer.x.spec.shape[2:]))


def _unit_stride(_caps: Capabilities, layer: Layer) -> str | None:
    stride = layer.window.stride
    return f"needs a stride of 1, but got {stride}" if max(stride) > 1 else None


def _preference(caps: Capabilities, layer: Layer) -> Iterator[str]:
    if layer.groups > 1:
        yield "depthwise"
    # An ordinary convolution does work for each output pixel, and col2im for each input pixel.
    grows = pixel_count(layer.out.spec.shape) > 2 * pixel_count(layer.x.spec.shape)
    if not grows or _few_overlaps(caps, layer):
        yield "flipped"
    yield "col2im"


TRANSPOSED = Candidates(
    {
        "col2im": Candidate(_lower_col2im, (_few_overlaps,)),
        **{
            kernel: Candidate(
                partial(_lower_col2im, kernel=kernel), (_few_overlaps, partial(with_kernel, kernel))
            )
            for kernel in tiling.ALGORITHMS
        },
        "depthwise": Candidate(_lower_depthwise, (one_channel_each, _few_overlaps)),
        "flipped": Candidate(_lower_flipped, (_unit_stride,)),
    },
    _preference,
)


def _filter_shape(weight: Spec) -> Shape:
    return (weight.shape[0], 1, weight.shape[2], *[1] * (weight.ndim - 3))


TRANSPOSED_CONVOLUTIONS = {
    rank: TRANSPOSED.define(f"conv_transpose{rank}d", _infer, _filter_shape) for rank in (1, 2, 3)
}
