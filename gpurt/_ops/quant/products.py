"""Quantized convolutions and matrix products, on the tiles of the float ones."""

from math import prod
from typing import NamedTuple

from gpurt._core.dtypes import DType, int32, int64
from gpurt._core.shapes import broadcast_shapes
from gpurt._core.spec import Spec, dense, round_up
from gpurt._ops.convolution.as_gemm import gathered
from gpurt._ops.copying import reshaped
from gpurt._ops.gemm import FRAGMENT, Left, in_vectors, tile_arguments
from gpurt._ops.matrices import as_problem
from gpurt._ops.plan import Op, Operand, Plan
from gpurt._ops.quant.channels import (
    Ending,
    Weights,
    channel_table,
    epilogue_push,
    finish_sums,
    in_batches,
)
from gpurt._ops.quant.kernel_choice import Algorithm, Kernel, choose
from gpurt._ops.tiling import Problem, Tiling
from gpurt._ops.window import Window
from gpurt._runtime.submissions import MATRIX_SPEED_UP


class Product(NamedTuple):
    """What a product needs besides its operands: `x`, weights, a bias and scales."""

    name: str
    dtype: DType
    ending: Ending
    zero_point: int = 0  # The input's.
    int4: bool = False
    algorithm: Algorithm | Tiling | None = None


def _infer_convolution(
    x: Spec, w: Spec, *_vectors: Spec, product: Product, window: Window, groups: int
) -> Spec:
    size = window.output_size(product.name, x.permute((0, 3, 1, 2)))
    return dense((x.shape[0], *size, w.shape[0]), product.dtype)


def _lower_convolution(
    plan: Plan,
    out: Operand,
    x: Operand,
    w: Operand,
    bias: Operand,
    scales: Operand,
    *,
    product: Product,
    window: Window,
    groups: int,
) -> None:
    *pixels, channels = x.spec.shape
    rows, columns = prod(out.spec.shape[:3]), out.spec.shape[3] // groups
    problem = Problem(groups, rows, columns, channels // groups, window.taps)
    kernel = _kernel_for(plan, problem, x, product)
    x = in_vectors(plan, reshaped(plan, x, (*pixels, groups, problem.channels)), kernel.width)
    y = reshaped(plan, out, (rows, groups, columns)).permute((1, 0, 2))
    left = gathered(x, window, out.spec.shape[1:3])
    _dispatch(plan, kernel, product, y, left, w, *in_batches(plan, bias, scales, groups))


def _infer_product(a: Spec, w: Spec, *_vectors: Spec, product: Product) -> Spec:
    batch = broadcast_shapes(f"{product.name}'s batch axes", a.shape[:-2], w.shape[:-2])
    return dense((*batch, a.shape[-2], w.shape[-2]), product.dtype)


def _lower_product(
    plan: Plan,
    out: Operand,
    a: Operand,
    w: Operand,
    bias: Operand,
    scales: Operand,
    *,
    product: Product,
) -> None:
    swapped = *range(w.spec.ndim - 2), -1, -2
    problem, a, b = as_problem(out, a, w.permute(swapped))
    batches, rows, columns, depth, _ = problem
    kernel = _kernel_for(plan, problem, a, product)
    a = in_vectors(plan, reshaped(plan, a, (batches, rows, depth)), kernel.width)
    w = b.permute((*range(b.spec.ndim - 2), -1, -2))
    y, vectors = reshaped(plan, out, (batches, rows, columns)), in_batches(plan, bias, scales, 1)
    _dispatch(plan, kernel, product, y, Left("TRANSPOSE", a), w, *vectors)


def _kernel_for(plan: Plan, problem: Problem, x: Operand, product: Product) -> Kernel:
    return choose(product.name, plan, problem, x.spec.dtype, product.int4, product.algorithm)


def _weight_rows(plan: Plan, w: Operand, kernel: Kernel, int4: bool) -> Weights:
    problem = kernel.problem
    shape = problem.batches, problem.columns, problem.taps * problem.channels
    if int4:
        return Weights(w.view(dense(shape, w.spec.dtype)), 4)
    return Weights(
        reshaped(plan, in_vectors(plan, w, kernel.width), shape), 8 * w.spec.dtype.itemsize
    )


def _dispatch(
    plan: Plan,
    kernel: Kernel,
    product: Product,
    y: Operand,
    left: Left,
    w: Operand,
    bias: Operand,
    scales: Operand,
) -> None:
    """`y` is [batch, row, column]. The bias and the scales are for each batch, or for all."""
    (batches, rows, columns), tiling = y.spec.shape, kernel.tiling
    weights, bits = _weight_rows(plan, w, kernel, product.int4), 8 * left.a.spec.dtype.itemsize
    if product.zero_point:  # Each batch's weights then give it a bias of its own.
        bias, scales = bias.broadcast((batches, columns)), scales.broadcast((2, batches, columns))
    table = channel_table(plan, bias, scales, weights, product.zero_point)
    first, ending = y, product.ending
    if tiling.splits > 1:
        shape = tiling.splits, batches, rows, round_up(columns, 4)
        partials = plan.temporary(dense(shape, int32 if bits == 8 else int64))
        first, ending = reshaped(plan, partials, (shape[0] * batches, *shape[2:])), Ending("bare")
    constants, push = tile_arguments(plan, tiling, kernel.problem, left, weights.rows)
    constants |= zip(FRAGMENT, kernel.fragment, strict=False)
    fill = product.zero_point % 2**bits * (0x01010101 if bits == 8 else 0x00010001)
    dot = "DOT" if kernel.algorithm == "dot" else None
    plan.dispatch(
        "gemm/cooperative.comp" if kernel.fragment else "gemm/dot.comp",
        (left.macro, f"INT{bits}", f"BY_INT{weights.bits}", dot),
        (first, left.a, weights.rows, table),
        workgroups=tiling.workgroups(kernel.problem),
        constants={**constants, **ending.constants, "Y_ALIGNED": first.spec.has_vectors(4)},
        push={**epilogue_push(first, table, ending), **push, "fill": fill},
        work=prod(kernel.problem) // (MATRIX_SPEED_UP if kernel.fragment else 1),
    )
    if tiling.splits > 1:
        finish_sums(plan, y, partials, table, product.ending)


# Both take a bias of [channel] and scales of [2, channel] after their operands.
# x is NHWC, and w [filter, row, column, channel].
CONVOLUTION = Op("quant.conv2d", _infer_convolution, _lower_convolution)
# a is [..., row, term], and w [..., column, term].
PRODUCT = Op("quant.matmul", _infer_product, _lower_product)
