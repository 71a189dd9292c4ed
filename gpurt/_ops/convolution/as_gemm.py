"""Convolution as a product of windows and filters, which is implicit or goes through im2col."""

from math import prod

from gpurt._core.dtypes import float32
from gpurt._core.spec import Shape, dense, round_up
from gpurt._ops.convolution.layer import (
    Layer,
    even_parts,
    narrowed,
    pixel_count,
    scratch_capacity,
    with_channels_last,
)
from gpurt._ops.convolution.patches import col2im, im2col
from gpurt._ops.convolution.strips import in_strips
from gpurt._ops.copying import reshaped
from gpurt._ops.epilogue import Epilogue, with_adjacent_columns
from gpurt._ops.gemm import Left, dispatch_gemm, in_vectors, reciprocals
from gpurt._ops.map_epilogue import as_map
from gpurt._ops.plan import Operand, Plan
from gpurt._ops.tile_choice import choose_tiling
from gpurt._ops.tiling import Algorithm, Problem, Tiling
from gpurt._ops.window import Window

Kernel = Algorithm | Tiling | None
_WIDEST_VECTOR = 8
_DEPTH, _PLANE = slice(1), slice(-2, None)  # Of a window's axes.


def lower_implicit(plan: Plan, layer: Layer, kernel: Kernel = None) -> None:
    """The GEMM kernel gathers the windows of a channels-last tensor as it goes."""
    layer = in_strips(plan, layer)
    epilogue = _epilogue(plan, layer)
    if layer.window.rank == 3 and layer.window.along(_DEPTH) != Window.of_one_pixel(1):
        _lower_volume(plan, layer, epilogue, kernel)
        return
    problem, tiling = _tiled(plan, layer, pixel_count(layer.out.spec.shape), kernel)
    x = in_groups(plan, as_map(plan, layer.x), layer.groups, tiling.width)
    weight = _filter_rows(plan, with_channels_last(layer.weight), problem, tiling)
    _dispatch_implicit(plan, tiling, problem, x, weight, layer, epilogue)


def lower_im2col(plan: Plan, layer: Layer) -> None:
    out, groups, taps = layer.out, layer.groups, layer.window.taps
    patch_bytes = taps * round_up(layer.channels, _WIDEST_VECTOR) * out.spec.dtype.itemsize
    most = scratch_capacity(plan.caps, groups * max(patch_bytes, 4 * layer.filters))
    parts = even_parts(pixel_count(out.spec.shape), most)
    problem, tiling = _tiled(plan, layer, len(parts[0]), None)
    weight = _filter_rows(plan, with_channels_last(layer.weight), problem, tiling)

    shape = problem.rows, groups, taps, round_up(layer.channels, tiling.width)
    all_patches = plan.temporary(dense(shape, out.spec.dtype))
    all_sums = plan.temporary(dense((problem.rows, groups, 1, layer.filters), float32))
    for part in parts:
        patches, sums = (narrowed(x, 0, range(len(part))) for x in (all_patches, all_sums))
        im2col(plan, patches, layer.x, layer.window, part.start)
        multiply_rows(plan, tiling, problem, sums, patches, weight)
        col2im(
            plan,
            out,
            sums,
            Window.of_one_pixel(layer.window.rank),
            out.spec.shape,
            pixels=part,
            first_patch=part.start,
            addends=layer.addends,
            activation=layer.activation,
        )


def in_groups(plan: Plan, x: Operand, groups: int, width: int) -> Operand:
    """A tensor as [image, *pixel, group, channel], with the channels in aligned vectors."""
    images, channels, *size = x.spec.shape
    x = reshaped(plan, with_channels_last(x), (images, *size, groups, channels // groups))
    return in_vectors(plan, x, width)


def multiply_rows(
    plan: Plan, tiling: Tiling, problem: Problem, sums: Operand, a: Operand, b: Operand
) -> None:
    """`sums` and `a` are [pixel, group, ...], and `b` is [group, column, depth]."""
    y, a = (
        reshaped(plan, x, (*x.spec.shape[:2], prod(x.spec.shape[2:]))).permute((1, 0, 2))
        for x in (sums, a)
    )
    problem = problem._replace(rows=sums.spec.shape[0])
    dispatch_gemm(plan, tiling, problem, Left("TRANSPOSE", a), b, Epilogue(y))


def _lower_volume(plan: Plan, layer: Layer, epilogue: Epilogue, kernel: Kernel) -> None:
    """The slices under each output slice are stacked as channels, which leaves two axes."""
    x, deep = layer.x.spec, layer.window.along(_DEPTH)
    images, _, depth, height, width = layer.out.spec.shape
    area, slice_rows = prod(x.shape[3:]), height * width
    stacked = layer.groups * deep.taps * round_up(layer.channels, _WIDEST_VECTOR)
    most = scratch_capacity(plan.caps, area * stacked * x.dtype.itemsize)
    parts = even_parts(images * depth, most)
    problem, tiling = _tiled(plan, layer, len(parts[0]) * slice_rows, kernel)
    weight = _filter_rows(plan, layer.weight.permute((0, 3, 4, 2, 1)), problem, tiling)

    padded = round_up(layer.channels, tiling.width)
    stacks = plan.temporary(dense((len(parts[0]) * area, layer.groups, deep.taps, padded), x.dtype))
    for part in parts:
        patches = narrowed(stacks, 0, range(len(part) * area))
        im2col(plan, patches, layer.x, deep.joined(Window((1, 1))), part.start * area)
        slices = reshaped(
            plan, patches, (len(part), *x.shape[3:], layer.groups, deep.taps * padded)
        )
        rows = range(part.start * slice_rows, part.stop * slice_rows)
        y, *addends = (narrowed(view, 1, rows) for view in (epilogue.y, *epilogue.addends))
        ending, sizes = Epilogue(y, addends, layer.activation), problem._replace(rows=len(rows))
        _dispatch_implicit(plan, tiling, sizes, slices, weight, layer, ending)


def _tiled(plan: Plan, layer: Layer, pixels: int, kernel: Kernel) -> tuple[Problem, Tiling]:
    problem = Problem(layer.groups, pixels, layer.filters, layer.channels, layer.window.taps)
    return problem, choose_tiling(plan, problem, layer.x.spec.dtype, layer.weight_layout, kernel)


def _filter_rows(plan: Plan, weight: Operand, problem: Problem, tiling: Tiling) -> Operand:
    """From [filter, *tap, channel] to [group, filter, depth]."""
    weight = in_vectors(plan, weight, tiling.width)
    return reshaped(plan, weight, (problem.batches, problem.columns, tiling.depth(problem)))


def _epilogue(plan: Plan, layer: Layer) -> Epilogue:
    """Views the output and the addends as [group, pixel, filter]."""
    out = layer.out
    shape = pixel_count(out.spec.shape), layer.groups, layer.filters
    pixels = (with_channels_last(x.broadcast(out.spec.shape)) for x in (out, *layer.addends))
    y, *rest = (with_adjacent_columns(plan, x, shape).permute((1, 0, 2)) for x in pixels)
    return Epilogue(y, rest, layer.activation)


def _dispatch_implicit(
    plan: Plan,
    tiling: Tiling,
    problem: Problem,
    x: Operand,
    weight: Operand,
    layer: Layer,
    epilogue: Epilogue,
) -> None:
    """`x` is [image, row, column, group, channel]."""
    left = gathered(x, layer.window.along(_PLANE), layer.out.spec.shape[-2:])
    dispatch_gemm(plan, tiling, problem, left, weight, epilogue)


def gathered(x: Operand, window: Window, output_size: Shape) -> Left:
    """The windows of [image, row, column, group, channel], as a GEMM's rows."""
    images, height, width, groups, channels = x.spec.shape
    rows = x.spec.reshape((images * height * width, groups, channels))
    if window == Window((1, 1)) and rows:
        return Left("TRANSPOSE", x.view(rows).permute((1, 0, 2)))
    geometry = {
        "input_size": (width, height),
        "output_size": output_size[::-1],
        "pixel_strides": (x.spec.strides[2], x.spec.strides[1]),
        "channels": channels,
        "image_reciprocals": reciprocals(*output_size[::-1], channels),
    }
    return Left("CONV", x.permute((3, 0)), window.constants, geometry)
