"""Rewrites a graph: drops unused nodes, and merges what follows a product into it."""

from collections import Counter
from typing import Any

from gpurt._core.capabilities import Capabilities
from gpurt._graph.folding import Folds
from gpurt._graph.nodes import Graph, Node, Use
from gpurt._ops.elementwise import ADD, RELU, RELU6, SCALE_SHIFT
from gpurt._ops.epilogue import Fusible
from gpurt._ops.plan import Operand

_ACTIVATIONS: dict[object, str] = {RELU: "RELU", RELU6: "RELU6"}
_PRODUCT_BINDINGS = 3  # The output and two operands.


def drop_unused(graph: Graph) -> None:
    outside = {value for value in graph.mutated if value.storage is not None}
    needed = {*graph.results, *graph.arguments, *outside}
    kept = []
    for node in reversed(graph.nodes):
        if any(output.value in needed for output in node.outputs):
            needed.update(use.value for use in (*node.inputs, *node.outputs))
            kept.append(node)
    graph.nodes = kept[::-1]


def fused(graph: Graph, caps: Capabilities, folds: Folds) -> list[Node]:
    """A fused product runs where its last part ran, since only then are its addends all there."""
    readers = Counter(use.value for node in graph.nodes for use in node.inputs)
    readers.update(graph.results)
    nodes: dict[Any, Node] = {}  # In order. A product that can still grow is keyed by its output.

    def stable(node: Node) -> bool:
        return graph.mutated.isdisjoint(use.value for use in (*node.outputs, *node.inputs))

    for node in graph.nodes:
        replacement = [node]
        for position, use in enumerate(node.inputs):
            product = nodes.get(use.value)
            if not (product and node.outputs and stable(node)):
                continue
            if merged := _merge(product, node, position, caps, folds):
                del nodes[use.value]
                replacement = merged
                break
        for new in replacement:
            grows = isinstance(new.op, Fusible) and readers[new.outputs[0].value] == 1
            grows = grows and stable(new) and "activation" not in dict(new.attributes)
            nodes[new.outputs[0].value if grows else object()] = new
    return list(nodes.values())


def _merge(
    product: Node, node: Node, position: int, caps: Capabilities, folds: Folds
) -> list[Node] | None:
    """Nodes that do the work of both, ending with the new product."""
    made, read, out = product.outputs[0], node.inputs[position], node.outputs[0]
    if out.spec != read.spec:
        return None
    product = product._replace(outputs=(Use(out.value, made.spec),))
    # An activation treats all elements alike, so it may see them in another shape or order.
    if (activation := _ACTIVATIONS.get(node.op)) and read.spec.fills(made.spec.nbytes):
        return [product._replace(attributes=(*product.attributes, ("activation", activation)))]
    if read.spec != made.spec:
        return None
    if node.op is ADD and _can_add(product, addend := node.inputs[1 - position], caps):
        return [product._replace(inputs=(*product.inputs, addend))]
    if node.op is SCALE_SHIFT and position == 0:
        return folds.fold(product, node.inputs[1], node.inputs[2])
    return None


def _can_add(product: Node, addend: Use, caps: Capabilities) -> bool:
    assert isinstance(product.op, Fusible)
    out, a, b, *addends = (use.spec for use in (*product.outputs, *product.inputs))
    if addend.spec.is_image or addend.spec.dtype != out.dtype:
        return False
    operands = map(Operand, range(_PRODUCT_BINDINGS), (out, a, b))
    most = product.op.most_addends(caps, *operands, **dict(product.attributes))
    return len(addends) < min(most, caps.max_bindings - _PRODUCT_BINDINGS)
