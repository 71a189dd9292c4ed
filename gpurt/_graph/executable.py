"""A captured graph, ready to run again and again."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import chain, compress

from gpurt._core.spec import bytes_of
from gpurt._drivers.interface import Region
from gpurt._graph import arena, workload
from gpurt._graph.constants import evaluate, split_off_constant
from gpurt._graph.folding import Folds
from gpurt._graph.fusion import drop_unused, fused
from gpurt._graph.nodes import Graph, Value
from gpurt._graph.patterns import recognize
from gpurt._graph.schedule import Task, into_stages, lower
from gpurt._graph.workspace import Workspace, new_arena
from gpurt._runtime.context import Context
from gpurt._runtime.pool import whole_words
from gpurt._runtime.storage import Storage, allocate, region_of
from gpurt._runtime.stream import Recording

# A recording has its addresses built in. Small arguments and results are copied to and from fixed
# ones; for large ones, recording again is cheaper than that, and the pool soon repeats itself.
# Small ones that keep coming at the same addresses earn a recording too.
_LARGEST_COPIED = 1 << 20
_RECORDINGS_KEPT = 16
_LEAST_RECORDING_COST = 16  # In copies, each of which costs the host about what a dispatch does.
_LARGE_BYTES = 4 << 20

Edges = tuple[Region, ...]  # Where the arguments and results are that some dispatch uses.


class Executable:
    def __init__(self, context: Context, graph: Graph, workspace: Workspace) -> None:
        self._context, self._workspace = context, workspace
        self._arguments, self._results = set(graph.arguments), graph.results
        drop_unused(graph)
        recognize(graph, context.caps)
        drop_unused(graph)
        self._recordings: OrderedDict[Edges, Recording] = OrderedDict()
        with context.lock:  # Also for lowering: it keeps the device open, and refuses a fork.
            before = context.pool.used_bytes
            tasks, self._constants = self._optimize(graph)
            for value, shared in self._constants.items():
                value.storage = shared.storage
            self._stages = into_stages(tasks)
            self._recording_cost = _LEAST_RECORDING_COST + len(tasks)

            used = {value for task in tasks for value in task.values}
            edges = *graph.arguments, *graph.results
            self._is_used = [value in used for value in edges]
            self._edges = [*compress(edges, self._is_used)]
            updated = graph.mutated.intersection(graph.arguments)
            rebound = {v for v in self._edges if v.nbytes > _LARGEST_COPIED or v in updated}
            self._copied = [at for at, value in enumerate(self._edges) if value not in rebound]
            self._regions = {value: region_of(value.storage) for value in used if value.storage}
            self._plan(graph, used.difference(self._regions, rebound))
            # Whether it keeps much that other captures do not share. Where only whole buffers bind,
            # that is its arenas, and the pipeline that each dispatch has to itself.
            self.is_large = any(self._arenas) or context.pool.used_bytes - before > _LARGE_BYTES

    def run(self, arguments: Sequence[Storage]) -> list[Storage]:
        context = self._context
        with context.lock:
            if self._workspace.moves != self._moves_followed:
                self._move_into_workspace()
            results = [allocate(context, value.footprint) for value in self._results]
            given = tuple(map(region_of, compress((*arguments, *results), self._is_used)))
            if context.stream.log is not None:
                regions = self._bound_to(given)
                for task in chain.from_iterable(self._stages):
                    task.dispatch(context, [regions[value] for value in task.values])
            elif given in self._recordings or self._is_worth_recording(given):
                self._replay(given)
            else:
                self._replay_with_copies(given)
        return results

    def _is_worth_recording(self, given: Edges) -> bool:
        """Whether copies from and to these addresses have cost about what a recording does."""
        sightings = self._workspace.sightings
        if len(sightings) > _RECORDINGS_KEPT:
            sightings.clear()
        count = sightings[given] = sightings.get(given, 0) + len(self._copied)
        if count < self._recording_cost:
            return False
        sightings.pop(given, None)
        return True

    def _replay_with_copies(self, given: Edges) -> None:
        stream, bound = self._context.stream, [*given]
        inward, outward = [], []
        for at in self._copied:
            bound[at] = fixed = self._regions[self._edges[at]]
            if self._edges[at] in self._arguments:
                inward.append((given[at], fixed))
            else:
                outward.append((fixed, given[at]))
        if inward:
            stream.copy(inward)
        self._replay(tuple(bound))
        if outward:
            stream.copy(outward)

    def _replay(self, edges: Edges) -> None:
        if (recording := self._recordings.get(edges)) is None:
            recording = self._recordings[edges] = self._record(self._bound_to(edges))
            if len(self._recordings) > _RECORDINGS_KEPT:
                self._recordings.popitem(last=False)
        self._recordings.move_to_end(edges)
        self._context.stream.replay(recording)

    def _bound_to(self, edges: Edges) -> dict[Value, Region]:
        return self._regions | dict(zip(self._edges, edges, strict=True))

    def _record(self, regions: dict[Value, Region]) -> Recording:
        stages = [
            [(task.launch, [regions[value] for value in task.values]) for task in stage]
            for stage in self._stages
        ]
        return self._context.stream.record(stages)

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

    def _plan(self, graph: Graph, values: set[Value]) -> None:
        """Copied arguments are there from the start, and copied results stay until the end."""
        first = {value: 0 for value in graph.arguments if value in values}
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
            None if arena.is_divisible(size, caps) else new_arena(self._context, size)
            for size in sizes
        ]
        self._to_borrow = [bytes_of(size) for size in sizes if arena.is_divisible(size, caps)]
        self._arena_regions: list[Region] | None = None
        self._moves_followed: int | None = None

    def _move_into_workspace(self) -> None:
        borrowed = iter(self._workspace.regions(self._context, self._to_borrow))
        arenas = [region_of(own) if own else next(borrowed) for own in self._arenas]
        if arenas != self._arena_regions:
            self._arena_regions = None  # In case of Ctrl-C.
            self._recordings.clear()
            for value, (index, offset) in self._places.items():
                buffer, start, _ = arenas[index]
                self._regions[value] = Region(buffer, start + offset, whole_words(value.nbytes))
            self._arena_regions = arenas
        self._moves_followed = self._workspace.moves
