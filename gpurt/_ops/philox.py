"""Random numbers, as a pure function of a state: two uint64, the key and the number of the draw."""

from gpurt._core.dtypes import float32
from gpurt._core.spec import Shape, Spec, ceil_div, dense
from gpurt._ops.plan import Op, Operand, Plan


def _infer(_state: Spec, *, shape: Shape, normal: bool) -> Spec:
    return dense(shape, float32)


def _lower(plan: Plan, out: Operand, state: Operand, *, shape: Shape, normal: bool) -> None:
    plan.dispatch(
        "random/philox.comp",
        ("NORMAL" if normal else None,),
        (out, state),
        workgroups=ceil_div(out.spec.size, 4 * plan.threads),
        constants={},
        push={"count": out.spec.size},
    )


PHILOX = Op("random", _infer, _lower)
