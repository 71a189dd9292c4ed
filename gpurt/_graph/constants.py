"""The values of a graph that follow from constants alone, for rewrites that depend on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt._graph.nodes import Graph, Node, Use, Value
from gpurt._ops.plan import Op
from gpurt._ops.program import prepare
from gpurt._runtime.storage import Storage, allocate, region_of


class Constants:
    def __init__(self, graph: Graph) -> None:
        self._mutated = graph.mutated
        self._makers: dict[Value, Node] = {}
        for node in graph.nodes:
            self.note(node)

    def note(self, node: Node) -> bool:
        """Takes in a node that comes after those it reads, and tells if its output is constant."""
        known = (use.value.is_constant or use.value in self._makers for use in node.inputs)
        if not (isinstance(node.op, Op) and node.inputs and all(known)):
            return False
        if node.outputs[0].value in self._mutated:
            return False
        self._makers[node.outputs[0].value] = node
        return True

    def read(self, use: Use) -> NDArray[Any]:
        """Computes a noted output now, and gives its elements in the order of its memory."""
        storage, host = self._computed(use.value), np.empty(use.spec.size, use.spec.dtype)
        if host.size:
            with storage.context.lock:
                storage.context.stream.download(region_of(storage), host.view(np.uint8))
        return host

    def _computed(self, value: Value) -> Storage:
        made: dict[Value, Storage] = {}
        pending = [value]
        while value not in made:
            node = self._makers[pending[-1]]
            inputs = [use.value for use in node.inputs]
            if missing := [x for x in inputs if not x.is_constant and x not in made]:
                pending.append(missing[0])
            else:
                made[pending.pop()] = _run(node, [x.storage or made[x] for x in inputs])
        return made[value]


def _run(node: Node, inputs: list[Storage]) -> Storage:
    context, specs = inputs[0].context, tuple(use.spec for use in (*node.outputs, *node.inputs))
    with context.lock:
        out = allocate(context, node.outputs[0].value.footprint)
        program = prepare(context, node.op, specs, node.attributes)
        program.run(context, [region_of(storage) for storage in (out, *inputs)])
    return out
