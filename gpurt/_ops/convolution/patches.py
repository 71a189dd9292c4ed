"""im2col and col2im: between a feature map and its windows, as [pixel, group, tap, channel]."""

from collections.abc import Sequence
from math import prod

from gpurt._core.dtypes import float32, require_float
from gpurt._core.errors import ShapeError, UnsupportedError
from gpurt._core.spec import Shape, Spec, ceil_div, dense
from gpurt._ops.convolution.candidates import too_long
from gpurt._ops.convolution.layer import grid, output_of, pixel_count
from gpurt._ops.copying import copied, reshaped
from gpurt._ops.feature_map import map_arguments, storage_macro
from gpurt._ops.map_epilogue import as_map, dispatch_with_epilogue
from gpurt._ops.plan import Op, Operand, Plan, type_macro
from gpurt._ops.window import Window


def im2col(plan: Plan, patches: Operand, x: Operand, window: Window, first_pixel: int = 0) -> None:
    """Fills `patches` with the windows from `first_pixel` on. Its spare channels become zero."""
    if not patches.spec.size:
        return
    pixels, groups, taps, padded = patches.spec.shape
    shape, channels = x.spec.shape, x.spec.shape[1] // groups
    positions = (*shape[:2], *window.output_size(plan.op, x.spec))
    x, written = as_map(plan, x), patches.spec.permute((1, 3, 2, 0))
    parts = groups * taps * ceil_div(padded, 4)
    shares = grid(plan, window, shape, positions, pixels=pixels, parts=parts, written=written)
    maps = map_arguments(plan.caps, patches=written, x=x.spec)
    sizes = {"first_pixel": first_pixel, "groups": groups, "group_channels": channels}
    in_blocks = groups == 1 or channels % 4 == 0
    plan.dispatch(
        "conv/im2col.comp",
        (type_macro(x.spec.dtype), storage_macro(plan.caps, x.spec)),
        (patches, x),
        workgroups=shares.workgroups,
        constants=shares.constants | maps.constants | {"IN_BLOCKS": in_blocks},
        push=shares.push | maps.push | sizes,
    )


def col2im(
    plan: Plan,
    out: Operand,
    patches: Operand,
    window: Window,
    positions: Shape,
    *,
    pixels: range,
    first_patch: int = 0,
    addends: Sequence[Operand] = (),
    activation: str | None = None,
) -> None:
    """Makes those `pixels` of `out`, from float32 patches that include all that land on them.

    The windows lie at the pixels of a feature map of shape `positions`.
    """
    spec, parts = patches.spec, ceil_div(out.spec.shape[1], 4)
    shares = grid(
        plan, window, positions, out.spec.shape, pixels=len(pixels), parts=parts, written=out.spec
    )
    dispatch_with_epilogue(
        plan,
        "conv/col2im.comp",
        (),
        (out, patches),
        addends=addends,
        activation=activation,
        workgroups=shares.workgroups,
        constants=shares.constants | {"PATCHES_ALIGNED": spec.has_vectors(4)},
        push={
            **shares.push,
            "patch_strides": spec.strides[:3],
            "patch_offset": spec.offset,
            "first_pixel": pixels.start,
            "first_patch": first_patch,
            "group_filters": spec.shape[3],
        },
    )


def gathered_taps(window: Window, size: Shape) -> int:
    """The most taps that `lib/transposed.glsl` tries for one output, with windows at `size`."""
    return prod(
        min(ceil_div(taps, stride), length)
        if dilation == 1
        else min(taps, (length - 1) * stride // dilation + 1)
        for taps, stride, dilation, length in zip(
            window.size, window.stride, window.dilation, size, strict=True
        )
    )


def _infer_unfold(x: Spec, *, window: Window) -> Spec:
    require_float("unfold", x.dtype)
    batch, channels, *_ = x.shape
    shape = batch, channels * window.taps, prod(window.output_size("unfold", x))
    return dense(shape, x.dtype, (1, 0, 2))  # So that the windows of all the images form one axis.


def _lower_unfold(plan: Plan, out: Operand, x: Operand, *, window: Window) -> None:
    batch, _, count = out.spec.shape
    patches = dense((1, x.spec.shape[1], window.taps, batch * count), out.spec.dtype)
    im2col(plan, out.view(patches.permute((3, 0, 2, 1))), x, window)


def _infer_fold(x: Spec, *, window: Window, size: Shape) -> Spec:
    require_float("fold", x.dtype)
    batch, rows, count = x.shape
    out = dense((batch, rows // window.taps, *size), x.dtype)
    positions = window.output_size("fold", out)
    if rows % window.taps or count != prod(positions):
        raise ShapeError(
            f"fold: an output of {size} has {' x '.join(map(str, positions))} windows of "
            f"{window.size}, so the input must be (N, C * {window.taps}, {prod(positions)}), but "
            f"is {x.shape}."
        )
    if obstacle := too_long(gathered_taps(window, positions)):
        raise UnsupportedError(f"fold: {obstacle}. Use a smaller window or a longer stride.")
    # The slices of a batch of volumes must form one axis, which they do with the channels last.
    return out if window.rank == 2 else output_of(out, out.shape[1], size)


def _lower_fold(plan: Plan, out: Operand, x: Operand, *, window: Window, size: Shape) -> None:
    batch, _, count = x.spec.shape
    x = x.permute((1, 0, 2))
    if x.spec.dtype != float32:
        x = copied(plan, x, dense(x.spec.shape, float32))
    patches = reshaped(plan, x, (out.spec.shape[1], window.taps, 1, batch * count))
    positions = (*out.spec.shape[:2], *window.output_size("fold", out.spec))
    pixels = range(pixel_count(out.spec.shape))
    col2im(plan, out, patches.permute((3, 0, 1, 2)), window, positions, pixels=pixels)


UNFOLD = Op("unfold", _infer_unfold, _lower_unfold)
FOLD = Op("fold", _infer_fold, _lower_fold)
