"""Rewrites a graph: drops unused nodes, and merges those that can share a dispatch."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import dropwhile
from typing import Any

from gpurt._compiler.backend import has_compiler
from gpurt._core.capabilities import Capabilities
from gpurt._core.spec import Spec
from gpurt._graph.chains import Chain, find_chains
from gpurt._graph.folding import Folds
from gpurt._graph.nodes import Graph, Node, Use, Value
from gpurt._ops.elementwise import ADD, MULTIPLY, SCALE_SHIFT
from gpurt._ops.epilogue import Fusible
from gpurt._ops.formula import SHIPPED_ACTIVATIONS, Formula, Number, as_activation
from gpurt._ops.plan import Operand
from gpurt._ops.views import distinct, plain, seen_through
from gpurt._runtime.warning import warn

_PRODUCT_BINDINGS = 3  # The output and two operands.
# An activation's numbers are built into its product's kernel, and a new kernel is slow to compile.
# So a number that keeps changing, such as a temperature, soon stays out. The bits are the same.
_MOST_ALIKE = 16
_activations: defaultdict[Formula, set[str]] = defaultdict(set)  # By formula, less its numbers.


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
    nodes = _with_addends(graph, caps, folds)
    readers = _readers(nodes, graph)
    products = {n.outputs[0].value: at for at, n in enumerate(nodes) if isinstance(n.op, Fusible)}
    kept = dict(enumerate(nodes))
    for chain, positions in find_chains(nodes, readers, graph.mutated, caps):
        source = chain.sole_source(readers)
        if source in products and (product := _activated(nodes[products[source]], chain, graph)):
            kept[products[source]] = product
        elif len(positions) > 1 and _can_write_kernels():
            kept[positions.pop()] = chain.as_node()
        else:
            continue
        for position in positions:
            del kept[position]
    return list(kept.values())


@cache
def _can_write_kernels() -> bool:
    """Chains and most epilogues are compiled for their formula, so no wheel carries them."""
    if not (found := has_compiler()):
        warn(
            "gpurt found no working shader compiler, so it leaves elementwise ops unfused, which "
            "is slower. Run `gpurt setup` to install one.",
            RuntimeWarning,
        )
    return found


def _readers(nodes: Sequence[Node], graph: Graph) -> Counter[Value]:
    return Counter([*(use.value for node in nodes for use in node.inputs), *graph.results])


def _with_addends(graph: Graph, caps: Capabilities, folds: Folds) -> list[Node]:
    """A fused product runs where its last part ran, since only then are its addends all there."""
    readers = _readers(graph.nodes, graph)
    nodes: dict[Any, Node] = {}  # In order. A product that can still grow is keyed by its output.

    def stable(node: Node) -> bool:
        return graph.mutated.isdisjoint(use.value for use in (*node.outputs, *node.inputs))

    for node in graph.nodes:
        replacement = [_noting_constant_b(node, folds)]
        for position, use in enumerate(node.inputs):
            product = nodes.get(use.value)
            if not (product and node.op in (ADD, MULTIPLY, SCALE_SHIFT) and stable(node)):
                continue
            if merged := _merge(product, node, position, caps, folds):
                del nodes[use.value]
                replacement = merged
                break
        for new in replacement:
            grows = isinstance(new.op, Fusible) and readers[new.outputs[0].value] == 1
            nodes[new.outputs[0].value if grows and stable(new) else object()] = new
    return list(nodes.values())


def _noting_constant_b(node: Node, folds: Folds) -> Node:
    """Tells a product that packing its weights is free, since that will run only once."""
    if isinstance(node.op, Fusible) and folds.are_constant([node.inputs[1]]):
        return node._replace(attributes=(*node.attributes, ("constant_b", True)))
    return node


def _merge(
    product: Node, node: Node, position: int, caps: Capabilities, folds: Folds
) -> list[Node] | None:
    """Nodes that do the work of both, ending with the new product."""
    made, read, out = product.outputs[0].spec, node.inputs[position].spec, node.outputs[0]
    if not _keeps_places(made, read, out.spec):
        return None
    product = product._replace(outputs=(Use(out.value, made),))
    if node.op is SCALE_SHIFT:
        fits = position == 0 and read == made
        return folds.fold_norm(product, *node.inputs[1:]) if fits else None
    other = _lined_up_with(made, out.spec, node.inputs[1 - position])
    if other and node.op is MULTIPLY:
        return folds.fold_factor(product, other)
    if other and _can_add(product, other, caps):
        return [product._replace(inputs=(*product.inputs, other))]
    return None


def _lined_up_with(made: Spec, out: Spec, use: Use) -> Use | None:
    """A tensor that broadcasts to `out`, as the least one that broadcasts alike to `made`."""
    if use.spec.is_image or out.is_image:
        return None if use.spec.is_image else use
    if not (spec := seen_through(out, made, use.spec.broadcast(out.shape))):
        return None
    axes = dropwhile(lambda axis: not spec.strides[axis], range(spec.ndim))
    return Use(use.value, distinct(spec).permute(list(axes)))


def _activated(product: Node, chain: Chain, graph: Graph) -> Node | None:
    """An activation treats all elements alike, so it may see them in another shape or order."""
    made, (read,), out = product.outputs[0].spec, chain.tensors, chain.output
    if graph.mutated & {read.value, out.value} or not _keeps_places(made, read.spec, out.spec):
        return None
    if not (activation := _activation(chain.formula())):
        return None
    attributes = *product.attributes, ("activation", activation)
    return product._replace(outputs=(Use(out.value, made),), attributes=attributes)


def _activation(formula: Formula) -> str | None:
    if not (label := as_activation(formula)):
        return None
    if label not in SHIPPED_ACTIVATIONS and not _can_write_kernels():
        return None
    alike = _activations[tuple(term for term in formula if not isinstance(term, Number))]
    if len(alike) < _MOST_ALIKE:
        alike.add(label)
    return label if label in alike else None


def _keeps_places(made: Spec, read: Spec, out: Spec) -> bool:
    """Whether each element that is `made` is `read` once, for the same place of `out`."""
    if made.is_image or out.is_image:
        return made == read == out
    is_whole = made.dtype == out.dtype and out.size > 0 and out.fills(made.nbytes)
    return is_whole and plain(read.broadcast(out.shape)) == plain(out)


def _can_add(product: Node, addend: Use, caps: Capabilities) -> bool:
    assert isinstance(product.op, Fusible)
    out, a, b, *addends = (use.spec for use in (*product.outputs, *product.inputs))
    if addend.spec.dtype != out.dtype:
        return False
    operands = map(Operand, range(_PRODUCT_BINDINGS), (out, a, b))
    most = product.op.most_addends(caps, *operands, **dict(product.attributes))
    return len(addends) < min(most, caps.max_bindings - _PRODUCT_BINDINGS)
