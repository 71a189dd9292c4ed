"""Rewrites a graph: drops unused nodes, and merges what follows a product into it."""

from collections import Counter
from typing import Any

import numpy as np

from gpurt._core.capabilities import Capabilities
from gpurt._core.dtypes import float16
from gpurt._graph.constants import Constants
from gpurt._graph.nodes import Graph, Node, Use, Value
from gpurt._ops.copying import COPY
from gpurt._ops.elementwise import ADD, RELU, RELU6, SCALE, SCALE_SHIFT
from gpurt._ops.epilogue import Fusible
from gpurt._ops.plan import Op, Operand

_ACTIVATIONS: dict[object, str] = {RELU: "RELU", RELU6: "RELU6"}
_PRODUCT_BINDINGS = 3  # The output and two operands.
# Halves below 2^-14 have fewer digits, so a layer's largest weight must stay well above that.
_FAINTEST_LAYER = 2.0**-10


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
    constants = Constants(graph)
    nodes: dict[Any, Node] = {}  # In order. A product that can still grow is keyed by its output.

    def stable(node: Node) -> bool:
        return graph.mutated.isdisjoint(use.value for use in (*node.outputs, *node.inputs))

    for node in graph.nodes:
        replacement = [node]
        for position, use in enumerate(node.inputs):
            product = nodes.get(use.value) if node.outputs and stable(node) else None
            if product and (merged := _merge(product, node, position, caps, constants)):
                del nodes[use.value]
                replacement = merged
                break
        for new in replacement:
            grows = isinstance(new.op, Fusible) and readers[new.outputs[0].value] == 1
            grows = grows and stable(new) and "activation" not in dict(new.attributes)
            nodes[new.outputs[0].value if grows else object()] = new
    graph.nodes = list(nodes.values())


def _merge(
    product: Node, node: Node, position: int, caps: Capabilities, constants: Constants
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
        return _fold_into_weights(product, node.inputs[1], node.inputs[2], constants)
    return None


def _can_add(product: Node, addend: Use, caps: Capabilities) -> bool:
    assert isinstance(product.op, Fusible)
    out, a, b, *addends = (use.spec for use in (*product.outputs, *product.inputs))
    if addend.spec.is_image or addend.spec.dtype != out.dtype:
        return False
    operands = map(Operand, range(_PRODUCT_BINDINGS), (out, a, b))
    most = product.op.most_addends(caps, *operands, **dict(product.attributes))
    return len(addends) < min(most, caps.max_bindings - _PRODUCT_BINDINGS)


def _fold_into_weights(
    conv: Node, scale: Use, shift: Use, constants: Constants
) -> list[Node] | None:
    """(conv(x, w) + b) * scale + shift is conv(x, w * scale) + (b * scale + shift).

    The new nodes run once, at capture, if what they read is constant.
    """
    assert isinstance(conv.op, Fusible)
    (x, weight, *addends), out = conv.inputs, conv.outputs[0].spec
    if not conv.op.filter_shape or len(addends) > 1:
        return None
    per_filter = (out.shape[1], *[1] * (out.ndim - 2))
    if any(use.spec.shape != per_filter for use in (scale, shift, *addends)):
        return None
    by_filter = scale.spec.reshape(conv.op.filter_shape(weight.spec))
    assert by_filter  # One axis can always be split.
    scaled = _node(SCALE, weight, Use(scale.value, by_filter))
    if addends:
        bias = _node(SCALE_SHIFT, addends[0], scale, shift)
    else:
        bias = _node(COPY, shift, dtype=out.dtype, order=None)
    if out.dtype == float16 and not _halves_hold(scaled, bias, constants):
        return None
    return [scaled, bias, conv._replace(inputs=(x, *scaled.outputs, *bias.outputs))]


def _halves_hold(weight: Node, bias: Node, constants: Constants) -> bool:
    """Whether both are known to lie within the range of float16."""
    if not (constants.note(weight) and constants.note(bias)):
        return False
    largest_weight, largest_bias = (
        # The bits of magnitudes are in their order, and NumPy compares those much faster.
        (constants.read(node.outputs[0]).view(np.uint16) & 0x7FFF).max(initial=0).view(float16)
        for node in (weight, bias)
    )
    return bool(_FAINTEST_LAYER <= largest_weight < np.inf and largest_bias < np.inf)


def _node(op: Op, *inputs: Use, **attributes: Any) -> Node:
    spec = op.infer(*(use.spec for use in inputs), **attributes)
    return Node(op, (Use(Value(spec.nbytes), spec),), inputs, tuple(attributes.items()))
