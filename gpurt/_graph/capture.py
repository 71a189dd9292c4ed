"""While a function is captured, ops are added to a graph instead of being run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from gpurt._core.errors import ArgumentError
from gpurt._core.origin import current_origin
from gpurt._core.spec import Footprint, Spec
from gpurt._graph.nodes import Graph, Node, Use, Value
from gpurt._ops.plan import Attributes, Op, Update
from gpurt._runtime.context import Context
from gpurt._runtime.storage import Storage, region_of

View = tuple[Storage, Spec]


class Check(NamedTuple):
    """A value to read back after each run, and a function that raises if it is wrong."""

    evidence: Use
    judge: Callable[[Any], None]
    origin: str | None


class Recorder:
    def __init__(self) -> None:
        self.graph = Graph()
        self.context: Context | None = None
        self.checks: list[Check] = []
        self._values: dict[Storage, Value] = {}
        self._made_here: dict[Storage, int] = {}  # To how many were made before it.

    def argument(self, context: Context, footprint: Footprint) -> Storage:
        storage = self._placeholder(context, footprint)
        self.graph.arguments.append(self._values[storage])
        return storage

    def fresh(self, context: Context, footprint: Footprint) -> Storage:
        storage = self._placeholder(context, footprint)
        self._made_here[storage] = self.made_count
        return storage

    @property
    def made_count(self) -> int:
        return len(self._made_here)

    def made(self, storage: Storage, since: int = 0) -> bool:
        """Whether the captured code made it, after the time when `made_count` was `since`."""
        return self._made_here.get(storage, -1) >= since

    def value(self, storage: Storage) -> Value:
        if storage not in self._values:
            region_of(storage)  # Refuses a leftover of another capture.
            self._use_context(storage.context)
            self._values[storage] = Value(storage.footprint, storage)
        return self._values[storage]

    def add(
        self,
        op: Op | Update,
        outputs: Sequence[View],
        inputs: Sequence[View],
        attributes: Attributes,
    ) -> None:
        read = tuple(Use(self.value(storage), spec) for storage, spec in inputs)
        written = tuple(Use(self._written(op, *output), output[1]) for output in outputs)
        self.graph.nodes.append(Node(op, written, read, attributes, current_origin()))

    def check(self, storage: Storage, spec: Spec, judge: Callable[[Any], None]) -> None:
        self.checks.append(Check(Use(self.value(storage), spec), judge, current_origin()))

    def _written(self, op: Op | Update, storage: Storage, spec: Spec) -> Value:
        if isinstance(op, Op) and self.made(storage) and spec.fills(storage.nbytes):
            # Nothing of the old content stays, so this is a new value: `y += x` then fuses too.
            self._values[storage] = Value(storage.footprint)
        else:
            self.graph.mutated.add(self.value(storage))
        return self._values[storage]

    def _placeholder(self, context: Context, footprint: Footprint) -> Storage:
        self._use_context(context)
        storage = Storage(context, footprint, None)
        self._values[storage] = Value(footprint)
        return storage

    def _use_context(self, context: Context) -> None:
        if self.context not in (None, context):
            raise ArgumentError(
                f"compile: a function runs on one device, but this one uses {self.context} and "
                f"{context}. Move tensors with to_device, and pass device= where it makes them."
            )
        self.context = context


_recorder: ContextVar[Recorder | None] = ContextVar("recorder", default=None)
active_recorder = _recorder.get


@contextmanager
def recording(recorder: Recorder | None) -> Iterator[None]:
    """Sends this thread's ops to `recorder`, or with None, to the device again."""
    token = _recorder.set(recorder)
    try:
        yield
    finally:
        _recorder.reset(token)
