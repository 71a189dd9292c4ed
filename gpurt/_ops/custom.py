"""A user's own shader, whose one dispatch `gpurt.Kernel` has worked out already."""

from gpurt._ops.plan import Dispatch, Operand, Plan, Update


def _lower(plan: Plan, *_operands: Operand, dispatch: Dispatch) -> None:
    plan.dispatches.append(dispatch)


CUSTOM = Update("Kernel", _lower, takes_images=True)
