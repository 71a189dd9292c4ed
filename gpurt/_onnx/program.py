"""Runs a graph as compiled stretches of nodes, with those that wait for data between them.

A stretch is captured by running its nodes until one cannot go on, so where it ends is a result of
the capture. Most models are one stretch. Values are tensors, or NumPy arrays if they follow from
shapes and constants alone; those are part of a stretch's signature, and cost nothing in a replay.
"""

import weakref
from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpurt._api.compiled import compile
from gpurt._core.errors import ArgumentError, Error
from gpurt._graph.capture import active_recorder
from gpurt._onnx.constants import Constants, uploaded
from gpurt._onnx.definition import Host
from gpurt._onnx.graph import Graph, Node, Value
from gpurt._onnx.step import Conversions, Step

Values = dict[Value, Any]
# Stands for a sequence inside a stretch. Each new length would otherwise need a new capture.
_SEQUENCE = object()


class NeedsDataError(ArgumentError):
    """A graph that is being captured as part of something else cannot be one stretch."""


class _Known:
    """A host array as an argument that picks the capture."""

    __slots__ = ("_key", "array")

    def __init__(self, array: Host) -> None:
        self.array = array
        self._key = array.dtype, array.shape, array.tobytes()

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Known) and self._key == other._key


class _Stretch(NamedTuple):
    run: Callable[..., tuple[int, Values]]
    arguments: list[Value]  # All that it may read of what is there when it starts.


class Program:
    def __init__(self, graph: Graph, constants: Constants, data: set[Value]) -> None:
        """`data` has the values around the graph that follow from the feeds, and gains its own."""
        self._constants = constants
        unfolded = tuple(node for node in graph.nodes if not self._fold(node))
        self._graph = Graph(graph.inputs, unfolded, graph.outputs)
        self._steps = [Step(node, constants) for node in unfolded]
        self._bodies: list[dict[str, Program]] = []
        self._limits: list[int] = []  # Where a stretch is sure to end. It may end sooner.
        data.update(graph.inputs)
        for at, (node, step) in enumerate(zip(unfolded, self._steps, strict=True)):
            self._bodies.append({k: Program(x, constants, data) for k, x in node.bodies.items()})
            if step.waits_for(data):
                self._limits.append(at)
            if step.gives_data(data):
                data.update(filter(None, node.outputs))
        self._limits.append(len(unfolded))
        self._reads = [node.reads for node in unfolded]
        self._last_use = {value: at for at, reads in enumerate(self._reads) for value in reads}
        self._last_use |= dict.fromkeys(graph.outputs, len(unfolded))
        self._stretches: dict[int, _Stretch] = {}

    def __call__(self, values: Values) -> list[Any]:
        """`values` has the inputs, and what the graph takes from around it. It is used up."""
        end = len(self._steps)
        if active_recorder():
            if (at := self._advance(0, end, values)) < end:
                raise NeedsDataError(
                    f"compile: {self._steps[at].node.origin} needs the data on the host, so this "
                    "model cannot be part of a compiled function. Run it outside."
                )
        else:
            at = 0
            while at < end:
                at = self._proceed(at, values)
        return [self._lookup(value, values) for value in self._graph.outputs]

    def _proceed(self, at: int, values: Values) -> int:
        """Runs a stretch, or else one node. Its cost does not grow with what else is alive."""
        stop = at
        if stretch := self._stretches.get(at) or self._new_stretch(at, values):
            run, read = stretch
            stop, made = run(*[_passed(values[value]) for value in read])
        if stop == at:  # Only a capture finds that a body waits for data.
            stop, read, made = at + 1, self._reads[at], self._run_eagerly(at, values)
        values |= made
        for value in (*read, *made):
            if not self._is_alive(value, stop):
                values.pop(value, None)
        return stop

    def _fold(self, node: Node) -> bool:
        known = self._constants.values
        if node.operator.random or node.bodies or any(x not in known for x in node.reads):
            return False
        if any(value.dtype is None for value in filter(None, node.outputs)):
            return False
        try:
            results = Step(node, self._constants)([x and known[x] for x in node.inputs], {}, {})
        except Error:
            return False  # It may lie in a branch that is never taken.
        for value, x in zip(node.outputs, results, strict=False):
            if value:
                self._constants.add(value, x)
        self._constants.release(node.reads)
        return True

    def _new_stretch(self, start: int, values: Values) -> _Stretch | None:
        if self._is_blocked(start, values):
            return None
        limit = self._limits[bisect_right(self._limits, start)]
        reads = dict.fromkeys(value for reads in self._reads[start:limit] for value in reads)
        arguments = [value for value in reads if value in values]
        # With no cycle, the device's memory is free as soon as the session is dropped.
        program: Any = weakref.proxy(self)
        run = compile(partial(Program._capture, program, start, limit, arguments))
        return self._stretches.setdefault(start, _Stretch(run, arguments))

    def _capture(
        self, start: int, limit: int, arguments: list[Value], *given: Any
    ) -> tuple[int, Values]:
        """Where the stretch stops, and what it makes for the nodes after it."""
        passed = dict(zip(arguments, given, strict=True))
        values = {v: x.array if isinstance(x, _Known) else x for v, x in passed.items()}
        stop = self._advance(start, limit, values)
        made = (value for value in values if value not in passed)
        return stop, {value: values[value] for value in made if self._is_alive(value, stop)}

    def _advance(self, start: int, limit: int, values: Values) -> int:
        """Captures nodes, and gives the position of the first that it could not."""
        conversions: Conversions = {}
        for at in range(start, limit):
            if self._is_blocked(at, values):
                return at
            try:
                values |= self._run(at, values, conversions)
            except NeedsDataError:
                return at
        return limit

    def _is_blocked(self, at: int, values: Values) -> bool:
        return self._steps[at].waits_for_data(self._inputs(at, values)) or any(
            (x := values.get(value)) is _SEQUENCE or isinstance(x, list)
            for value in self._reads[at]
        )

    def _run_eagerly(self, at: int, values: Values) -> Values:
        """What follows from data is data: on the host, it would pick a capture by its value."""
        return {
            value: uploaded(x, x.dtype, self._constants.device) if isinstance(x, np.ndarray) else x
            for value, x in self._run(at, values, {}).items()
        }

    def _run(self, at: int, values: Values, conversions: Conversions) -> Values:
        step = self._steps[at]
        bodies = {name: partial(body._enter, values) for name, body in self._bodies[at].items()}
        results = step(self._inputs(at, values), bodies, conversions)
        return {value: x for value, x in zip(step.node.outputs, results, strict=False) if value}

    def _enter(self, outer: Mapping[Value, Any], *inputs: Any) -> list[Any]:
        captured = {value: outer[value] for value in self._graph.captured if value in outer}
        return self(captured | dict(zip(self._graph.inputs, inputs, strict=True)))

    def _inputs(self, at: int, values: Values) -> list[Any]:
        return [value and self._lookup(value, values) for value in self._steps[at].node.inputs]

    def _lookup(self, value: Value, values: Values) -> Any:
        return values[value] if value in values else self._constants.values[value]

    def _is_alive(self, value: Value, at: int) -> bool:
        return self._last_use.get(value, -1) >= at


def _passed(x: Any) -> Any:
    if isinstance(x, list):
        return _SEQUENCE
    return _Known(x) if isinstance(x, np.ndarray) else x
