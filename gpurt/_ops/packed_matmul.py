"""A matrix product in three stages: pack into 4 x 4 tiles, multiply tiles, and unpack.

The first and last stages see their matrices as feature maps, so those may be images. Tiles have
the shape [..., tile's row, tile's column, 16].
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from gpurt._core.dtypes import float32
from gpurt._core.spec import Shape, Spec, ceil_div, dense, round_up
from gpurt._ops.copying import reshaped
from gpurt._ops.feature_map import map_arguments, storage_macro
from gpurt._ops.map_epilogue import dispatch_with_epilogue
from gpurt._ops.matrices import split_sums
from gpurt._ops.plan import Operand, Plan, type_macro
from gpurt._runtime.submissions import UNTILED_SLOWDOWN


class _Matrices(NamedTuple):
    """How a feature map (N, C, H, W) holds matrices; see `lib/tiles.glsl`."""

    map: Operand
    shape: Shape  # [..., row, column]
    stacked: bool = False  # Each channel of each image is a matrix.
    transposed: bool = False  # Channels do not run along a matrix's rows.

    @property
    def macro(self) -> str | None:
        return "TRANSPOSE" if self.transposed else None


def lower_packed(
    plan: Plan, out: Operand, a: Operand, b: Operand, *addends: Operand, activation: str | None
) -> None:
    """Over the last two axes of tensors and images alike."""
    addends = tuple(x.broadcast(out.spec.shape) for x in addends)
    # With both operands transposed, (b.T @ a.T).T transposes once instead of twice.
    turned = not out.spec.is_image and _is_transposed(a.spec) and _is_transposed(b.spec)
    if turned:
        out, a, b, *rest = (x.permute(_swapped(x.spec.ndim)) for x in (out, b, a, *addends))
        addends = tuple(rest)
    left, right = (_pack(plan, _matrices(plan, x, _is_transposed(x.spec))) for x in (a, b))
    if not out.spec.is_image:
        addends = tuple(_matrices(plan, x, turned).map for x in addends)
    y = _matrices(plan, out, turned)
    _unpack(plan, y, _multiply(plan, left, right, y.shape[:-2]), addends, activation)


def lower_flattened(
    plan: Plan, out: Operand, a: Operand, b: Operand, *addends: Operand, activation: str | None
) -> None:
    """For images `a`, of which each is a row, and a matrix `b`. `out` is (N, columns, 1, 1)."""
    images, channels, height, width = a.spec.shape
    columns, depth = b.spec.shape[1], round_up(channels, 4) * height * width
    # A column of `b` has the shape of an image, so both are packed in the same order.
    b = reshaped(plan, b.permute((1, 0)), (columns, channels, height, width))
    left = _pack(plan, _Matrices(a, (images, depth)))
    right = _pack(plan, _Matrices(b, (depth, columns), transposed=True))
    addends = tuple(x.broadcast(out.spec.shape) for x in addends)
    y = _Matrices(out, (images, columns))
    _unpack(plan, y, _multiply(plan, left, right, ()), addends, activation)


def _is_transposed(x: Spec) -> bool:
    return not x.is_image and x.permute((-2, -1)).memory_order() == (1, 0)


def _swapped(ndim: int) -> Shape:
    return *range(ndim - 2), -1, -2


def _matrices(plan: Plan, x: Operand, transposed: bool) -> _Matrices:
    """An image's matrices are stacked. A tensor's become the columns of a map of height 1."""
    *batch, rows, columns = shape = x.spec.shape
    if x.spec.is_image:
        return _Matrices(x, shape, stacked=True, transposed=True)
    x = reshaped(plan, x, (1, prod(batch), rows, columns))
    order = (3, 2, 0, 1) if transposed else (2, 3, 0, 1)
    return _Matrices(x.permute(order), shape, transposed=transposed)


def _patches(x: _Matrices) -> tuple[int, dict[str, int]]:
    """How many patches there are, and the shaders' `Tiles`."""
    images, channels, height, width = x.map.spec.shape
    blocks, across = ceil_div(channels, 4), 4
    down = across * ceil_div(x.shape[-1], 4)
    matrix = down * ceil_div(x.shape[-2], 4)
    if x.stacked:
        count = images * blocks * round_up(height, 4) * ceil_div(width, 4)
        strides = across, down, 1, channels * matrix, 4 * matrix, matrix
    else:
        count = ceil_div(images, 4) * blocks * height * width
        image, block = (across, down) if x.transposed else (down, across)
        column = matrix if len(x.shape) > 2 else blocks * block
        strides = column, 4 * width * column, width * column, image, block, 1
    names = "width", "height", "images", "column", "row_group", "row", "image", "block", "line"
    values = zip(names, (width, height, images, *strides), strict=True)
    return count, {f"tiles.{name}": value for name, value in values}


def _pack(plan: Plan, x: _Matrices) -> Operand:
    *batch, rows, columns = x.shape
    tiles = dense((*batch, ceil_div(rows, 4), ceil_div(columns, 4), 16), x.map.spec.dtype)
    out = plan.temporary(tiles)
    if tiles.size:
        count, geometry = _patches(x)
        constants, push = map_arguments(plan.caps, x=x.map.spec)
        plan.dispatch(
            "products/pack.comp",
            (x.macro, type_macro(tiles.dtype), storage_macro(plan.caps, x.map.spec)),
            (out, x.map),
            workgroups=ceil_div(count, plan.threads),
            constants=constants | {"STACKED": x.stacked},
            push=push | geometry,
        )
    return out


def _multiply(plan: Plan, a: Operand, b: Operand, batch: Shape) -> Operand:
    """Float32 tiles, [split, tile, 16], whose splits add up to the product."""
    (rows, depth), columns, batches = a.spec.shape[-3:-1], b.spec.shape[-2], prod(batch)
    a, b = (
        reshaped(plan, x.broadcast((*batch, *x.spec.shape[-3:])), (batches, *x.spec.shape[-3:]))
        for x in (a, b)
    )
    tiles = batches * rows * columns
    splits, split_depth = split_sums(
        plan.caps, 4 * depth, invocations=tiles, part_bytes=64 * tiles, step=4, loops=8
    )
    sums = plan.temporary(dense((splits, tiles, 16), float32))
    plan.dispatch(
        "products/tile_product.comp",
        (type_macro(a.spec.dtype),),
        (sums, a, b),
        workgroups=ceil_div(splits * tiles, plan.threads),
        work=UNTILED_SLOWDOWN * tiles * depth * 4**3,
        constants={},
        push={
            "a_stride": a.spec.strides[0],
            "b_stride": b.spec.strides[0],
            "batches": batches,
            "rows": rows,
            "columns": columns,
            "depth": depth,
            "splits": splits,
            "split_depth": split_depth // 4,
        },
    )
    return sums


def _unpack(
    plan: Plan, y: _Matrices, sums: Operand, addends: Sequence[Operand], activation: str | None
) -> None:
    """The addends are tensors of the shape of `y.map`."""
    count, geometry = _patches(y)
    splits, tiles, _ = sums.spec.shape
    dispatch_with_epilogue(
        plan,
        "products/unpack.comp",
        (y.macro,),
        (y.map, sums),
        addends=addends,
        activation=activation,
        workgroups=ceil_div(count, plan.threads),
        constants={"STACKED": y.stacked},
        push=geometry | {"splits": splits, "split_quads": 4 * tiles},
    )
