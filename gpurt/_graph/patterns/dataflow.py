"""A graph, indexed for rewriting: which node makes each value, and which read it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import count
from math import inf
from typing import Any

from gpurt._core.capabilities import Capabilities
from gpurt._core.dtypes import DType, result_type
from gpurt._graph.nodes import Graph, Node, Use, Value
from gpurt._ops.copying import COPY
from gpurt._ops.plan import Op
from gpurt._ops.ramp import RAMP
from gpurt._ops.views import distinct, plain

Rule = Callable[["Dataflow", Node], object]
# Nodes run in the order of these. Each ends in infinity, so that there is always room before it.
_Place = tuple[float, ...]


class Dataflow:
    """Rules see only pure nodes: ops on tensors that are neither empty nor updated in place.

    Those may run at any time after their inputs are made. The others stay as they are.
    """

    def __init__(self, graph: Graph, caps: Capabilities) -> None:
        self.caps = caps
        self._pinned = set(graph.results)  # What must go on being made, in the same layout.
        self._others: list[tuple[_Place, Node]] = []
        self._makers: dict[Value, Node] = {}
        self._places: dict[Value, _Place] = {}
        # Readers go by the value that they make. A dict keeps their order the same in every run.
        self._readers: defaultdict[Value, dict[Value, None]] = defaultdict(dict)
        self._serial = count()
        for position, node in enumerate(graph.nodes):
            if _is_pure(node, graph.mutated):
                self._add(node, (position, inf))
            else:
                self._others.append(((position, inf), node))
                self._pinned.update(use.value for use in node.inputs)

    def nodes(self) -> list[Node]:
        pure = [(self._places[value], node) for value, node in self._makers.items()]
        return [node for _, node in sorted(pure + self._others, key=lambda pair: pair[0])]

    def sweep(self, *, backward: bool = False) -> Iterator[Node]:
        """The pure nodes in order, each as it is when its turn comes."""
        for value in sorted(self._makers, key=self._places.__getitem__, reverse=backward):
            if node := self._makers.get(value):
                yield node

    def maker(self, use: Use) -> Node | None:
        return self._makers.get(use.value)

    def readers(self, use: Use) -> list[Node] | None:
        """None if it is a result, or if a node that is not pure reads it."""
        if use.value in self._pinned:
            return None
        return [self._makers[value] for value in self._readers[use.value]]

    def only_reader(self, use: Use) -> Node | None:
        readers = self._readers[use.value]
        if len(readers) != 1 or use.value in self._pinned:
            return None
        return self._makers[next(iter(readers))]

    def followers(self, node: Node, most: int) -> Iterator[Node]:
        """Its only reader, that one's only reader, and so on."""
        for _ in range(most):
            if not (reader := self.only_reader(node.outputs[0])):
                return
            yield (node := reader)

    def emit(self, before: Node, op: Op, /, *inputs: Use, **attributes: Any) -> Use:
        spec = op.infer(*(use.spec for use in inputs), **attributes)
        out = Use(Value(spec.nbytes), spec)
        place = *self._places[before.outputs[0].value][:-1], next(self._serial), inf
        self._add(Node(op, (out,), inputs, tuple(attributes.items()), before.origin), place)
        return out

    def converted(self, before: Node, x: Use, dtype: DType) -> Use:
        if x.spec.dtype == dtype:
            return x
        once = Use(x.value, distinct(x.spec))
        y = self.emit(before, COPY, once, dtype=dtype, order=once.spec.memory_order())
        return Use(y.value, y.spec.broadcast(x.spec.shape))

    def widened(self, last: Node, x: Use) -> Use:
        """The input of a layer that ends with `last`, in a dtype that holds the result too."""
        dtype = result_type(last.op.name, x.spec.dtype, last.outputs[0].spec.dtype)
        return self.converted(last, x, dtype)

    def zeros(self, before: Node, count: int, dtype: DType) -> Use:
        return self.emit(before, RAMP, count=count, dtype=dtype, start=0, step=0, last=0)

    def update(self, node: Node, at: Node | None = None) -> None:
        """Replaces the node that makes the same value, and drops what that leaves unread.

        It runs where that one did, or else where `at` does.
        """
        read = self._remove(node.outputs[0].value)
        self._add(node, self._places[(at or node).outputs[0].value])
        self._drop_unread(read)

    def replace(self, node: Node, equal: Use) -> None:
        """Has the node's output hold `equal`: all of a new value, in any dtype and order."""
        out, maker = node.outputs[0], self._makers[equal.value]
        if plain(equal.spec) == plain(out.spec):
            self.update(maker._replace(outputs=(Use(out.value, maker.outputs[0].spec),)))
            self._drop_unread([equal.value])
        else:
            self.update(Node(COPY, (out,), (equal,), origin=node.origin))

    def _add(self, node: Node, place: _Place) -> None:
        value = node.outputs[0].value
        self._makers[value], self._places[value] = node, place
        for use in node.inputs:
            self._readers[use.value][value] = None

    def _remove(self, value: Value) -> list[Value]:
        read = [use.value for use in self._makers.pop(value).inputs]
        for source in read:
            self._readers[source].pop(value, None)
        return read

    def _drop_unread(self, pending: list[Value]) -> None:
        while pending:
            value = pending.pop()
            if value in self._makers and value not in self._pinned and not self._readers[value]:
                pending += self._remove(value)


def _is_pure(node: Node, mutated: set[Value]) -> bool:
    return isinstance(node.op, Op) and not any(
        value in mutated or spec.is_image or 0 in spec.shape
        for value, spec in (*node.outputs, *node.inputs)
    )
