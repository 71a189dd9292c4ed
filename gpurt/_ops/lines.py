"""Plans the walks of `lib/lines.glsl`, along the middle axis of an [outer, size, inner] view."""

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

from gpurt._core.errors import UnsupportedError
from gpurt._core.spec import Shape, ceil_div, power_of_two
from gpurt._ops.copying import reshaped
from gpurt._ops.plan import Operand, Plan

_MOST_ROUNDS = 256  # Of one invocation. Short runs keep rounding errors small as well.
_ROUNDS_WORTH_A_PASS = 8


class Walk(NamedTuple):
    shape: Shape
    along: bool
    steps: int
    team: int
    chunk_size: int
    chunks: int

    @property
    def per_chunk(self) -> Shape:
        """The shape of one result for each chunk of each line."""
        return self.shape[0], self.chunks, self.shape[2]


def as_lines(plan: Plan, x: Operand, axis: int) -> Operand:
    """`x` as [outer, size, inner], with its other axes in the order that they have in memory."""
    if x.spec.size >= 1 << 32:  # Only a broadcast view can be.
        raise UnsupportedError(
            f"{plan.op}: takes fewer than 2**32 elements, but got shape {x.spec.shape}. Work in "
            "smaller parts."
        )
    order = x.spec.memory_order()
    x, at = x.permute(order), order.index(axis)
    shape = x.spec.shape
    return reshaped(plan, x, (prod(shape[:at]), shape[at], prod(shape[at + 1 :])))


def choose_walk(plan: Plan, shape: Shape, *, most_steps: int = 4, may_chunk: bool = True) -> Walk:
    outer, size, inner = shape
    along = inner < 4 <= size
    quad_length, teams = (4, outer * inner) if along else (1, ceil_div(outer * inner, 4))
    steps = min(power_of_two(ceil_div(size or 1, quad_length)), most_steps)
    shares = max(ceil_div(size, quad_length * steps), 1)

    # Invocations per line: enough to fill the device, and to read neighbouring addresses together.
    wanted = max(ceil_div(1024 * plan.caps.compute_units, teams), 32 if along else 1)
    wanted = max(min(wanted, shares), ceil_div(shares, _MOST_ROUNDS))
    side_by_side = min(power_of_two(ceil_div(inner, 4)), 8) if may_chunk else 1
    team = min(power_of_two(wanted), plan.threads // side_by_side)

    rounds = ceil_div(shares, team)
    if may_chunk and wanted >= 2 * team and rounds > _ROUNDS_WORTH_A_PASS:
        rounds = ceil_div(shares, 4 * wanted)  # Many small workgroups end more evenly.
    chunk_size = rounds * team * steps * quad_length if size else 0
    return Walk(shape, along, steps, team, chunk_size, ceil_div(size, chunk_size) if size else 1)


def dispatch_walk(
    plan: Plan,
    template: str,
    macros: Iterable[str | None],
    operands: Sequence[Operand],
    walk: Walk,
    constants: Mapping[str, Any],
) -> None:
    """The second operand is the shader's `x`."""
    (outer, size, inner), x = walk.shape, operands[1].spec
    teams = walk.chunks * ceil_div(outer * inner, 1 if walk.along else 4)
    plan.dispatch(
        template,
        macros,
        operands,
        workgroups=ceil_div(teams * walk.team, plan.threads),
        constants={"ALONG": walk.along, "STEPS": walk.steps, **constants},
        push={
            "x_offset": x.offset,
            "x_strides": x.strides,
            "lines": outer * inner,
            "size": size,
            "inner": inner,
            "team": walk.team,
            "chunk_size": walk.chunk_size,
            "chunks": walk.chunks,
        },
    )
