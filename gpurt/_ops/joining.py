"""Joins tensors of one dtype along an axis."""

from gpurt._core.errors import ShapeError
from gpurt._core.spec import Spec, dense
from gpurt._ops.copying import copy_into
from gpurt._ops.plan import Op, Operand, Plan


def _infer(*inputs: Spec, axis: int) -> Spec:
    first = inputs[0]
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for x in inputs:
        if x.ndim != first.ndim or (x.shape[:axis], x.shape[axis + 1 :]) != (before, after):
            raise ShapeError(
                f"concat: shapes may differ only on axis {axis}, but got {first.shape} and "
                f"{x.shape}."
            )
    # As with elementwise ops, a channels-last input gives a channels-last result.
    order = max(inputs, key=lambda x: x.size).memory_order()
    return dense((*before, sum(x.shape[axis] for x in inputs), *after), first.dtype, order)


def _lower(plan: Plan, out: Operand, *inputs: Operand, axis: int) -> None:
    offset = out.spec.offset
    for x in inputs:
        if x.spec.size:
            copy_into(plan, out.view(out.spec._replace(shape=x.spec.shape, offset=offset)), x)
        offset += x.spec.shape[axis] * out.spec.strides[axis]


CONCAT = Op("concat", _infer, _lower)
