"""A model as the interpreter sees it: with names resolved, functions expanded and nodes sorted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from gpurt._core.declarations import Dimension
from gpurt._core.dtypes import DType
from gpurt._onnx.definition import Operator


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    name: str
    dtype: DType | None  # As the model has it. None for what is not a tensor.


@dataclass(frozen=True, eq=False)
class Node:
    origin: str
    operator: Operator
    version: int
    inputs: tuple[Value | None, ...]
    outputs: tuple[Value | None, ...]
    attributes: Mapping[str, Any]
    state: dict[str, Any] = field(default_factory=dict)  # Shared by all the programs that have it.

    @property
    def bodies(self) -> dict[str, "Graph"]:
        return {name: x for name, x in self.attributes.items() if isinstance(x, Graph)}

    @property
    def reads(self) -> list[Value]:
        """Its inputs, and what its bodies take from around them."""
        captured = (value for body in self.bodies.values() for value in body.captured)
        return [*filter(None, self.inputs), *captured]


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[Value, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Value, ...]
    shapes: tuple[tuple[Dimension, ...], ...] = ()  # Of the outputs, as far as they are declared.

    @cached_property
    def captured(self) -> tuple[Value, ...]:
        """What it reads but does not make: constants, and values of the graphs around it."""
        own = {*self.inputs, *(value for node in self.nodes for value in node.outputs)}
        read = (*(value for node in self.nodes for value in node.reads), *self.outputs)
        return tuple(dict.fromkeys(value for value in read if value not in own))

    def all_nodes(self) -> Iterator[Node]:
        """With those of the bodies, each before the node that has it."""
        for node in self.nodes:
            for body in node.bodies.values():
                yield from body.all_nodes()
            yield node

    def all_reads(self) -> Iterator[Value]:
        """A value for each input of a node and each output of a graph, here or in the bodies."""
        yield from self.outputs
        for node in self.nodes:
            yield from filter(None, node.inputs)
            for body in node.bodies.values():
                yield from body.all_reads()

    def pruned(self) -> "Graph":
        """Without the nodes that no output depends on."""
        needed, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.outputs):
                bodies = {name: body.pruned() for name, body in node.bodies.items()}
                kept.append(replace(node, attributes={**node.attributes, **bodies}))
                needed.update(kept[-1].reads)
        return replace(self, nodes=tuple(kept[::-1]))
