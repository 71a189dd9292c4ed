"""Gathers elementwise nodes that feed each other into chains, each of which is one dispatch."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpurt._core.capabilities import Capabilities
from gpurt._core.spec import Spec
from gpurt._graph.nodes import Node, Use, Value, derived_constants
from gpurt._ops.chain import CHAIN, fits
from gpurt._ops.copying import COPY
from gpurt._ops.elementwise import Elementwise
from gpurt._ops.formula import Call, Formula, Load, Term, number, word_count
from gpurt._ops.mapping import line_up
from gpurt._ops.transposing import as_matrices
from gpurt._ops.views import seen_through

_LONGEST = 32  # Ops. By then memory is a small part of the cost, and compiling a large one.


class Chain(NamedTuple):
    """The views of all its nodes have one shape, unless they are images."""

    nodes: tuple[Node, ...]  # In order. Only the last one's output is stored.

    @property
    def output(self) -> Use:
        return self.nodes[-1].outputs[0]

    @property
    def tensors(self) -> Counter[Use]:
        """What it loads, and how many times its nodes read each."""
        inside = {node.outputs[0].value for node in self.nodes[:-1]}
        reads = (use for node in self.nodes for use in node.inputs)
        return Counter(use for use in reads if use.value not in inside and use.number is None)

    def formula(self) -> Formula:
        terms: list[Term] = [Load(use.spec.dtype) for use in self.tensors]
        places = {use: at for at, use in enumerate(self.tensors)}

        def added(term: Term) -> int:
            terms.append(term)
            return len(terms) - 1

        for op, (out,), inputs, attributes, _ in self.nodes:
            operands = tuple(
                places[use] if use.number is None else added(number(use.number)) for use in inputs
            )
            if isinstance(op, Elementwise):
                macro, dtype = op.function.resolved(*(use.spec for use in inputs))
                parameters = tuple(added(number(np.float32(value))) for _, value in attributes)
                operands = operands[::-1] if op.function.swaps else operands
                call = Call(out.spec.dtype, macro, dtype, operands, parameters)
            else:
                call = Call(out.spec.dtype, None, inputs[0].spec.dtype, operands)
            places[out] = added(call)
        return tuple(terms)

    def as_node(self) -> Node:
        origins = dict.fromkeys(node.origin for node in self.nodes if node.origin)
        attributes = (("formula", self.formula()),)
        origin = " + ".join(origins) or None
        return Node(CHAIN, (self.output,), tuple(self.tensors), attributes, origin)

    def fits(self, caps: Capabilities) -> bool:
        words = sum(len(node.attributes) for node in self.nodes if node.op is not COPY)
        reads = (use for node in self.nodes for use in node.inputs)
        words += sum(word_count(use.spec.dtype) for use in reads if use.number is not None)
        return fits(caps, self.output.spec, [use.spec for use in self.tensors], words)


def find_chains(
    nodes: Sequence[Node], readers: Mapping[Value, int], mutated: set[Value], caps: Capabilities
) -> Iterator[tuple[Chain, list[int]]]:
    """Each chain, perhaps of one node, and the positions of its nodes. It runs at the last."""
    constant = derived_constants(nodes, mutated)
    # A fill costs a chain nothing, but other constants are better computed once.
    links = {
        at: node
        for at, node in enumerate(nodes)
        if _is_link(node) and (node.outputs[0].value not in constant or _is_fill(node))
    }
    makers = {node.outputs[0].value: at for at, node in links.items()}
    deadlines = _deadlines(nodes, mutated)
    for end in sorted(links, reverse=True):
        if end not in links:
            continue
        chain, positions, before = Chain((_broadcast(nodes[end]),)), [end], end
        # Going back in order, a value comes up once all the readers that can join have joined.
        while len(positions) < _LONGEST:
            tensors = chain.tensors
            found = {makers.get(use.value, end): use for use in tensors if use.value not in mutated}
            if (before := max((at for at in found if at < before), default=-1)) < 0:
                break
            read = found[before]
            if tensors[read] < readers[read.value] or deadlines[before] < end:
                continue
            if (longer := _extended(chain, nodes[before], read)) and longer.fits(caps):
                chain = longer
                positions.insert(0, before)
                del links[before]
        yield chain, positions


def _is_link(node: Node) -> bool:
    if not (isinstance(node.op, Elementwise) or node.op is COPY):
        return False
    out, *inputs = (use.spec for use in (*node.outputs, *node.inputs))
    if out.is_image:
        return out.size > 0 and all(x.dtype.kind == "f" for x in (out, *inputs))
    return out.size > 0 and not (node.op is COPY and as_matrices(out, inputs[0]))


def _is_fill(node: Node) -> bool:
    return node.op is COPY and node.inputs[0].number is not None


def _deadlines(nodes: Sequence[Node], mutated: set[Value]) -> list[int]:
    """For each node, the position of the first after it that overwrites one of its inputs."""
    next_write: dict[Value, int] = {}
    deadlines = []
    for at in reversed(range(len(nodes))):
        writes = (next_write[use.value] for use in nodes[at].inputs if use.value in next_write)
        deadlines.append(min(writes, default=len(nodes)))
        next_write |= {use.value: at for use in nodes[at].outputs if use.value in mutated}
    return deadlines[::-1]


def _extended(chain: Chain, node: Node, read: Use) -> Chain | None:
    """With `node` in front, which makes the value that the chain loads as `read`."""
    made = node.outputs[0].spec
    if made.dtype != read.spec.dtype:
        return None
    if made.is_image:
        return _if_safe(node, *chain.nodes) if made.shape == chain.output.spec.shape else None
    if node.op is not COPY and _costs_more(node, read.spec, chain.output.spec):
        return None
    node = _broadcast(node)
    if moved := _reviewed([node], made, read.spec):
        return _if_safe(*moved, *chain.nodes)
    # Where the chain has joined axes that the node needs apart, it takes on the node's shape.
    if read.spec.fills(made.nbytes) and (moved := _reviewed(chain.nodes, read.spec, made)):
        return _if_safe(node, *moved)
    return None


def _costs_more(node: Node, read: Spec, out: Spec) -> bool:
    """Whether `node` would be computed many times over, or make several loads of a gathered one."""
    is_gathered = abs(line_up(out, [read])[1].strides[-1]) > 1
    tensors = {use for use in node.inputs if use.number is None}
    return read.repeats_elements or (is_gathered and len(tensors) > 1)


def _if_safe(*nodes: Node) -> Chain | None:
    """An invocation may load what it then overwrites, but not what another does."""
    out = nodes[-1].outputs[0]
    reads = (use for use in nodes[0].inputs if use.value is out.value)
    return Chain(nodes) if all(use == out for use in reads) else None


def _broadcast(node: Node) -> Node:
    """With all its views in its output's shape, and written so that equal ones compare equal."""
    out = node.outputs[0].spec
    if out.is_image:
        return node

    def plain(use: Use) -> Use:
        spec = use.spec.broadcast(out.shape)
        strides = tuple(s if n > 1 else 0 for n, s in zip(out.shape, spec.strides, strict=True))
        return Use(use.value, spec._replace(strides=strides))

    return node._replace(outputs=(plain(node.outputs[0]),), inputs=tuple(map(plain, node.inputs)))


def _reviewed(nodes: Sequence[Node], whole: Spec, view: Spec) -> list[Node] | None:
    """Nodes of the shape of `whole`, computing only its `view`, if strides can express that."""
    moved = []
    for node in nodes:
        uses = []
        for use in (*node.outputs, *node.inputs):
            if not (spec := seen_through(whole, view, use.spec)):
                return None
            uses.append(Use(use.value, spec))
        moved.append(node._replace(outputs=(uses[0],), inputs=tuple(uses[1:])))
    return moved
