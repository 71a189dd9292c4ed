"""Rewrites a graph: drops unused nodes, and merges what follows a product into it."""

from collections import Counter
from typing import Any

from gpurt._core.capabilities import Capabilities
from gpurt._graph.nodes import Graph, Node, Use, Value
from gpurt._ops.convolution import CONV2D
from gpurt._ops.copying import COPY
from gpurt._ops.elementwise import ADD, RELU, SCALE, SCALE_SHIFT
from gpurt._ops.epilogue import MOST_ADDENDS
from gpurt._ops.matmul import MATMUL
from gpurt._ops.plan import Op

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


def fuse(graph: Graph, caps: Capabilities) -> None:
    """A fused product runs where its last part ran, since only then are its addends all there."""
    readers = Counter(use.value for node in graph.nodes for use in node.inputs)
    readers.update(graph.results)
    most_inputs = 2 + min(MOST_ADDENDS, caps.max_bindings - _PRODUCT_BINDINGS)
    nodes: dict[Any, Node] = {}  # In order. A product that can still grow is keyed by its output.

    def stable(node: Node) -> bool:
        return graph.mutated.isdisjoint(use.value for use in (*node.outputs, *node.inputs))

    for node in graph.nodes:
        replacement = [node]
        for position, use in enumerate(node.inputs):
            product = nodes.get(use)
            if product and node.outputs and node.outputs[0].spec == use.spec and stable(node):
                merged = _merge(product, node, position)
                if merged and len(merged[-1].inputs) <= most_inputs:
                    del nodes[use]
                    replacement = merged
                    break
        for new in replacement:
            grows = new.op in (CONV2D, MATMUL) and readers[new.outputs[0].value] == 1
            grows = grows and stable(new) and "activation" not in dict(new.attributes)
            nodes[new.outputs[0] if grows else object()] = new
    graph.nodes = list(nodes.values())


def _merge(product: Node, node: Node, position: int) -> list[Node] | None:
    """Nodes that do the work of both, ending with the new product."""
    product = product._replace(outputs=node.outputs)
    if node.op is RELU:
        return [product._replace(attributes=(*product.attributes, ("activation", "RELU")))]
    if node.op is ADD:
        return [product._replace(inputs=(*product.inputs, node.inputs[1 - position]))]
    if node.op is SCALE_SHIFT and position == 0 and product.op is CONV2D:
        return _fold_into_weights(product, *node.inputs[1:])
    return None


def _fold_into_weights(conv: Node, scale: Use, shift: Use) -> list[Node] | None:
    """(conv(x, w) + b) * scale + shift is conv(x, w * scale) + (b * scale + shift).

    The new nodes run once, at capture, if what they read is constant.
    """
    x, weight, *addends = conv.inputs
    per_filter = (weight.spec.shape[0], 1, 1)
    if len(addends) > 1 or any(use.spec.shape != per_filter for use in (scale, shift, *addends)):
        return None
    by_filter = scale.spec._replace(shape=(*per_filter, 1), strides=(*scale.spec.strides, 0))
    scaled = _node(SCALE, weight, Use(scale.value, by_filter))
    if addends:
        bias = _node(SCALE_SHIFT, addends[0], scale, shift)
    else:
        bias = _node(COPY, shift, dtype=x.spec.dtype, order=None)
    return [scaled, bias, conv._replace(inputs=(x, *scaled.outputs, *bias.outputs))]


def _node(op: Op, *inputs: Use, **attributes: Any) -> Node:
    spec = op.infer(*(use.spec for use in inputs), **attributes)
    return Node(op, (Use(Value(spec.nbytes), spec),), inputs, tuple(attributes.items()))
