"""The host's side of `lib/axis.glsl`: teams that walk the middle axis of a dense array."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from gpurt._core.dtypes import DType
from gpurt._core.spec import ceil_div, power_of_two
from gpurt._ops.plan import Choice, Operand, Plan, dtype_label, most_threads, shape_label

# Steps that one invocation takes along an axis. Short runs keep rounding errors small as well.
MOST_STEPS = 256
_FEWEST_STEPS = 4
# Invocations that keep a compute unit busy. Gathering unaligned quads takes more.
_RESIDENT, _RESIDENT_UNALIGNED = 1024, 8192
_SHORTEST_SKEWED = 8


class Lines(NamedTuple):
    outer: int
    size: int
    inner: int

    @property
    def steps(self) -> int:
        """The most quads that a line touches."""
        return self.size if self.inner > 1 else ceil_div(self.size + 3 * self.may_skew, 4)

    @property
    def teams(self) -> int:
        return self.outer * ceil_div(self.inner, 4)

    @property
    def has_whole_quads(self) -> bool:
        return (self.size if self.inner == 1 else self.inner) % 4 == 0

    @property
    def may_skew(self) -> bool:
        return self.inner == 1 and not self.has_whole_quads and self.size >= _SHORTEST_SKEWED

    def invocations_wanted(self, plan: Plan) -> int:
        """For a line: enough to fill the device, but none with too little or too much to do."""
        enough = (
            _RESIDENT if self.has_whole_quads else _RESIDENT_UNALIGNED
        ) * plan.caps.compute_units
        wanted = min(ceil_div(enough, self.teams), ceil_div(self.steps, _FEWEST_STEPS))
        if self.inner == 1:  # Neighbours must read neighbouring addresses, however many lines.
            wanted = max(wanted, min(self.steps, 8), min(self.steps // _FEWEST_STEPS, 32))
        return max(wanted, ceil_div(self.steps, MOST_STEPS), 1)


class Teams(NamedTuple):
    threads: int
    team: int
    burst: int
    chunks: int = 1

    @property
    def choice(self) -> Choice:
        return Choice((self.threads, 1, 1), tuple(self._asdict().items())[1:])


def choose_teams(
    plan: Plan,
    name: str,
    dtype: DType,
    lines: Lines,
    default: Teams,
    candidates: Callable[[], Iterable[Teams]],
) -> Teams:
    config_id = f"{name.lower()}_{dtype_label(dtype)}_{shape_label(lines)}"
    choice = plan.choose(config_id, default.choice, lambda: (x.choice for x in candidates()))
    return Teams(choice.workgroup[0], *(int(value) for _, value in choice.options))


def largest_team(plan: Plan, dtype: DType) -> int:
    """A power of two."""
    shared = plan.caps.max_shared_bytes // (4 * max(dtype.itemsize, 4))
    return power_of_two(min(most_threads(plan.caps), shared) + 1) // 2


def dispatch_walk(
    plan: Plan,
    template: str,
    macros: Sequence[str | None],
    operands: Sequence[Operand],
    lines: Lines,
    *,
    team: int,
    chunk_size: int,
    burst: int,
    threads: int | None = None,
    constants: Mapping[str, Any] | None = None,
    divisor: float = 1,
    epsilon: float = 0,
) -> None:
    """The second operand is the one that is walked."""
    chunks, threads = max(ceil_div(lines.size, chunk_size), 1), threads or max(plan.threads, team)
    offset = operands[1].spec.offset
    plan.dispatch(
        template,
        (*macros, "AXIS_INNER" if lines.inner == 1 else "AXIS_OUTER"),
        operands,
        workgroups=ceil_div(lines.teams * chunks, threads // team),
        constants={
            "THREADS": threads,
            "TEAM": team,
            "ALIGNED": lines.has_whole_quads and offset % 4 == 0,
            "SKEWED": lines.may_skew and team > 1 and offset % 4 == 0,
            "BURST": burst,
            **(constants or {}),
        },
        push={
            **lines._asdict(),
            "x_offset": offset,
            "chunk_size": chunk_size,
            "chunks": chunks,
            "divisor": divisor,
            "epsilon": epsilon,
        },
    )
