"""What is checked of a model before any operator's function sees it."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from gpurt._core.errors import ModelError
from gpurt._core.lacks import Lacks
from gpurt._core.origin import originating
from gpurt._tflite import operators  # noqa: F401
from gpurt._tflite.definition import OPERATORS, Operator
from gpurt._tflite.graph import LSTM, LSTM_STATE, Graph, Node, Value

_WAY_OUT = (
    "Convert it with full integer quantization and without these. gpurt's docs/quantization.md "
    "lists what it has."
)
_EDGE_TYPES = ("bool", "float32", "int8", "uint8", "int16", "int32", "int64")
_MOST_AXES = 6


def checked(graph: Graph, graph_count: int) -> Graph:
    """The part of the graph that its outputs need."""
    graph = _pruned(graph)
    _refuse_lacks(graph, graph_count)
    available = {*graph.inputs}
    if len(available) < len(graph.inputs) or any(x.data is not None for x in graph.inputs):
        raise ModelError("An input of the model is empty, constant, or listed twice.")
    for node in graph.nodes:
        with originating(node.origin):
            for x in filter(None, node.inputs):
                _check_read(x, available)
            (y,) = node.outputs
            _check_value(y)
            if y in available or y.data is not None:
                raise ModelError(f"The output {y.name!r} is empty, constant, or computed twice.")
            available.add(y)
    if not graph.outputs:
        raise ModelError("The model has no outputs.")
    for x in (*graph.inputs, *graph.outputs):
        _check_read(x, available)
    return graph


def _pruned(graph: Graph) -> Graph:
    needed: set[Value | None] = {*graph.outputs}
    kept = []
    for node in reversed(graph.nodes):
        if not node.outputs or not needed.isdisjoint(node.outputs):
            reads = OPERATORS[node.operator].reads if node.operator in OPERATORS else None
            kept.append(node._replace(inputs=node.inputs[:reads]))
            needed.update(kept[-1].inputs)
    return graph._replace(nodes=tuple(reversed(kept)))


def _refuse_lacks(graph: Graph, graph_count: int) -> None:
    lacks = Lacks(_WAY_OUT)
    if graph_count > 1:
        lacks.note(f"{graph_count} subgraphs", "the model")
    states = Counter(x for node in graph.nodes for x in node.inputs if x and x.is_variable)
    for node in graph.nodes:
        if node.operator not in OPERATORS:
            lacks.note(f"operator {node.operator}", node.name)
        elif what := _obstacle(OPERATORS[node.operator], node):
            lacks.note(f"operator {node.operator} {what}", node.name)
        own_state = node.inputs[LSTM_STATE] if node.operator == LSTM else ()
        for x in filter(None, (*node.inputs, *node.outputs)):
            for what in _peculiarities(x):
                lacks.note(what, node.name)
            if x.is_variable and (x not in own_state or states[x] > 1):
                lacks.note("variable tensors that are not one LSTM's own", node.name)
    for x in (*graph.inputs, *graph.outputs):
        for what in _peculiarities(x):
            lacks.note(what, f"tensor {x.name!r}")
        if x.is_variable:
            lacks.note("variable tensors as inputs or outputs", f"tensor {x.name!r}")
        if x.type not in _EDGE_TYPES:
            lacks.note(f"type {x.type}", f"tensor {x.name!r}")
    lacks.refuse()


def _obstacle(operator: Operator, node: Node) -> str:
    """Empty if there is none."""
    if what := operator.obstacle(node):
        return f"with {what}"
    inputs = [x.type if x else "-" for x in node.inputs]
    types = " ".join([*inputs, "->", *(y.type for y in node.outputs)])
    if not re.fullmatch(operator.types, types):
        if re.match("float32 int[48] ", types):
            return f"with hybrid weights ({inputs[1]}, on float32 data)"
        return "in float32" if re.fullmatch("float32 .* float32", types) else f"on {types}"
    computed = (at for at, x in enumerate(node.inputs) if x and x.data is None)
    return next(
        (f"whose input {at} is not constant" for at in computed if at in operator.constants), ""
    )


def _peculiarities(x: Value) -> Iterator[str]:
    if x.is_sparse:
        yield "sparse weights"
    if x.has_other_quantization:
        yield "blockwise or custom quantization"
    if len(x.shape) > _MOST_AXES:
        yield f"tensors of more than {_MOST_AXES} axes"


def _check_read(x: Value, available: set[Value]) -> None:
    _check_value(x)
    if x not in available and x.data is None and not x.is_variable:
        raise ModelError(f"The tensor {x.name!r} has no data, and is not computed in time.")


def _check_value(x: Value) -> None:
    if fault := _fault_of_size(x) or _fault_of_quantization(x):
        raise ModelError(f"The {x.type} tensor {x.name!r} of shape {x.shape} {fault}.")


def _fault_of_size(x: Value) -> str:
    if min(x.shape, default=0) < 0:
        return "has a negative size"
    if x.data is not None and len(x.data) != x.nbytes:
        return f"needs {x.nbytes:,} bytes of data, but has {len(x.data):,}"
    return ""


def _fault_of_quantization(x: Value) -> str:
    """A bias's scales follow from the others, so nothing reads them."""
    if x.type in ("bool", "float32") or (x.data is not None and x.type in ("int32", "int64")):
        return ""
    count = len(x.scales)
    if count > 1 and x.shape[x.channel_axis :][:1] != (count,):
        return f"has {count} scales for its axis {x.channel_axis}"
    # A channel of weights that are all 0 may have the scale 0.
    fine = np.isfinite(x.scales) & (x.scales >= 0 if count > 1 else x.scales > 0)
    if not fine.all():
        return f"has the scale {x.scales[~fine][0]:g}, which must be positive and finite"
    limits = np.iinfo("int8" if x.type == "int4" else x.type)
    low, high = limits.min, limits.max + (x.type == "int8")  # Published models have 128.
    if (wrong := x.zero_points[(x.zero_points < low) | (x.zero_points > high)]).size:
        return f"has the zero point {wrong[0]}, which must be from {low} to {limits.max}"
    return ""
