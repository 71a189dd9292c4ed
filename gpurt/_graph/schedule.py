"""Lowers a graph to dispatches, sets apart those that need run only once, and orders the rest."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gpurt._core.origin import originating
from gpurt._core.threads import parallel_map
from gpurt._drivers.interface import Launch
from gpurt._graph.nodes import Graph, Node, Value
from gpurt._ops.program import Program, prepare
from gpurt._runtime.context import Context

# How far a dispatch may move ahead to share a barrier. Moving far keeps more results alive at once.
_LOOKAHEAD = 20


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


def lower(context: Context, nodes: Sequence[Node]) -> list[Task]:
    def program(node: Node) -> Program:
        specs = tuple(use.spec for use in (*node.outputs, *node.inputs))
        with originating(node.origin):
            return prepare(context, node.op, specs, node.attributes)

    programs = parallel_map(program, nodes)  # The shader compiler and the driver release the GIL.
    tasks = []
    for node, (temporaries, steps) in zip(nodes, programs, strict=True):
        values = [use.value for use in (*node.outputs, *node.inputs)]
        values += map(Value, temporaries)
        tasks += [
            Task(launch, tuple([values[slot] for slot in slots]), writes, node.origin)
            for launch, slots, writes in steps
        ]
    return tasks


def split_off_constant(graph: Graph, tasks: Sequence[Task]) -> tuple[list[Task], list[Task]]:
    """The tasks that give the same on every run, such as packing weights, and the others."""
    # A value that is written in parts is not yet known to be constant when its first part is.
    writers = Counter(value for task in tasks for value in task.written)
    changing = graph.mutated.union(graph.results, (v for v in writers if writers[v] > 1))
    constant: set[Value] = set()
    once, always = [], []
    for task in tasks:
        known = all(value.is_constant or value in constant for value in task.read)
        if known and task.writes and changing.isdisjoint(task.written):
            constant.update(task.written)
            once.append(task)
        else:
            always.append(task)
    return once, always


def into_stages(tasks: Sequence[Task]) -> list[list[Task]]:
    """Puts each task in the earliest stage after all that it must wait for."""
    last_write: dict[Value, int] = {}
    last_use: dict[Value, int] = {}
    stages: list[list[Task]] = []
    frontier: list[int] = []  # The last stage, as it was after each task.
    for task in tasks:
        stage = max(
            frontier[-_LOOKAHEAD] if len(frontier) >= _LOOKAHEAD else 0,
            *(last_write.get(value, -1) + 1 for value in task.values),
            *(last_use.get(value, -1) + 1 for value in task.written),
        )
        if stage == len(stages):
            stages.append([])
        stages[stage].append(task)
        frontier.append(len(stages) - 1)
        last_write.update(dict.fromkeys(task.written, stage))
        last_use.update({value: max(stage, last_use.get(value, 0)) for value in task.values})
    return stages
