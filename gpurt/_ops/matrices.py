"""What the lowerings of matrix products share: their shapes, and how long sums are split."""

from math import prod

from gpurt._core.capabilities import Capabilities
from gpurt._core.shapes import broadcast_shapes, require_broadcast
from gpurt._core.spec import Spec, ceil_div, dense
from gpurt._ops.plan import Operand
from gpurt._ops.tile_choice import DEEPEST_SUM
from gpurt._ops.tiling import Problem

_INVOCATIONS_PER_UNIT = 512  # Enough to keep a compute unit busy.
_SHORTEST_PART = 64


def infer_product(a: Spec, b: Spec, *addends: Spec, **_options: object) -> Spec:
    """The callers, which know the user's own shapes, have checked that the depths agree."""
    batch = broadcast_shapes("matmul's batch axes", a.shape[:-2], b.shape[:-2])
    shape = (*batch, a.shape[-2], b.shape[-1])
    for addend in addends:
        require_broadcast("matmul", addend.shape, shape)
    return dense(shape, a.dtype)


def as_problem(out: Operand, a: Operand, b: Operand) -> tuple[Problem, Operand, Operand]:
    """The sizes with one batch axis, and the operands broadcast so that they reshape to those."""
    *batch, rows, columns = out.spec.shape
    depth = a.spec.shape[-1]
    a = a.broadcast((*batch, rows, depth))
    if prod(b.spec.shape[:-2]) == 1:  # One right operand for all makes it one taller product.
        return Problem(1, prod(batch) * rows, columns, depth), a, b
    return Problem(prod(batch), rows, columns, depth), a, b.broadcast((*batch, depth, columns))


def split_sums(
    caps: Capabilities, length: int, *, invocations: int, part_bytes: int, step: int, loops: int
) -> tuple[int, int]:
    """Into how many parts to split sums of `length` terms, and the length of a part.

    Each part keeps `invocations` busy and stores `part_bytes`. An invocation takes `step` terms at
    a time, for which its loops turn `loops` times if none is unrolled.
    """
    idle = _INVOCATIONS_PER_UNIT * caps.compute_units // invocations
    parts = max(min(idle, length // _SHORTEST_PART), ceil_div(length, DEEPEST_SUM))
    parts = max(min(parts, caps.max_binding_bytes // part_bytes), 1)
    steps = max(ceil_div(length, parts * step), 1)
    if caps.max_loop_iterations:  # One step's worth is left for the loops before and after.
        steps = min(steps, caps.max_loop_iterations // loops - 1)
    return max(ceil_div(length, steps * step), 1), steps * step
