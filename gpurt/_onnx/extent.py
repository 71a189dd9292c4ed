"""Refuses a model that is too large or too deep, before any of its functions is expanded."""

from collections.abc import Mapping, Sequence

from onnx import FunctionProto, GraphProto, NodeProto

from gpurt._core.model_limits import GRAPH_NESTING, NESTING, NODES, TENSORS

FunctionKey = tuple[str, str, str]  # The domain, the name and the overload.


def require_within_limits(
    graph: GraphProto, functions: Mapping[FunctionKey, FunctionProto]
) -> None:
    """Graphs that are passed to a function multiply further, so the reader keeps count too."""
    sizes: dict[FunctionKey, int] = {}

    def expanded(nodes: Sequence[NodeProto], depth: int, graph_depth: int) -> int:
        NESTING.require(depth)
        GRAPH_NESTING.require(graph_depth)
        NODES.require(count := len(nodes))
        for node in nodes:
            if functions and (key := (node.domain, node.op_type, node.overload)) in functions:
                if key not in sizes:
                    sizes[key] = expanded(functions[key].node, depth + 1, 0)
                count += sizes[key]
            for body in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
                count += expanded(body.node, depth + 1, graph_depth + 1)
            NODES.require(count)
        return count

    TENSORS.require(max(len(graph.input), len(graph.output), len(graph.initializer)))
    expanded(graph.node, 0, 0)
