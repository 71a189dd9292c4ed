"""A captured graph, ready to run again and again."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import chain
from typing import Any

from gpurt._core.origin import originating
from gpurt._drivers.interface import Region
from gpurt._graph import arena
from gpurt._graph.folding import Folds
from gpurt._graph.fusion import drop_unused, fused
from gpurt._graph.nodes import Graph, Value
from gpurt._graph.schedule import Task, into_stages, lower, split_off_constant
from gpurt._runtime.context import Context
from gpurt._runtime.pool import whole_words
from gpurt._runtime.storage import Storage, allocate, region_of

# A recording has its addresses built in. Small arguments and results are copied to and from fixed
# ones; for large ones, recording again is cheaper than that, and the pool soon repeats itself.
_LARGEST_COPIED = 1 << 20
_RECORDINGS_KEPT = 16


class Executable:
    def __init__(self, context: Context, graph: Graph) -> None:
        self._context = context
        self._arguments, self._results = graph.arguments, graph.results
        drop_unused(graph)
        self._recordings: OrderedDict[tuple[Region, ...], Any] = OrderedDict()
        with context.lock:  # Also for lowering: it keeps the device open, and refuses a fork.
            tasks, self._held = self._optimize(graph)
            self.stages = into_stages(tasks)

            used = {value for task in tasks for value in task.values}
            edges = [value for value in (*graph.arguments, *graph.results) if value in used]
            self._rebound = [v for v in edges if v.nbytes > _LARGEST_COPIED or v in graph.mutated]
            self._held |= {v: v.storage for v in used if v.storage is not None}
            self._held |= {v: allocate(context, v.footprint) for v in set(edges) - {*self._rebound}}
            self._regions = {value: region_of(storage) for value, storage in self._held.items()}
            self._arenas = self._place(used.difference(self._regions, self._rebound))

    def run(self, arguments: Sequence[Storage]) -> list[Storage]:
        context, fixed = self._context, self._regions
        with context.lock:
            results = [allocate(context, value.footprint) for value in self._results]
            values, storages = (*self._arguments, *self._results), (*arguments, *results)
            given = dict(zip(values, map(region_of, storages), strict=True))
            for value in self._arguments:
                if value in fixed:
                    context.stream.copy(given[value], fixed[value])
            if context.stream.log is None:
                context.stream.replay(self._recording(tuple(given[v] for v in self._rebound)))
            else:
                regions = given | fixed
                for task in chain.from_iterable(self.stages):
                    self._dispatch(task, [regions[value] for value in task.values])
            for value in self._results:
                if value in fixed:
                    context.stream.copy(fixed[value], given[value])
        return results

    def _optimize(self, graph: Graph) -> tuple[list[Task], dict[Value, Storage]]:
        """The tasks of every run, and the values that they need of those that run only once."""
        context, folds = self._context, Folds(graph)
        while True:
            nodes = fused(graph, context.caps, folds)
            once, tasks = split_off_constant(graph, lower(context, nodes))
            used = {value for task in tasks for value in task.values}
            computed = self._evaluate(once, used | folds.to_check)
            if folds.check(context, computed):
                return tasks, {value: x for value, x in computed.items() if value in used}

    def _evaluate(self, tasks: Sequence[Task], wanted: set[Value]) -> dict[Value, Storage]:
        """Runs tasks now, and keeps those of their results that are wanted later."""
        last_user = {value: task for task in tasks for value in task.values}
        alive: dict[Value, Storage] = {}
        for task in tasks:
            for value in task.values:
                if value not in alive:
                    alive[value] = value.storage or allocate(self._context, value.footprint)
            self._dispatch(task, [region_of(alive[value]) for value in task.values])
            for value in set(task.values) - wanted:
                if last_user[value] is task:
                    del alive[value]
        return alive

    def _dispatch(self, task: Task, regions: Sequence[Region]) -> None:
        with originating(task.origin):
            self._context.stream.dispatch(task.launch, regions, task.writes)

    def _place(self, values: set[Value]) -> list[Storage]:
        lifetimes: dict[Value, arena.Lifetime] = {}
        for index, stage in enumerate(self.stages):
            for value in (value for task in stage for value in task.values if value in values):
                first = lifetimes[value].first if value in lifetimes else index
                size = whole_words(n) if isinstance(n := value.footprint, int) else n
                lifetimes[value] = arena.Lifetime(size, first, index)
        sizes, places = arena.pack(lifetimes, self._context.caps)
        arenas = [allocate(self._context, size) for size in sizes]
        for value, place in places.items():
            buffer, start, _ = region_of(arenas[place.arena])
            self._regions[value] = Region(buffer, start + place.offset, whole_words(value.nbytes))
        return arenas

    def _recording(self, rebound: tuple[Region, ...]) -> Any:
        if rebound not in self._recordings:
            regions = self._regions | dict(zip(self._rebound, rebound, strict=True))
            self._recordings[rebound] = self._context.driver.record(
                [
                    [(task.launch, [regions[value] for value in task.values]) for task in stage]
                    for stage in self.stages
                ]
            )
            if len(self._recordings) > _RECORDINGS_KEPT:
                self._recordings.popitem(last=False)
        self._recordings.move_to_end(rebound)
        return self._recordings[rebound]
