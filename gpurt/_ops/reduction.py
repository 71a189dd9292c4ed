"""Reductions, as one pass over each run of neighbouring axes. The axes stay, with size 1."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from math import prod

from gpurt._core.dtypes import DType, float32
from gpurt._core.errors import ShapeError
from gpurt._core.spec import Shape, Spec, ceil_div, dense, power_of_two, round_up
from gpurt._ops.axis_walk import MOST_STEPS, Lines, Teams, choose_teams, dispatch_walk, largest_team
from gpurt._ops.copying import contiguous, from_start
from gpurt._ops.plan import Op, Operand, Plan, type_macro

_BURST = 4
# So little is done sooner by whole workgroups, however they read, than with another dispatch.
_FEW_QUADS, _MOST_UNSHARED_STEPS = 1 << 16, 32
_FEW_ROWS, _COMMON_TEAM = 4096, 8


def _infer(
    name: str, x: Spec, *_centre: Spec, axes: Shape, dtype: DType, divisor: float = 1
) -> Spec:
    """`dtype` is a float if `x` is, and otherwise not."""
    if name in ("max", "min") and any(x.shape[axis] == 0 for axis in axes):
        raise ShapeError(f"{name}: there is no {name} of nothing: axes {axes} of shape {x.shape}.")
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    return dense(shape, dtype, x.memory_order())


def _lower(
    macro: str,
    plan: Plan,
    out: Operand,
    x: Operand,
    *centres: Operand,
    axes: Shape,
    dtype: DType,
    divisor: float = 1,
) -> None:
    order = x.spec.memory_order()
    x = contiguous(plan, x.permute(order))
    passes = _passes(x.spec.shape, [axis in axes for axis in order])
    centres = tuple(_for_each_line(plan, c.permute(order), x, passes[-1]) for c in centres)
    is_float = dtype.kind == "f"
    while passes:
        lines = passes.pop()
        read_as = x.spec.dtype if is_float else dtype
        others = partial(_candidates, plan, lines, read_as)
        teams = choose_teams(plan, macro, read_as, lines, _default(plan, lines), others)
        chunk_size = _chunk_size(lines, teams.chunks)
        partial_sums = lines._replace(size=max(ceil_div(lines.size, chunk_size), 1))
        if partial_sums.size > 1:
            passes.append(partial_sums)
        y = plan.temporary(dense(partial_sums, float32 if is_float else dtype)) if passes else out
        cast = "CAST" if is_float and y.spec.dtype != x.spec.dtype else None
        dispatch_walk(
            plan,
            "reduction/reduce.comp",
            (macro, cast, type_macro(read_as)),
            (y, x, *centres),
            lines,
            team=teams.team,
            threads=teams.threads,
            chunk_size=chunk_size,
            burst=teams.burst,
            divisor=1 if passes else divisor,
        )
        x, centres, macro = y, (), "SUM" if macro == "SQUARES" else macro


def _define(name: str, macro: str) -> Op:
    return Op(name, partial(_infer, name), partial(_lower, macro))


SUM = _define("sum", "SUM")
MEAN = _define("mean", "SUM")
PROD = _define("prod", "PROD")
MAX = _define("max", "VMAX")
MIN = _define("min", "VMIN")
# These two take bools.
ALL = _define("all", "PROD")
ANY = _define("any", "VMAX")
# The float32 sum of (x - centre) ** 2, for a float32 centre of the result's shape.
SQUARES = _define("var", "SQUARES")


def _passes(shape: Shape, reduced: Sequence[bool]) -> list[Lines]:
    """The lines of each run of reduced axes, to be taken from the end."""
    kept = prod(size for size, gone in zip(shape, reduced, strict=True) if not gone)
    if 0 in shape:
        return [Lines(kept, 0, 1)]
    passes: list[Lines] = []
    outer, inner, continuing = 1, kept, False
    for size, gone in zip(shape, reduced, strict=True):
        if size == 1:
            continue
        if gone and continuing:
            passes[-1] = Lines(passes[-1].outer, passes[-1].size * size, inner)
        elif gone:
            passes.append(Lines(outer, size, inner))
        else:
            inner //= size
        outer, continuing = outer * size, gone
    return passes or [Lines(1, 1, kept)]


def _for_each_line(plan: Plan, centre: Operand, x: Operand, first: Lines) -> Operand:
    """A dense copy that repeats along the axes which later passes reduce, if there are any."""
    shape = x.spec.shape
    if centre.spec.size < first.outer * first.inner:
        ahead = next(at for at in range(len(shape)) if prod(shape[:at]) == first.outer)
        centre = centre.broadcast((*shape[:ahead], *centre.spec.shape[ahead:]))
    return from_start(plan, centre)


def _are_few_rows(lines: Lines) -> bool:
    """So few that idle invocations and steps cost nothing. Many lengths then share a pipeline."""
    return lines.inner == 1 and lines.teams <= _FEW_ROWS


def _chunk_size(lines: Lines, chunks: int) -> int:
    return round_up(max(ceil_div(lines.size, chunks), 1), 4)


def _default(plan: Plan, lines: Lines) -> Teams:
    team, chunks = _team_and_chunks(plan, lines)
    bursts = _are_few_rows(lines) or min(_chunk_size(lines, chunks), lines.steps) > 2 * team
    return Teams(plan.threads, team, _BURST if bursts else 1, chunks)


def _candidates(plan: Plan, lines: Lines, dtype: DType) -> Iterator[Teams]:
    usual = _default(plan, lines)
    for burst, chunks, threads, factor in product(
        (_BURST, 2 * _BURST), (usual.chunks, 1), (256, 128, 1024), (1, 0.5, 2, 4)
    ):
        team = max(int(usual.team * factor), 1)
        fits = team <= threads <= largest_team(plan, dtype)
        if fits and burst / 4 <= lines.steps / (team * chunks) <= MOST_STEPS:
            yield Teams(threads, team, burst, chunks)


def _team_and_chunks(plan: Plan, lines: Lines) -> tuple[int, int]:
    """How many invocations share a line, and how many such teams."""
    wanted = lines.invocations_wanted(plan)
    if _are_few_rows(lines):
        wanted = max(wanted, _COMMON_TEAM)
    least = wanted if lines.inner == 1 else ceil_div(3 * wanted, 4)
    team = min(power_of_two(least), plan.threads)
    if (
        lines.steps <= _MOST_UNSHARED_STEPS * plan.threads
        and lines.steps * lines.teams <= _FEW_QUADS
    ):
        return team, 1
    # Leave room in the workgroup for teams on neighbouring lines.
    team = min(team, plan.threads // min(power_of_two(ceil_div(lines.inner, 4)), 8))
    # A second pass costs a dispatch, so it must shorten the walk by much.
    return team, ceil_div(wanted, team) if lines.steps > _MOST_UNSHARED_STEPS * team else 1
