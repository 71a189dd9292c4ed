"""Softmax, layer norm and their kin, for lines that one workgroup can take."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from math import prod

from gpurt._core.dtypes import DType
from gpurt._core.spec import Spec, ceil_div, dense, power_of_two
from gpurt._ops.axis_walk import Lines, Teams, choose_teams, dispatch_walk, largest_team
from gpurt._ops.copying import contiguous, from_start
from gpurt._ops.plan import Op, Operand, Plan, type_macro

# Quads of a line for each invocation, or down to half as many: by the size of an element, and where
# the lines are too few to fill the device.
_USUAL_KEPT, _KEPT_OF_FEW = {4: 6, 2: 8}, 4
_INVOCATIONS_PER_UNIT = 256
_INNER_THREADS = 128  # Small workgroups spread over the device, and wait less at barriers.
_MOST_KEPT = 16  # Quads in one invocation's registers.
_KEPT_BY_TEAM = 8192  # And in a whole team's.
# For longer lines, which each pass reads again: the team and its burst, by the size of an element.
_STREAMING = {4: (1024, 4), 2: (512, 8)}
# A few teams with one burst serve lines of all lengths, with room to spare. That costs next to
# nothing while all the room is little, or is moderate and at least half full. These count quads.
_COMMON_BURST, _SMALLEST_COMMON_TEAM = 4, 4
_LITTLE_ROOM, _MODERATE_ROOM = 1 << 18, 1 << 21


def suits_workgroups(x: Spec, length: int, *, innermost: bool = True) -> bool:
    """Whether to give each line of `x` to one workgroup, or to share it out as a reduction does."""
    return length <= 1 << 17 or (innermost and length <= 1 << 20 and x.size >= 64 * length)


def _infer_softmax(x: Spec, *, axis: int) -> Spec:
    return dense(x.shape, x.dtype, x.memory_order())


def _lower_softmax(macro: str, plan: Plan, out: Operand, x: Operand, *, axis: int) -> None:
    order = x.spec.memory_order()
    x = contiguous(plan, x.permute(order))
    shape, at = x.spec.shape, order.index(axis)
    _dispatch(plan, macro, out, x, Lines(prod(shape[:at]), shape[at], prod(shape[at + 1 :])))


SOFTMAX = Op("softmax", _infer_softmax, partial(_lower_softmax, "SOFTMAX"))
LOG_SOFTMAX = Op("log_softmax", _infer_softmax, partial(_lower_softmax, "LOG_SOFTMAX"))


def _infer_norm(x: Spec, *_affine: Spec, ndim: int, **_options: float) -> Spec:
    """Normalizes the last `ndim` axes. A scale, or a scale and a shift, have their shape.

    With `groups`, `x` is contiguous, and those have a value for each channel of each group.
    """
    leading = x.permute(range(x.ndim - ndim)).memory_order()
    return dense(x.shape, x.dtype, (*leading, *range(len(leading), x.ndim)))


def _lower_norm(
    macro: str,
    plan: Plan,
    out: Operand,
    x: Operand,
    *affine: Operand,
    ndim: int,
    eps: float,
    groups: int = 1,
) -> None:
    size = prod(x.spec.shape[x.spec.ndim - ndim :])
    x = contiguous(plan, x.permute(out.spec.memory_order()))
    affine = tuple(from_start(plan, a) for a in affine)
    lines = Lines(x.spec.size // size, size, 1)
    shared = {}
    if affine and (groups, channels := affine[0].spec.size // groups) != (1, size):
        shared = {
            "GROUPS": groups,
            "CHANNELS": channels,
            "RUNS_ARE_QUADS": size // channels % 4 == 0,
        }
    _dispatch(plan, macro, out, x, lines, *affine, epsilon=eps, **shared)


LAYER_NORM = Op("layer_norm", _infer_norm, partial(_lower_norm, "LAYER_NORM"))
RMS_NORM = Op("rms_norm", _infer_norm, partial(_lower_norm, "RMS_NORM"))


def _dispatch(
    plan: Plan,
    macro: str,
    out: Operand,
    x: Operand,
    lines: Lines,
    *affine: Operand,
    epsilon: float = 0,
    **constants: int,
) -> None:
    most_kept = _MOST_KEPT if plan.caps.kind == "discrete" else _MOST_KEPT // 2
    team = _team(plan, lines, x.spec.dtype, most_kept)
    each = ceil_div(lines.steps, team)
    # A weight for each element fixes the length, so that one exact pipeline serves all calls.
    if (constants or not affine) and (common := _common_team(plan, lines)):
        team, each = common, _COMMON_BURST
    resident = each <= most_kept and lines.steps <= _KEPT_BY_TEAM
    burst = each if resident else _STREAMING[x.spec.dtype.itemsize][1]
    threads = min(_INNER_THREADS, plan.threads) if lines.inner == 1 else plan.threads
    teams = Teams(max(threads, team), team, burst)
    if resident:
        name = f"{macro}_affine{len(affine)}"
        others = partial(_resident_teams, plan, lines, x.spec.dtype, most_kept)
        teams = choose_teams(plan, name, x.spec.dtype, lines, teams, others)
    dispatch_walk(
        plan,
        "reduction/normalize.comp",
        (macro, (None, "SCALE", "SCALE_SHIFT")[len(affine)], type_macro(x.spec.dtype)),
        (out, x, *affine),
        lines,
        team=teams.team,
        threads=teams.threads,
        chunk_size=lines.size,
        burst=teams.burst,
        constants={"RESIDENT": resident, **constants},
        divisor=lines.size,
        epsilon=epsilon,
    )


def _resident_teams(plan: Plan, lines: Lines, dtype: DType, most_kept: int) -> Iterator[Teams]:
    """Those whose registers hold a whole line."""
    most = largest_team(plan, dtype)
    for least, twos in product((128, 64, 256), range(most.bit_length())):
        team = 1 << twos
        each = ceil_div(lines.steps, team)
        if least <= most and team < 2 * lines.steps and each <= most_kept:
            yield Teams(max(least, team), team, each)


def _common_team(plan: Plan, lines: Lines) -> int | None:
    least = power_of_two(ceil_div(lines.steps, _COMMON_BURST))
    if lines.inner > 1 or least > plan.threads:
        return None
    team = max(least, _SMALLEST_COMMON_TEAM)
    room = team * _COMMON_BURST
    most = _MODERATE_ROOM if 2 * lines.steps > room else _LITTLE_ROOM
    return team if lines.outer * room <= most else None


def _team(plan: Plan, lines: Lines, dtype: DType, most_kept: int) -> int:
    """Along the innermost axis, one so large that the line stays in its registers."""
    if lines.inner > 1:
        return min(power_of_two(lines.invocations_wanted(plan)), plan.threads)
    each = _USUAL_KEPT[dtype.itemsize]
    if lines.outer * lines.steps < each * _INVOCATIONS_PER_UNIT * plan.caps.compute_units:
        each = _KEPT_OF_FEW
    usual = max(ceil_div(lines.steps, each), min(lines.steps, 4))
    team = power_of_two(max(min(usual, plan.threads), ceil_div(lines.steps, most_kept)))
    if lines.steps > _KEPT_BY_TEAM:
        team, _ = _STREAMING[dtype.itemsize]
    return min(team, largest_team(plan, dtype))
