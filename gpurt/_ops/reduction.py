"""Reductions and softmax, which both walk the middle axis of an [outer, size, inner] view."""

from collections.abc import Sequence
from functools import partial
from math import prod

from gpurt._core.dtypes import DType, float32, require_float
from gpurt._core.errors import ShapeError
from gpurt._core.spec import Shape, Spec, ceil_div, dense, round_up
from gpurt._ops.copying import packed
from gpurt._ops.plan import Op, Operand, Plan, type_macro

# Steps that one invocation takes along an axis. Short runs keep rounding errors small as well.
_MOST_STEPS = 256
_FEWEST_STEPS = 4
# Softmax has one workgroup walk each whole line, three times over. Longer lines need other means.
LONGEST_SOFTMAX = 1 << 17


def _infer_reduction(name: str, x: Spec, *, axes: Shape, dtype: DType) -> Spec:
    """The reduced axes are kept, with size 1."""
    require_float(name, x.dtype)
    require_float(name, dtype)
    if name in ("max", "min") and any(x.shape[axis] == 0 for axis in axes):
        raise ShapeError(f"{name}: there is no {name} of nothing: axes {axes} of shape {x.shape}.")
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    return dense(shape, dtype, x.memory_order())


def _lower_reduction(
    macro: str, mean: bool, plan: Plan, out: Operand, x: Operand, *, axes: Shape, dtype: DType
) -> None:
    divisor = prod(x.spec.shape[axis] for axis in axes) if mean else 1
    order = x.spec.memory_order()
    x = _contiguous(plan, x.permute(order))
    passes = _passes(x.spec.shape, [axis in axes for axis in order])
    while passes:
        outer, size, inner = passes.pop()
        team, chunk_size = _team_and_chunk(plan, outer, size, inner, may_chunk=True)
        chunks = max(ceil_div(size, chunk_size), 1)
        if chunks > 1:
            passes.append((outer, chunks, inner))
        y = plan.temporary(dense((outer, chunks, inner), float32)) if passes else out
        macros = macro, "CAST" if y.spec.dtype != x.spec.dtype else None
        walk = (outer, size, inner), team, chunk_size
        _walk(plan, "reduction/reduce.comp", macros, y, x, *walk, divisor=1 if passes else divisor)
        x = y


def _define(name: str, macro: str) -> Op:
    lower = partial(_lower_reduction, macro, name == "mean")
    return Op(name, partial(_infer_reduction, name), lower)


SUM = _define("sum", "SUM")
MEAN = _define("mean", "SUM")
PROD = _define("prod", "PROD")
MAX = _define("max", "VMAX")
MIN = _define("min", "VMIN")


def _infer_softmax(x: Spec, *, axis: int) -> Spec:
    require_float("softmax", x.dtype)
    return dense(x.shape, x.dtype, x.memory_order())


def _lower_softmax(plan: Plan, out: Operand, x: Operand, *, axis: int) -> None:
    order = x.spec.memory_order()
    x = _contiguous(plan, x.permute(order))
    shape, at = x.spec.shape, order.index(axis)
    outer, size, inner = prod(shape[:at]), shape[at], prod(shape[at + 1 :])
    team, _ = _team_and_chunk(plan, outer, size, inner, may_chunk=False)
    _walk(plan, "reduction/softmax.comp", (), out, x, (outer, size, inner), team, size)


SOFTMAX = Op("softmax", _infer_softmax, _lower_softmax)


def _contiguous(plan: Plan, x: Operand) -> Operand:
    return x if x.spec.is_contiguous else packed(plan, x)


def _passes(shape: Shape, reduced: Sequence[bool]) -> list[tuple[int, int, int]]:
    """An [outer, size, inner] view for each run of reduced axes, to be taken from the end."""
    kept = prod(size for size, gone in zip(shape, reduced, strict=True) if not gone)
    if 0 in shape:
        return [(kept, 0, 1)]
    passes: list[tuple[int, int, int]] = []
    outer, inner, continuing = 1, kept, False
    for size, gone in zip(shape, reduced, strict=True):
        if size == 1:
            continue
        if gone and continuing:
            passes[-1] = passes[-1][0], passes[-1][1] * size, inner
        elif gone:
            passes.append((outer, size, inner))
        else:
            inner //= size
        outer, continuing = outer * size, gone
    return passes or [(1, 1, kept)]


def _team_and_chunk(
    plan: Plan, outer: int, size: int, inner: int, *, may_chunk: bool
) -> tuple[int, int]:
    """How many invocations share a line, and how much of the line each such team takes."""
    quads_along = ceil_div(size, 4) if inner == 1 else size
    lines = outer * ceil_div(inner, 4)
    enough = 1024 * plan.caps.compute_units
    # Invocations per line: enough to fill the device, but none with too little or too much to do.
    wanted = min(ceil_div(enough, lines), ceil_div(quads_along, _FEWEST_STEPS))
    if inner == 1:  # Neighbours must read neighbouring addresses, however many lines there are.
        wanted = max(wanted, min(quads_along, 8), min(quads_along // _FEWEST_STEPS, 32))
    wanted = max(wanted, ceil_div(quads_along, _MOST_STEPS), 1)

    largest = plan.threads
    if inner > 1 and may_chunk:  # Leave room in the workgroup for teams on neighbouring lines.
        largest //= min(_power_of_two(ceil_div(inner, 4)), 8)
    team = min(_power_of_two(wanted), largest)
    # A second pass costs a dispatch, so it must shorten the walk by much.
    chunks = ceil_div(wanted, team) if quads_along > 16 * team else 1
    return team, round_up(max(ceil_div(size, chunks), 1), 4)


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


def _walk(
    plan: Plan,
    template: str,
    macros: Sequence[str | None],
    y: Operand,
    x: Operand,
    view: tuple[int, int, int],
    team: int,
    chunk_size: int,
    divisor: int = 1,
) -> None:
    outer, size, inner = view
    chunks = max(ceil_div(size, chunk_size), 1)
    plan.dispatch(
        template,
        (*macros, "AXIS_INNER" if inner == 1 else "AXIS_OUTER", type_macro(x.spec.dtype)),
        (y, x),
        workgroups=ceil_div(outer * chunks * ceil_div(inner, 4), plan.threads // team),
        constants={
            "TEAM": team,
            "ALIGNED": (size if inner == 1 else inner) % 4 == 0 and x.spec.offset % 4 == 0,
        },
        push={
            "x_offset": x.spec.offset,
            "outer": outer,
            "size": size,
            "inner": inner,
            "chunk_size": chunk_size,
            "chunks": chunks,
            "divisor": divisor,
        },
    )
