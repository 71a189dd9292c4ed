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
from gpurt._ops.tiling import Algorithm, Tiling

ProductAlgorithm = Literal[Algorithm, "packed"]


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
) -> None:
    if algorithm == "packed" or out.spec.is_image:
        lower = lower_flattened if flattened else lower_packed
        lower(plan, out, a, b, *addends, activation=activation)
        return
    problem, a, b = as_problem(out, a, b)
    batches, rows, columns, depth, _ = problem
    shape = batches, rows, columns
    tiling = choose_tiling(plan.op, plan.caps, problem, a.spec.dtype, algorithm)

    a = in_vectors(plan, reshaped(plan, a, (batches, rows, depth)), tiling.width)
    b = reshaped(plan, b, (batches, depth, columns))
    transposed = depth % tiling.width != 0 or not b.spec.has_vectors(tiling.width)
    if transposed:
        b = in_vectors(plan, b.permute((0, 2, 1)), tiling.width)
    epilogue = Epilogue(
        reshaped(plan, out, shape),
        [with_adjacent_columns(plan, x.broadcast(out.spec.shape), shape) for x in addends],
        activation,
    )
    dispatch_gemm(plan, tiling, problem, Left("TRANSPOSE" if transposed else None, a), b, epilogue)


MATMUL = Fusible("matmul", _infer, _lower, takes_images=True)
