"""activation(a @ b + addends), over broadcast batches."""

from math import prod

from gpurt._core.dtypes import require_float
from gpurt._core.shapes import broadcast_shapes, require_broadcast
from gpurt._core.spec import Spec, dense
from gpurt._ops.copying import reshaped
from gpurt._ops.epilogue import Epilogue, with_adjacent_columns
from gpurt._ops.gemm import dispatch_gemm, in_vectors
from gpurt._ops.plan import Op, Operand, Plan
from gpurt._ops.tile_choice import choose_tiling
from gpurt._ops.tiling import Algorithm, Problem, Tiling


def _infer(a: Spec, b: Spec, *addends: Spec, **_options: object) -> Spec:
    """The callers, which know the user's own shapes, have checked that the depths agree."""
    require_float("matmul", a.dtype)
    batch = broadcast_shapes("matmul's batch axes", a.shape[:-2], b.shape[:-2])
    shape = (*batch, a.shape[-2], b.shape[-1])
    for addend in addends:
        require_broadcast("matmul", addend.shape, shape)
    return dense(shape, a.dtype)


def _lower(
    plan: Plan,
    out: Operand,
    a: Operand,
    b: Operand,
    *addends: Operand,
    algorithm: Algorithm | Tiling | None,
    activation: str | None = None,
) -> None:
    *batch, rows, columns = out.spec.shape
    depth = a.spec.shape[-1]
    a = _batched(a, batch)
    if prod(b.spec.shape[:-2]) == 1:  # One right operand for all makes it one taller product.
        shape = (1, prod(batch) * rows, columns)
    else:
        shape = (prod(batch), rows, columns)
        b = _batched(b, batch)
    problem = Problem(*shape, depth)
    tiling = choose_tiling(plan.op, plan.caps, problem, a.spec.dtype, algorithm)

    a = in_vectors(plan, reshaped(plan, a, (*shape[:2], depth)), tiling.width)
    b = reshaped(plan, b, (shape[0], depth, columns))
    transposed = depth % tiling.width != 0 or not b.spec.has_vectors(tiling.width)
    if transposed:
        b = in_vectors(plan, b.permute((0, 2, 1)), tiling.width)
    epilogue = Epilogue(
        reshaped(plan, out, shape),
        [with_adjacent_columns(plan, x.broadcast(out.spec.shape), shape) for x in addends],
        activation,
    )
    layout = "TRANSPOSE" if transposed else None
    dispatch_gemm(plan, tiling, problem, layout, a, b, epilogue)


def _batched(x: Operand, batch: list[int]) -> Operand:
    return x.broadcast((*batch, *x.spec.shape[-2:]))


MATMUL = Op("matmul", _infer, _lower)
