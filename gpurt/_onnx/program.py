"""Runs a graph as compiled stretches of nodes, with those that wait for data between them.

A stretch is captured by running its nodes until one cannot go on, so where it ends is a result of
the capture. Most models are one stretch. Values are tensors, or NumPy arrays if they follow from
shapes and constants alone; those are part of a stretch's signature, and cost nothing in a replay.
"""

import weakref
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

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


class Program:
    def __init__(self, graph: Graph, constants: Constants) -> None:
        self._constants = constants
        unfolded = tuple(node for node in graph.pruned().nodes if not self._fold(node))
        self._graph = Graph(graph.inputs, unfolded, graph.outputs)
        self._steps = [Step(node, constants) for node in unfolded]
        self._bodies = [
            {name: Program(body, constants) for name, body in node.bodies.items()}
            for node in unfolded
        ]
        self._reads = [node.reads for node in unfolded]
        self._last_use = {value: at for at, reads in enumerate(self._reads) for value in reads}
        self._last_use |= dict.fromkeys(graph.outputs, len(unfolded))
        self._stretches: dict[int, Callable[[Values], tuple[int, Values]]] = {}

    def used(self) -> Iterator[Value]:
        """All that it may still read, now that its constant nodes are folded."""
        yield from self._graph.outputs
        for step, bodies in zip(self._steps, self._bodies, strict=True):
            yield from filter(None, step.node.inputs)
            for body in bodies.values():
                yield from body.used()

    def __call__(self, values: Values) -> list[Any]:
        """`values` has the inputs, and what the graph takes from around it. It is used up."""
        end = len(self._steps)
        if active_recorder():
            if (at := self._advance(0, values)) < end:
                raise NeedsDataError(
                    f"compile: {self._steps[at].node.origin} needs the data on the host, so this "
                    "model cannot be part of a compiled function. Run it outside."
                )
        else:
            at = 0
            while at < end:
                values = self._alive(values, at)
                if self._is_blocked(at, values):
                    at = self._run_eagerly(at, values)
                    continue
                stop, made = self._stretch(at)({v: _passed(x) for v, x in values.items()})
                values |= made
                at = self._run_eagerly(stop, values) if stop < end else end
        return [self._lookup(value, values) for value in self._graph.outputs]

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
        return True

    def _stretch(self, start: int) -> Callable[[Values], tuple[int, Values]]:
        if start not in self._stretches:
            # With no cycle, the device's memory is free as soon as the session is dropped.
            program: Any = weakref.proxy(self)
            self._stretches.setdefault(start, compile(partial(Program._capture, program, start)))
        return self._stretches[start]

    def _capture(self, start: int, passed: Values) -> tuple[int, Values]:
        """Where the stretch stops, and what it makes for the nodes after it."""
        values = {v: x.array if isinstance(x, _Known) else x for v, x in passed.items()}
        stop = self._advance(start, values)
        return stop, {v: x for v, x in self._alive(values, stop).items() if v not in passed}

    def _advance(self, start: int, values: Values) -> int:
        """Captures nodes, and gives the position of the first that it could not."""
        conversions: Conversions = {}
        for at in range(start, len(self._steps)):
            if self._is_blocked(at, values):
                return at
            try:
                values |= self._run(at, values, conversions)
            except NeedsDataError:
                return at
        return len(self._steps)

    def _is_blocked(self, at: int, values: Values) -> bool:
        return self._steps[at].waits_for_data(self._inputs(at, values)) or any(
            (x := values.get(value)) is _SEQUENCE or isinstance(x, list)
            for value in self._reads[at]
        )

    def _run_eagerly(self, at: int, values: Values) -> int:
        """What follows from data is data: on the host, it would pick a capture by its value."""
        for value, x in self._run(at, values, {}).items():
            on_host = isinstance(x, np.ndarray)
            values[value] = uploaded(x, x.dtype, self._constants.device) if on_host else x
        return at + 1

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

    def _alive(self, values: Values, at: int) -> Values:
        return {value: x for value, x in values.items() if self._last_use.get(value, -1) >= at}


def _passed(x: Any) -> Any:
    if isinstance(x, list):
        return _SEQUENCE
    return _Known(x) if isinstance(x, np.ndarray) else x
