"""A captured graph, ready to run again and again."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import chain
from typing import Any

from gpurt._core.spec import bytes_of
from gpurt._drivers.interface import Region
from gpurt._graph import arena, workload
from gpurt._graph.constants import evaluate, split_off_constant
from gpurt._graph.folding import Folds
from gpurt._graph.fusion import drop_unused, fused
from gpurt._graph.nodes import Graph, Value
from gpurt._graph.patterns import recognize
from gpurt._graph.schedule import Task, into_parts, into_stages, lower
from gpurt._graph.workspace import Workspace
from gpurt._runtime.context import Context
from gpurt._runtime.pool import whole_words
from gpurt._runtime.storage import Storage, allocate, region_of

# A recording has its addresses built in. Small arguments and results are copied to and from fixed
# ones; for large ones, recording again is cheaper than that, and the pool soon repeats itself.
_LARGEST_COPIED = 1 << 20
_RECORDINGS_KEPT = 16
_LARGE_BYTES = 4 << 20


class Executable:
    def __init__(self, context: Context, graph: Graph, workspace: Workspace) -> None:
        self._context, self._workspace = context, workspace
        self._arguments, self._results = graph.arguments, graph.results
        drop_unused(graph)
        recognize(graph, context.caps)
        drop_unused(graph)
        self._recordings: OrderedDict[tuple[Region, ...], list[Any]] = OrderedDict()
        with context.lock:  # Also for lowering: it keeps the device open, and refuses a fork.
            before = context.pool.used_bytes
            tasks, self._constants = self._optimize(graph)
            for value, shared in self._constants.items():
                value.storage = shared.storage
            self._stages = into_stages(tasks)

            used = {value for task in tasks for value in task.values}
            edges = [value for value in (*graph.arguments, *graph.results) if value in used]
            updated = graph.mutated.intersection(graph.arguments)
            self._rebound = [v for v in edges if v.nbytes > _LARGEST_COPIED or v in updated]
            self._regions = {value: region_of(value.storage) for value in used if value.storage}
            self._plan(used.difference(self._regions, self._rebound))
            # Whether it keeps much that other captures do not share. Where only whole buffers bind,
            # that is its arenas, and the pipeline that each dispatch has to itself.
            self.is_large = any(self._arenas) or context.pool.used_bytes - before > _LARGE_BYTES

    def run(self, arguments: Sequence[Storage]) -> list[Storage]:
        context, fixed = self._context, self._regions
        with context.lock:
            if (borrowed := self._workspace.regions(context, self._to_borrow)) != self._borrowed:
                self._move_into(borrowed)
            results = [allocate(context, value.footprint) for value in self._results]
            values, storages = (*self._arguments, *self._results), (*arguments, *results)
            given = dict(zip(values, map(region_of, storages), strict=True))
            for value in self._arguments:
                if value in fixed:
                    context.stream.copy(given[value], fixed[value])
            if context.stream.log is None:
                for part in self._recording(tuple(given[v] for v in self._rebound)):
                    context.stream.replay(part)
            else:
                regions = given | fixed
                for task in chain.from_iterable(self._stages):
                    task.dispatch(context, [regions[value] for value in task.values])
            for value in self._results:
                if value in fixed:
                    context.stream.copy(fixed[value], given[value])
        return results

    def _optimize(self, graph: Graph) -> tuple[list[Task], dict[Value, Value]]:
        """The tasks of every run, and the constants that they need."""
        context, folds = self._context, Folds(graph)
        while True:
            nodes = fused(graph, context.caps, folds)
            once, tasks = split_off_constant(graph, lower(context, nodes))
            used = {value for task in tasks for value in task.values}
            constants = evaluate(context, once, used | folds.to_check)
            if folds.check(context, {v: x.storage for v, x in constants.items() if x.storage}):
                workload.note(graph, nodes)
                return tasks, {value: x for value, x in constants.items() if value in used}

    def _plan(self, values: set[Value]) -> None:
        """Copied arguments are there from the start, and copied results stay until the end."""
        first = {value: 0 for value in self._arguments if value in values}
        last: dict[Value, int] = {}
        for index, stage in enumerate(self._stages):
            for value in (value for task in stage for value in task.values if value in values):
                first.setdefault(value, index)
                last[value] = index
        last |= dict.fromkeys(self._results, len(self._stages))
        lifetimes = {}
        for value, start in first.items():
            size = whole_words(n) if isinstance(n := value.footprint, int) else n
            lifetimes[value] = arena.Lifetime(size, start, last[value])
        caps = self._context.caps
        sizes, self._places = arena.pack(lifetimes, caps)
        # Images, and buffers that only bind whole, are of no use to a capture of other shapes.
        self._arenas = [
            None if arena.is_divisible(size, caps) else allocate(self._context, size)
            for size in sizes
        ]
        self._to_borrow = [bytes_of(size) for size in sizes if arena.is_divisible(size, caps)]
        self._borrowed: tuple[Region, ...] | None = None

    def _move_into(self, borrowed: tuple[Region, ...]) -> None:
        remaining = iter(borrowed)
        arenas = [region_of(own) if own else next(remaining) for own in self._arenas]
        self._borrowed = None  # In case of Ctrl-C.
        self._recordings.clear()
        for value, (index, offset) in self._places.items():
            buffer, start, _ = arenas[index]
            self._regions[value] = Region(buffer, start + offset, whole_words(value.nbytes))
        self._borrowed = borrowed

    def _recording(self, rebound: tuple[Region, ...]) -> list[Any]:
        if rebound not in self._recordings:
            regions = self._regions | dict(zip(self._rebound, rebound, strict=True))
            self._recordings[rebound] = [
                self._context.driver.record(
                    [
                        [(task.launch, [regions[value] for value in task.values]) for task in stage]
                        for stage in part
                    ]
                )
                for part in into_parts(self._stages)
            ]
            if len(self._recordings) > _RECORDINGS_KEPT:
                self._recordings.popitem(last=False)
        self._recordings.move_to_end(rebound)
        return self._recordings[rebound]
