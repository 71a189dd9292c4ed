"""Greedy non-maximum suppression, of every class of every image at once."""

from math import prod

from gpurt._core.dtypes import uint32
from gpurt._core.errors import UnsupportedError
from gpurt._core.spec import ceil_div, dense
from gpurt._ops.copying import from_start
from gpurt._ops.plan import Operand, Plan, Update

_TILE = 128  # As in the shader.
# Of its loops, for each tile of winners, and for the rest.
_TILE_ITERATIONS, _OTHER_ITERATIONS = _TILE // 4 + 2, 2 * _TILE


def _lower(
    plan: Plan, winners: Operand, candidates: Operand, boxes: Operand, *, threshold: float
) -> None:
    """Overwrites the start of each row of `winners`, which is fresh: (images, classes, quota).

    Both that and `candidates` hold int32 numbers of boxes, the best first. A row of candidates may
    end in -1s. The boxes are float32 (images, boxes, 4): the low corner, and then the high one.
    """
    *rows, quota = winners.spec.shape
    limit = plan.caps.max_loop_iterations
    if limit and ceil_div(quota, _TILE) * _TILE_ITERATIONS > limit - _OTHER_ITERATIONS:
        raise UnsupportedError(
            f"{plan.op}: may keep {quota:,} boxes of a class, which is more than this device "
            "loops over. Keep fewer, or raise the threshold on scores."
        )
    counts = plan.temporary(dense(tuple(rows), uint32))
    operands = winners, counts, from_start(plan, candidates), from_start(plan, boxes)
    push = {
        "rows": prod(rows),
        "classes": rows[1],
        "image_boxes": boxes.spec.shape[1],
        "row_candidates": candidates.spec.shape[2],
        "quota": quota,
        "threshold": threshold,
    }
    for first in range(0, candidates.spec.shape[2], _TILE):
        plan.dispatch(
            "detection/suppress.comp",
            (),
            operands,
            workgroups=prod(rows),
            constants={"THREADS": _TILE},
            push=push | {"first": first},
        )


SUPPRESS = Update("suppress", _lower)
