"""activation(a @ b + addends) for floats, over broadcast batches."""

from typing import Literal

from gpurt._core.spec import Spec, image_spec
from gpurt._ops.copying import reshaped
from gpurt._ops.epilogue import Epilogue, Fusible, with_adjacent_columns
from gpurt._ops.gemm import Left, dispatch_gemm, in_vectors
from gpurt._ops.matrices import as_problem, infer_product
from gpurt._ops.packed_matmul import lower_flattened, lower_packed
from gpurt._ops.plan import Operand, Plan
from gpurt._ops.tile_choice import choose_tiling
from gpurt._ops.tile_costs import Layout
from gpurt._ops.tiling import Algorithm, Tiling

ProductAlgorithm = Literal[Algorithm, "packed"]
_MOST_RAGGED_REUSE = 256


def _infer(a: Spec, b: Spec, *addends: Spec, flattened: bool = False, **_options: object) -> Spec:
    """If `flattened`, each image of `a` is one row."""
    if flattened:
        return image_spec((a.shape[0], b.shape[1], 1, 1), a.dtype)
    product = infer_product(a, b, *addends)
    return image_spec(product.shape, a.dtype) if a.is_image or b.is_image else product


def _lower(
    plan: Plan,
    out: Operand,
    a: Operand,
    b: Operand,
    *addends: Operand,
    algorithm: ProductAlgorithm | Tiling | None,
    activation: str | None = None,
    flattened: bool = False,
    constant_b: bool = False,
) -> None:
    if algorithm == "packed" or out.spec.is_image:
        lower = lower_flattened if flattened else lower_packed
        lower(plan, out, a, b, *addends, activation=activation)
        return
    problem, a, b = as_problem(out, a, b)
    batches, rows, columns, depth, _ = problem
    shape = batches, rows, columns
    layout: Layout = "nc" if constant_b else "nn" if b.spec.strides[-1] == 1 else "nt"
    tiling = choose_tiling(plan, problem, a.spec.dtype, layout, algorithm)

    a, b = reshaped(plan, a, (batches, rows, depth)), reshaped(plan, b, (batches, depth, columns))
    left, b = _operands(plan, tiling, a, b, constant_b)
    epilogue = Epilogue(
        reshaped(plan, out, shape),
        [with_adjacent_columns(plan, x.broadcast(out.spec.shape), shape) for x in addends],
        activation,
    )
    dispatch_gemm(plan, tiling, problem, left, b, epilogue)


def _operands(
    plan: Plan, tiling: Tiling, a: Operand, b: Operand, constant_b: bool
) -> tuple[Left, Operand]:
    """Packing an operand into aligned vectors takes a dispatch, which only much reuse repays."""
    (_, rows, depth), columns, width = a.spec.shape, b.spec.shape[-1], tiling.width
    ragged = min(rows, columns) <= _MOST_RAGGED_REUSE and depth > 0
    if not (ragged and _has_runs(a)):
        a = in_vectors(plan, a, width)
    stays = ragged and not (constant_b or tiling.fragments)
    if a.spec.shape[-1] == depth and (
        b.spec.has_vectors(width) or (stays and b.spec.strides[-1] == 1)
    ):
        return Left(None, a), b
    b = b.permute((0, 2, 1))
    stays = stays and a.spec.shape[-1] == depth and _has_runs(b)
    return Left("TRANSPOSE", a), b if stays else in_vectors(plan, b, width)


def _has_runs(x: Operand) -> bool:
    return x.spec.strides[-1] == 1 or x.spec.shape[-1] == 1


MATMUL = Fusible("matmul", _infer, _lower, takes_images=True)
