"""Keeps each submission short. A watchdog resets a device that takes too long: 2 s, on Windows."""

from collections.abc import Iterator, Sequence

from gpurt._core.capabilities import Capabilities, Triple
from gpurt._core.spec import ceil_div
from gpurt._drivers.interface import Launch, Stage

# Work is counted in multiply-adds. Moving an element takes about as long as this many.
ELEMENT_WORK = 32
MATRIX_SPEED_UP, UNTILED_SLOWDOWN = 8, 4  # Against a tiled product in registers.
# For each compute unit: some 10 ms on a large GPU, and a few tenths of a second on a small one.
_MOST_WORK, _MOST_DISCRETE_WORK = 1 << 30, 1 << 31
_LEAST_WORKGROUPS = 4  # For each unit. A smaller piece would hardly end sooner.
_MOST_PIECES = 65_535  # The rows that every device allows a grid.
# A driver may hold something for each dispatch until its command buffer ends. On lavapipe that is
# a memory mapping, and the process dies at Linux's limit of 65,530.
_MOST_DISPATCHES = 4096


def load_of(work: int, caps: Capabilities) -> float:
    """Its share of what one submission may hold."""
    most = _MOST_DISCRETE_WORK if caps.kind == "discrete" else _MOST_WORK
    return work / (most * caps.compute_units)


def workgroups_at_once(workgroups: int, load: float, caps: Capabilities) -> int:
    if load <= 1 or not caps.offsets_grids:
        return workgroups
    fewest = max(_LEAST_WORKGROUPS * caps.compute_units, ceil_div(workgroups, _MOST_PIECES))
    return max(int(workgroups / load), fewest)


def pieces(grid: Triple, most: int) -> Iterator[tuple[Triple, Triple]]:
    """The first workgroup and the size of each. Rows stay whole, unless one is too long."""
    columns, rows, _ = grid
    width = min(columns, most)
    height = most // width
    for y in range(0, rows, height):
        for x in range(0, columns, width):
            yield (x, y, 0), (min(width, columns - x), min(height, rows - y), 1)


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
