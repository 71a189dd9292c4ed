"""Looks into an ONNX graph, and cuts out the part that computes some of its values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper

from gpurt._onnx.ordering import in_order, reads
from gpurt._workflows.array_files import Value


def required_inputs(graph: GraphProto) -> list[ValueInfoProto]:
    """Those that no initializer gives a default."""
    weights = {each.name for each in graph.initializer}
    weights |= {each.values.name for each in graph.sparse_initializer}
    return [each for each in graph.input if each.name not in weights]


def nested(node: NodeProto) -> Iterator[NodeProto]:
    """A node, and those of its branches and bodies at any depth."""
    yield node
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from nested(inner)


def ancestors(graph: GraphProto, names: Iterable[str], known: Iterable[str]) -> list[NodeProto]:
    """The nodes that compute `names` from `known`, in order."""
    given = set(known)
    needed, kept = set(names) - given, []
    for node in reversed(in_order(graph.node, ())):
        if not needed.isdisjoint(node.output):
            needed.update(name for name in reads(node) if name not in given)
            kept.append(node)
    return kept[::-1]


def excerpt(
    model: ModelProto, names: Sequence[str], values: Mapping[str, Value]
) -> tuple[ModelProto, dict[str, Value]]:
    """A model whose outputs are `names`, and its feeds. `values` may stand in for nodes."""
    whole = model.graph
    nodes = ancestors(whole, names, values)
    used = {*names, *(name for node in nodes for name in reads(node))}
    feeds = {name: value for name, value in values.items() if name in used}
    part = ModelProto(
        ir_version=model.ir_version, opset_import=model.opset_import, functions=model.functions
    )
    graph = part.graph
    graph.name = whole.name or "graph"
    graph.node.extend(nodes)
    graph.initializer.extend(each for each in whole.initializer if each.name in used)
    graph.sparse_initializer.extend(s for s in whole.sparse_initializer if s.values.name in used)
    graph.input.extend(each for each in whole.input if each.name in used)
    inputs = {each.name for each in graph.input}
    graph.input.extend(_declared(*feed) for feed in feeds.items() if feed[0] not in inputs)
    outputs = {each.name: each for each in whole.output}
    graph.output.extend(outputs.get(name, ValueInfoProto(name=name)) for name in names)
    return part, feeds


def _declared(name: str, value: Value) -> ValueInfoProto:
    if value is None or isinstance(value, list):
        kind = helper.np_dtype_to_tensor_dtype(value[0].dtype) if value else TensorProto.FLOAT
        return helper.make_tensor_sequence_value_info(name, kind, None)
    kind = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(name, kind, value.shape)
