"""Keeps each submission short. A watchdog resets a device that takes too long: 2 s, on Windows."""

from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

from gpurt._core.capabilities import Capabilities
from gpurt._drivers.interface import Launch, Stage

# Work is counted in multiply-adds. Moving an element takes about as long as this many.
ELEMENT_WORK = 32
MATRIX_SPEED_UP, UNTILED_SLOWDOWN = 8, 4  # Against a tiled product in registers.
# For each compute unit: some 10 ms on a large GPU, and a few tenths of a second on a small one.
_MOST_WORK, _MOST_DISCRETE_WORK = 1 << 30, 1 << 31
_LEAST_WORKGROUPS = 4  # For each unit. A smaller piece would hardly end sooner.
# A driver may hold something for each dispatch until its command buffer ends. On lavapipe that is
# a memory mapping, and the process dies at Linux's limit of 65,530.
_MOST_DISPATCHES = 4096


class Piece(NamedTuple):
    width: int  # In workgroups.
    shift: int


def load_of(work: int, caps: Capabilities) -> float:
    """Its share of what one submission may hold."""
    most = _MOST_DISCRETE_WORK if caps.kind == "discrete" else _MOST_WORK
    return work / (most * caps.compute_units)


def pieces(workgroups: int, load: float, caps: Capabilities) -> list[Piece]:
    """As `lib/grid.glsl` takes them, or none if the dispatch is short. The last may overshoot."""
    most = max(int(workgroups / max(load, 1)), _LEAST_WORKGROUPS * caps.compute_units)
    if workgroups <= most:
        return []
    # A power of two, so that shapes share pipelines. Widths run up to twice that, and start again.
    least = 1 << min(most, caps.max_workgroups[0] // 2).bit_length() - 1
    made, first = [], 0
    for width in cycle(range(least, 2 * least)):
        made.append(Piece(width, (first - width * (width - 1) // 2) % 2**32))
        if (first := first + width) >= workgroups:
            break
    return made


def into_parts(stages: Sequence[Stage]) -> list[list[Stage]]:
    """Runs of stages, each to be submitted on its own. A stage may be cut between two."""
    parts: list[list[Stage]] = []
    count, load = _MOST_DISPATCHES, 0.0
    for stage in stages:
        start = 0
        for at, (launch, _) in enumerate(stage):
            if count == _MOST_DISPATCHES or (count and load + launch.load > 1):
                if at:
                    parts[-1].append(stage[start:at])
                parts.append([])
                start, count, load = at, 0, 0
            count, load = count + 1, load + launch.load
        if stage:
            parts[-1].append(stage[start:])
    return parts


def launches_in(stages: Sequence[Stage]) -> list[Launch]:
    return [launch for stage in stages for launch, _ in stage]
