"""Gathers elementwise nodes that feed each other into chains, each of which is one dispatch."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gpurt._core.capabilities import Capabilities
from gpurt._core.spec import Spec
from gpurt._graph.nodes import Node, Use, Value, derived_constants
from gpurt._ops.chain import CHAIN, fits
from gpurt._ops.copying import COPY
from gpurt._ops.elementwise import Elementwise
from gpurt._ops.formula import Call, Formula, Load, Term, number, word_count
from gpurt._ops.mapping import lined_up_specs
from gpurt._ops.transposing import as_matrices
from gpurt._ops.views import plain, seen_through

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

    def sole_source(self, readers: Mapping[Value, int]) -> Value | None:
        """The one tensor that it loads, if nothing else reads that."""
        reads = self.tensors.items()
        whole = [use.value for use, count in reads if count == readers[use.value]]
        return whole[0] if len(reads) == len(whole) == 1 else None

    def formula(self) -> Formula:
        places = {use: at for at, use in enumerate(self.tensors)}
        terms: list[Term] = [Load(use.spec.dtype) for use in places]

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
    made, out = node.outputs[0].spec, chain.output.spec
    if out.is_image:
        return _if_safe(node, *chain.nodes) if made == out else None
    if made.dtype != read.spec.dtype or _costs_more(node, read.spec, out):
        return None
    node = _broadcast(node)
    if moved := _viewed(node, partial(seen_through, made, read.spec)):
        return _if_safe(moved, *chain.nodes)
    if not read.spec.fills(made.nbytes):
        return None
    # The chain has joined axes that the node needs apart, so it takes on the node's shape.
    rest = [_viewed(later, partial(seen_through, read.spec, made)) for later in chain.nodes]
    return _if_safe(node, *filter(None, rest)) if all(rest) else None


def _costs_more(node: Node, read: Spec, out: Spec) -> bool:
    """Whether `node` would compute more elements than before, or turn one gather into several."""
    is_gathered = abs(lined_up_specs(out, [read])[1].strides[-1]) > 1
    tensors = {use for use in node.inputs if use.number is None}
    repeats = node.op is not COPY and read.size > node.outputs[0].spec.size
    return repeats or (is_gathered and len(tensors) > 1)


def _if_safe(*nodes: Node) -> Chain | None:
    """An invocation may load what it then overwrites, but not what another does."""
    out = nodes[-1].outputs[0]
    reads = (use for use in nodes[0].inputs if use.value is out.value)
    return Chain(nodes) if all(use == out for use in reads) else None


def _broadcast(node: Node) -> Node:
    """With all its views in its output's shape."""
    out = node.outputs[0].spec
    shaped = None if out.is_image else _viewed(node, lambda spec: plain(spec.broadcast(out.shape)))
    return shaped or node


def _viewed(node: Node, view: Callable[[Spec], Spec | None]) -> Node | None:
    """With `view` of each of its specs, if there is one for all."""
    uses = [Use(x, seen) for x, spec in (*node.outputs, *node.inputs) if (seen := view(spec))]
    if len(uses) <= len(node.inputs):
        return None
    return node._replace(outputs=(uses[0],), inputs=tuple(uses[1:]))
