"""What a graph's structure tells of its values' ranges, for running it in half precision."""

from collections import defaultdict
from collections.abc import Mapping
from math import nan, prod

from gpurt._onnx.definition import Host
from gpurt._onnx.graph import Graph, Node, Value
from gpurt._onnx.precision import (
    ARITHMETIC,
    FOLLOWERS,
    MOVES,
    NORMS,
    PRODUCTS,
    RESHAPES,
    peak_of,
    subjects,
)
from gpurt._onnx.weights import Weight, loaded

_BOUNDED = {"Cos", "Erf", "Sigmoid", "Sin", "Softmax", "Tanh", *NORMS}
_DOT_PRODUCTS = {"Einsum", "Gemm", "MatMul"}
_MEANS = {"AveragePool", "GlobalAveragePool", "ReduceMean"}
_KEEPING_STEEP = {"ReduceSum", *ARITHMETIC, *MOVES, *PRODUCTS, *_MEANS}
_RESCALING = {"Div", "Mul", "Sigmoid", "Softmax", "Softplus"}  # May overflow, or underflow.
_EXPONENTS = {"Cast": 1, "Reciprocal": -1, "Sqrt": 0.5}
_LARGEST_READ = 1024  # Elements. Larger tables are narrowed as they are uploaded.


class Ranges:
    def __init__(self, graph: Graph, weights: Mapping[Value, Weight]) -> None:
        self.wide: set[Value] = set()  # To be stored or computed in float32, whatever they meet.
        self.tame: set[Value] = set()  # If these are float32, they may be narrowed all the same.
        # Quotients of a value by its own root mean square, each to that value. However they are
        # computed, they may be stored as it is, as a normalization's result would be.
        self.normalized: dict[Value, Value] = {}
        self._weights = weights
        self._constant: set[Value | None] = {None, *weights}
        self._originals: dict[Value | None, Value | None] = {}
        nodes = [*graph.all_nodes()]
        for node in nodes:
            if not node.operator.random and self._constant.issuperset(node.reads):
                self._constant.update(node.outputs)
            if node.operator.name in RESHAPES and node.inputs:
                self._originals[node.outputs[0]] = self._original(node.inputs[0])
        self._follow_squares(nodes)
        self._follow_demands(nodes, graph)
        self._follow_bounds(nodes)
        self._follow_norms(nodes)

    def _follow_squares(self, nodes: list[Node]) -> None:
        """Squares and exponentials are too steep for a product, until something normalizes them.

        Dot products are as large as squares where a vector's norm is taken too, and are plain sums
        where one side is a mask or a count.
        """
        large = {self._original(node.inputs[0]) for node in nodes if self._squares(node)}
        steep: set[Value] = set()
        for node in nodes:
            name, data, outputs = node.operator.name, self._data(node), _outputs(node)
            is_large = name in _DOT_PRODUCTS and any(
                x in large or self._is_count(x) for x in self._operands(node)[:2]
            )
            if is_large or (name in PRODUCTS and not steep.isdisjoint(data)):
                self.wide.update(outputs)
            if name == "Exp" or (self._squares(node) and name != "ReduceL2"):
                self.wide.update(outputs)
                steep.update(outputs)
            normalizes = name == "Div" and node.inputs[-1] in data
            if name in _KEEPING_STEEP and data and steep.issuperset(data) and not normalizes:
                steep.update(outputs)

    def _follow_demands(self, nodes: list[Node], graph: Graph) -> None:
        """What is read in float32, as by a sum or a logarithm, must not leave its range before."""
        readers: defaultdict[Value | None, set[str]] = defaultdict(set)
        for node in nodes:
            for at in subjects(node):
                readers[node.inputs[at]].add(node.operator.name)
        demanded: set[Value | None] = {*graph.outputs}
        for node in reversed(nodes):
            name, outputs = node.operator.name, _outputs(node)
            is_demanded = not demanded.isdisjoint(outputs)
            if is_demanded and name in _RESCALING:
                self.wide.update(outputs)
            if name in FOLLOWERS:
                # A table is worth its memory, and a residual stream would lead to every layer.
                passes = name != "Gather" and (name in MOVES or len(self._data(node)) <= 1)
                is_sum = name in _MEANS and readers[node.inputs[0]] <= _MEANS
                demands = (is_demanded and passes) or is_sum
            else:
                demands = name not in PRODUCTS
            if demands or not self.wide.isdisjoint(outputs):
                demanded.update(node.inputs[at] for at in subjects(node))
        self.wide.update(value for value in self._weights if value in demanded)

    def _follow_bounds(self, nodes: list[Node]) -> None:
        """A sine, a small table's row, or what a product narrows anyway need widen nothing."""
        for value in self._weights:
            table = self._small(value)
            if table is not None and table.ndim > 1 and peak_of(table).fits():
                self.tame.add(value)
        for node in nodes:
            if node.operator.name in PRODUCTS and self.wide.isdisjoint(node.outputs):
                self.tame.update(x for x in node.inputs[:2] if x and x not in self._constant)
        for node in nodes:
            name, inputs = node.operator.name, [node.inputs[at] for at in subjects(node)]
            wild = [value for value in inputs if value not in self.tame]
            is_moved = name in MOVES and inputs and not wild
            is_scaled = name == "Mul" and len(wild) == 1 and 0.1 < self._number(wild[0]) < 10
            if name in _BOUNDED or is_moved or is_scaled:
                self.tame.update(filter(None, node.outputs[:1]))

    def _follow_norms(self, nodes: list[Node]) -> None:
        squares: dict[Value, object] = {}  # To what was squared.
        spreads: dict[Value, tuple[object, float]] = {}  # Powers of their means, and the exponent.
        differences: dict[Value | None, object] = {}  # Exporters may subtract the mean twice.
        for node in nodes:
            name, data = node.operator.name, self._data(node)
            if not data or not node.outputs or not (out := node.outputs[0]):
                continue
            sources = [differences.get(x, x) for x in map(self._original, data)]
            if name == "Sub":
                differences[out] = node.inputs
            elif len(data) == 1 and data[0] in spreads:
                squared, exponent = spreads[data[0]]
                spreads[out] = squared, exponent * self._exponent(node)
            elif name == "ReduceMean" and data[0] in squares and node.attributes.get("keepdims", 1):
                spreads[out] = squares[data[0]], 1
            elif self._exponent(node) == 2 or (name == "Mul" and self._squares(node)):
                squares[out] = sources[0]
            elif name in ("Div", "Mul") and len(data) == 2 and out not in self.wide:
                for at, exponent in [(0, 0.5)] if name == "Div" else [(0, -0.5), (1, -0.5)]:
                    if spreads.get(data[1 - at]) == (sources[at], exponent):
                        self.normalized[out] = data[at]

    def _exponent(self, node: Node) -> float:
        """The power of its data that it gives, but for an epsilon. NaN if it does anything else."""
        first, last = (self._number(node.inputs[at]) for at in (0, -1))
        match node.operator.name:
            case "Add" if first > 0 or last > 0:
                return 1
            case "Div" if first == 1:
                return -1
            case "Pow":
                return last
            case name:
                return _EXPONENTS.get(name, nan)

    def _squares(self, node: Node) -> bool:
        name, operands = node.operator.name, self._operands(node)
        if name == "Pow":  # A negative power is how some write a reciprocal root.
            return self._number(node.inputs[-1]) > 1
        if name == "Mul" or name in _DOT_PRODUCTS:
            return len(operands) > 1 and operands[0] is operands[1]
        return name in ("ReduceL2", "ReduceSumSquare")

    def _is_count(self, value: Value | None) -> bool:
        if value is None or value.dtype is None or value in self._constant:
            return False
        return value.dtype.kind != "f"

    def _small(self, value: Value | None) -> Host | None:
        weight = self._weights.get(value) if value else None
        if weight is None or prod(weight.shape) > _LARGEST_READ or weight.dtype.kind not in "fiu":
            return None
        return loaded(weight)

    def _number(self, value: Value | None) -> float:
        """NaN, unless it is one known number."""
        host = self._small(self._original(value))
        return nan if host is None or host.size != 1 else float(host.item())

    def _original(self, value: Value | None) -> Value | None:
        return self._originals.get(value, value)

    def _operands(self, node: Node) -> list[Value | None]:
        return [*map(self._original, node.inputs)]

    def _data(self, node: Node) -> list[Value]:
        inputs = (node.inputs[at] for at in subjects(node))
        return [value for value in inputs if value and value not in self._constant]


def _outputs(node: Node) -> list[Value]:
    return [*filter(None, node.outputs)]
