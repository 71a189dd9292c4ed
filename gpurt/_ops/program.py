"""An op lowered for given operands, with its pipelines made. Eager calls and graphs share it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from gpurt._core.spec import Footprint, Spec
from gpurt._drivers.interface import Launch, Region
from gpurt._ops.plan import Attributes, Dispatch, Op, Operand, Plan, Update, refuse_images
from gpurt._runtime.context import Context


class Step(NamedTuple):
    launch: Launch
    slots: tuple[int, ...]
    writes: tuple[int, ...]  # Positions in `slots`.


class Program(NamedTuple):
    temporaries: tuple[Footprint, ...]
    steps: tuple[Step, ...]

    def run(self, context: Context, operands: Sequence[Region]) -> None:
        """The caller holds the context's lock."""
        regions = list(operands)
        try:
            regions += map(context.pool.allocate, self.temporaries)
            for launch, slots, writes in self.steps:
                context.stream.dispatch(launch, [regions[slot] for slot in slots], writes)
        finally:
            for region in regions[len(operands) :]:
                context.pool.release(region)


@lru_cache(maxsize=4096)
def prepare(
    context: Context, op: Op | Update, specs: tuple[Spec, ...], attributes: Attributes
) -> Program:
    """`specs` are the outputs', then the inputs'."""
    refuse_images(op, specs)
    plan = Plan(op.name, context.caps, len(specs))
    if isinstance(op, Update) or specs[0].size:
        op.lower(plan, *map(Operand, range(len(specs)), specs), **dict(attributes))
    return Program(tuple(plan.temporaries), tuple(_step(context, d) for d in plan.dispatches))


def _step(context: Context, dispatch: Dispatch) -> Step:
    shader = dispatch.shader
    pipeline = context.pipelines.get(shader, dispatch.constants, robust=dispatch.robust)
    writes = (at for at, binding in enumerate(shader.reflection.operands) if binding.writes)
    launch = Launch(pipeline, dispatch.push, dispatch.workgroups, dispatch.ranges, shader.name)
    return Step(launch, dispatch.slots, tuple(writes))
