"""Finds the nodes that draw random numbers."""

from collections.abc import Iterable, Mapping

import numpy as np
from onnx import ModelProto, NodeProto, numpy_helper

from gpurt._workflows.array_files import Value
from gpurt._workflows.graphs import ancestors, nested

_ALWAYS_RANDOM = {
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
}


def random_nodes(model: ModelProto, feeds: Mapping[str, Value]) -> list[NodeProto]:
    """Those of the main graph that reach an output, and draw themselves or in a body."""
    functions = {(each.domain, each.name): each.node for each in model.functions}
    graph = model.graph

    def any_draws(nodes: Iterable[NodeProto]) -> bool:
        return any(draws(inner) for node in nodes for inner in nested(node))

    def draws(node: NodeProto) -> bool:
        if (node.domain, node.op_type) in functions:
            return any_draws(functions[node.domain, node.op_type])
        if node.op_type == "Dropout":
            return any(name and not _is_false(model, feeds, name) for name in node.input[2:])
        return node.op_type in _ALWAYS_RANDOM

    needed = ancestors(graph, (each.name for each in graph.output), feeds)
    return [node for node in needed if any_draws([node])]


def _is_false(model: ModelProto, feeds: Mapping[str, Value], name: str) -> bool:
    """Whether a Dropout's `training_mode` is known to be."""
    if name in feeds:
        return not np.asarray(feeds[name]).any()
    constants = [each for each in model.graph.initializer if each.name == name]
    makers = (node for node in model.graph.node if name in node.output)
    constants += [node.attribute[0].t for node in makers if node.op_type == "Constant"]
    return any(not numpy_helper.to_array(each).any() for each in constants)
