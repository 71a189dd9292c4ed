"""An op lowered for given operands, with its pipelines made. Eager calls and graphs share it."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from gpurt._core.capabilities import Capabilities
from gpurt._core.spec import Footprint, Spec
from gpurt._core.threads import parallel_map
from gpurt._drivers.interface import Launch, Region
from gpurt._ops.plan import Attributes, Chooser, Dispatch, Op, Operand, Plan, Update, refuse_images
from gpurt._ops.tuned import as_before, threads_offer, tuned_choice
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
        regions = [*operands]
        try:
            if self.temporaries:
                regions += map(context.pool.allocate, self.temporaries)
            for launch, slots, writes in self.steps:
                context.stream.dispatch(launch, [regions[slot] for slot in slots], writes)
        finally:
            while len(regions) > len(operands):
                context.pool.release(regions.pop())


@lru_cache(maxsize=4096)
def prepare(
    context: Context, op: Op | Update, specs: tuple[Spec, ...], attributes: Attributes
) -> Program:
    """`specs` are the outputs', then the inputs'. The caller works under the context's lock."""
    chooser = partial(tuned_choice, context.tuning) if context.tuning.entries else None
    plan = planned(context.caps, op, specs, attributes, chooser)
    return context.pool.with_room(program_of, context, plan)


def planned(
    caps: Capabilities,
    op: Op | Update,
    specs: tuple[Spec, ...],
    attributes: Attributes,
    chooser: Chooser | None,
) -> Plan:
    def lower(plan: Plan) -> Plan:
        if isinstance(op, Update) or specs[0].size:
            op.lower(plan, *map(Operand, range(len(specs)), specs), **dict(attributes))
        return plan

    refuse_images(op, specs)
    plan = lower(Plan(op.name, caps, len(specs), chooser))
    if chooser and isinstance(op, Op) and plan.dispatches and plan.takes_any_threads:
        threads = chooser(threads_offer(plan, specs)).workgroup[0]
        if threads != plan.threads:
            plan = Plan(op.name, caps, len(specs), partial(as_before, plan.chosen))
            plan.threads = threads
            lower(plan)
    return plan


def program_of(context: Context, plan: Plan) -> Program:
    steps = parallel_map(partial(_step, context), plan.dispatches)
    return Program(tuple(plan.temporaries), tuple(steps))


def _step(context: Context, dispatch: Dispatch) -> Step:
    shader, slots, constants, push, workgroups, robust, ranges, load = dispatch
    pipeline = context.pipelines.get(shader, constants, robust=robust)
    writes = (at for at, binding in enumerate(shader.reflection.operands) if binding.writes)
    launch = Launch(pipeline, push, workgroups, ranges, shader.name, load)
    return Step(launch, slots, tuple(writes))
