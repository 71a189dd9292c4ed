"""Finds weights that multiply one input, so that they are stored side by side.

`compile` makes one product of those, and needs no second copy of weights that are neighbours.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import prod

from gpurt._graph.patterns.siblings import COLUMN_ALIGNMENT
from gpurt._onnx.constants import LARGEST_ON_HOST
from gpurt._onnx.graph import Graph, Value
from gpurt._onnx.weights import Weight, size_of


def sibling_weights(
    graph: Graph, weights: Mapping[Value, Weight], most_bytes: int
) -> Iterator[tuple[list[Value], int]]:
    """Each family in the order of its products, and the axis of their output columns."""
    families: defaultdict[tuple[object, int, object], list[Value]] = defaultdict(list)
    transposed: dict[Value | None, Value | None] = {}
    taken: set[Value] = set()
    for node in graph.all_nodes():
        name = node.operator.name
        if name == "Transpose" and tuple(node.attributes.get("perm") or (1, 0)) == (1, 0):
            transposed[node.outputs[0]] = node.inputs[0]
        if name not in ("Gemm", "MatMul"):
            continue
        x, right = node.inputs[:2]
        value = transposed.get(right, right)
        if value is None or value in taken or (weight := weights.get(value)) is None:
            continue
        axis = int(bool(node.attributes.get("trans_b")) == (right in transposed))
        shape, dtype = weight.shape, weight.dtype
        is_large = len(shape) == 2 and dtype.kind == "f" and prod(shape) > LARGEST_ON_HOST
        if is_large and shape[axis] % COLUMN_ALIGNMENT == 0:
            families[x, axis, (shape[1 - axis], dtype)].append(value)
            taken.add(value)
    for (_, axis, _), family in families.items():
        nbytes = sum(size_of(weights[x]) for x in family)
        if len(family) > 1 and nbytes <= most_bytes:
            yield family, axis
