"""A user's own shader, whose one dispatch `gpurt.Kernel` has worked out already."""

from gpurt._ops.plan import Dispatch, Operand, Plan, Update
from gpurt._runtime.submissions import ELEMENT_WORK, load_of


def _lower(plan: Plan, *operands: Operand, dispatch: Dispatch) -> None:
    """What it does is not known, so it is taken to pass over its operands. It is never cut."""
    work = ELEMENT_WORK * sum(operand.spec.size for operand in operands)
    plan.dispatches.append(dispatch._replace(load=load_of(work, plan.caps)))


CUSTOM = Update("Kernel", _lower, takes_images=True)
