"""Puts nodes after those that they read. Exporters should, but graph editors often do not."""

from collections.abc import Container, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from onnx import NodeProto

from gpurt._core.errors import ModelError

_MOST_NAMED = 8


def name_of(node: NodeProto) -> str:
    """Nodes need no name, but then an output's tells them apart."""
    return str(node.name or next(filter(None, node.output), node.op_type))


def in_order(nodes: Sequence[NodeProto], inputs: Container[str]) -> Sequence[NodeProto]:
    makers: dict[str, int] = {}
    for at, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in makers or name in inputs:
                first = f"nodes {name_of(nodes[makers[name]])!r}" if name in makers else "an input"
                raise ModelError(
                    f"The value {name!r} is made twice, by {first} and {name_of(node)!r}. Give "
                    "each output a name of its own."
                )
            makers[name] = at
    needs = {at: {makers[x] for x in reads(node) if x in makers} for at, node in enumerate(nodes)}
    if all(maker < at for at, earlier in needs.items() for maker in earlier):
        return nodes  # The exporter's order keeps fewer values alive than a sorted one does.
    try:
        return [nodes[at] for at in TopologicalSorter(needs).static_order()]
    except CycleError as error:
        names = [repr(name_of(nodes[at])) for at in error.args[1]]
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED - 1 : -1] = ["..."]
        raise ModelError(
            f"The graph has a cycle, through the nodes {' -> '.join(names)}. An ONNX graph must be "
            "acyclic; repeat work with Loop or Scan."
        ) from None


def reads(node: NodeProto) -> Iterator[str]:
    """Its inputs, and what its bodies take from around them."""
    yield from filter(None, node.input)
    for body in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {x.name for x in body.input} | {x.name for x in body.initializer}
        own.update(name for inner in body.node for name in inner.output)
        read = [name for inner in body.node for name in reads(inner)]
        yield from (name for name in (*read, *(x.name for x in body.output)) if name not in own)
