"""Lowers a graph to dispatches, and orders them."""

from collections.abc import Sequence
from typing import NamedTuple

from gpurt._core.origin import originating
from gpurt._core.spec import Spec
from gpurt._core.threads import parallel_map
from gpurt._drivers.interface import Launch, Region
from gpurt._graph.nodes import Node, Value
from gpurt._ops.plan import Attributes, Op, Update
from gpurt._ops.program import Program, prepare
from gpurt._runtime.context import Context

# How far a dispatch may move ahead to share a barrier. Moving far keeps more results alive at once.
_LOOKAHEAD = 20
_LARGEST_MOVED = 16 << 20  # Bytes of new results. Beside more work than that, a barrier is nothing.

_Key = tuple[Op | Update, tuple[Spec, ...], Attributes]


class Task(NamedTuple):
    launch: Launch
    values: tuple[Value, ...]
    writes: tuple[int, ...]  # Positions in `values`.
    origin: str | None = None

    @property
    def written(self) -> list[Value]:
        return [self.values[position] for position in self.writes]

    @property
    def read(self) -> list[Value]:
        return [value for at, value in enumerate(self.values) if at not in self.writes]

    def dispatch(self, context: Context, regions: Sequence[Region]) -> None:
        with originating(self.origin):
            context.stream.dispatch(self.launch, regions, self.writes)


def lower(context: Context, nodes: Sequence[Node]) -> list[Task]:
    keys = [
        (op, tuple([use.spec for use in outputs + inputs]), attributes)
        for op, outputs, inputs, attributes, _ in nodes
    ]
    origins: dict[_Key, str | None] = {}  # Layers repeat. The first of a kind stands for them all.
    for key, node in zip(keys, nodes, strict=True):
        origins.setdefault(key, node.origin)

    def program(key: _Key) -> Program:
        with originating(origins[key]):
            return prepare(context, *key)

    # The shader compiler and the driver release the GIL.
    programs = dict(zip(origins, parallel_map(program, list(origins)), strict=True))
    tasks = []
    for key, node in zip(keys, nodes, strict=True):
        temporaries, steps = programs[key]
        values = [use.value for use in (*node.outputs, *node.inputs)]
        values += map(Value, temporaries)
        tasks += [
            Task(launch, tuple([values[slot] for slot in slots]), writes, node.origin)
            for launch, slots, writes in steps
        ]
    return tasks


def into_stages(tasks: Sequence[Task]) -> list[list[Task]]:
    """Puts each task in the earliest stage after all that it must wait for."""
    readable: dict[Value, int] = {}  # The first stage that may read a value,
    writable: dict[Value, int] = {}  # and the first that may write it.
    stages: list[list[Task]] = []
    frontier = [0] * _LOOKAHEAD  # The last stage, as it was after each task.
    for task in tasks:
        stage, written = frontier[-_LOOKAHEAD], task.written
        if sum(v.nbytes for v in written if not (v in writable or v.storage)) > _LARGEST_MOVED:
            stage = len(stages)
        for value in task.values:
            stage = max(stage, (writable if value in written else readable).get(value, 0))
        if stage == len(stages):
            stages.append([])
        stages[stage].append(task)
        frontier.append(len(stages) - 1)
        for value in task.values:
            writable[value] = max(stage + 1, writable.get(value, 0))
        for value in written:
            readable[value] = stage + 1
    return stages
