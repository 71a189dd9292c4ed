"""Runs the dispatches that read only constants, and shares their results among captures.

A constant is known by a digest of what computes it, so weights are packed once for all shapes.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from uuid import uuid4
from weakref import WeakValueDictionary

from gpurt._graph.nodes import Graph, Value
from gpurt._graph.schedule import Task
from gpurt._runtime.context import Context
from gpurt._runtime.storage import Storage, allocate, region_of


@dataclass(eq=False)
class _Shared(Value):
    pipelines: Sequence[object] = ()  # Its digest names them by address, so they must outlast it.


# Of values, as another thread could take a storage from here while its finalizer runs.
_shared: WeakValueDictionary[tuple[Context, bytes], Value] = WeakValueDictionary()


def split_off_constant(graph: Graph, tasks: Sequence[Task]) -> tuple[list[Task], list[Task]]:
    """The tasks that give the same on every run, such as packing weights, and the others."""
    users: defaultdict[Value, list[Task]] = defaultdict(list)
    changing = {*graph.arguments, *graph.results, *graph.mutated}
    read: set[Value] = set()
    for task in tasks:
        read.update(task.read)
        changing.update(read.intersection(task.written))  # Its readers see different contents.
        for value in task.values:
            users[value].append(task)
    changing.update(value for value in users if value.storage and not value.is_constant)
    # One changing part makes all of a value change, so this also spreads to earlier tasks.
    pending, repeated = list(changing), set()
    while pending:
        for task in users[pending.pop()]:
            if id(task) not in repeated:
                repeated.add(id(task))
                pending += (fresh := set(task.written) - changing)
                changing |= fresh
    once: list[Task] = []
    always: list[Task] = []
    for task in tasks:
        (always if id(task) in repeated or not task.writes else once).append(task)
    return once, always


def evaluate(context: Context, tasks: Sequence[Task], wanted: set[Value]) -> dict[Value, Value]:
    """For each wanted value that is constant, an equal one with a storage. Hold it to share it."""
    digests = _digests(tasks)
    digests |= {value: _digest(value) for value in wanted if value.is_constant}
    kept = digests.keys() & wanted
    known = {v: found for v, digest in digests.items() if (found := _shared.get((context, digest)))}
    computed = _run(context, _missing(tasks, kept, known), kept, known)
    pipelines = [task.launch.pipeline for task in tasks]
    for value in kept.difference(known):
        made = _Shared(value.footprint, value.storage or computed[value], pipelines)
        known[value] = _shared.setdefault((context, digests[value]), made)
    return {value: known[value] for value in kept}


def _digest(value: Value) -> bytes:
    """Before any task has written to it."""
    if value.storage is None:
        return repr(value.footprint).encode()
    value.storage.digest = value.storage.digest or uuid4().bytes
    return value.storage.digest


def _digests(tasks: Sequence[Task]) -> dict[Value, bytes]:
    digests: dict[Value, bytes] = {}
    for (pipeline, *sizes), values, writes, _ in tasks:
        operands = [digests.get(value) or _digest(value) for value in values]
        work = id(pipeline), sizes, operands
        for position in writes:
            digests[values[position]] = sha256(repr((work, position)).encode()).digest()
    return digests


def _missing(tasks: Sequence[Task], wanted: set[Value], known: dict[Value, Value]) -> list[Task]:
    needed, missing = wanted.difference(known), []
    for task in reversed(tasks):
        if not needed.isdisjoint(task.written):
            needed.update(task.written, (value for value in task.read if value not in known))
            missing.append(task)
    return missing[::-1]


def _run(
    context: Context, tasks: Sequence[Task], wanted: set[Value], known: dict[Value, Value]
) -> dict[Value, Storage]:
    """What is known is never written, even by a task that must run for another of its outputs."""
    last_user = {value: task for task in tasks for value in task.values}
    alive: dict[Value, Storage] = {}
    for task in tasks:
        regions = []
        for position, value in enumerate(task.values):
            storage = (value if position in task.writes else known.get(value, value)).storage
            if storage is None:
                storage = alive[value] = alive.get(value) or allocate(context, value.footprint)
            regions.append(region_of(storage))
        task.dispatch(context, regions)
        for value in task.values:
            if last_user[value] is task and value not in wanted:
                alive.pop(value, None)
    return alive
