"""A loaded ONNX model: its weights on a device, and a program that runs it."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NamedTuple

from onnx import ModelProto, TensorProto

from gpurt._api.hardware import Device, context_of
from gpurt._core.declarations import Declaration, ModelMetadata
from gpurt._core.dtypes import float32
from gpurt._core.model_files import LARGEST_MESSAGE, ModelFiles, opened
from gpurt._core.origin import originating
from gpurt._graph.capture import recording
from gpurt._onnx import files, types
from gpurt._onnx.constants import Constants
from gpurt._onnx.definition import OPERATORS
from gpurt._onnx.graph import Graph, Node, Value
from gpurt._onnx.program import Program
from gpurt._onnx.ranges import Ranges
from gpurt._onnx.reader import Reader
from gpurt._onnx.siblings import sibling_weights
from gpurt._onnx.weights import Weight, loaded, size_of

_FIRST_OVERRIDABLE_IR = 4  # Before it, every initializer had to be listed as an input.


class Description(NamedTuple):
    """All that is needed of a model. It does not keep the ModelProto alive."""

    graph: Graph
    weights: dict[Value, Weight]
    by_name: dict[str, Value]  # What can be fed.
    inputs: list[Declaration]
    overridable: list[Declaration]
    outputs: list[Declaration]
    metadata: ModelMetadata


def describe(source: Any) -> Description:
    """Raises if the model is at fault, or needs what gpurt lacks. It needs no device."""
    model = files.parse(source := opened(source))
    reader = Reader(model, source if isinstance(source, ModelFiles) else None)
    graph, initializers = reader.graph, reader.initializers
    declared = [types.declaration(x.name, x.type) for x in model.graph.input]
    overridable = [x for x in declared if x.name in initializers and x.dtype is not None]
    if model.ir_version < _FIRST_OVERRIDABLE_IR:
        overridable = []
    return Description(
        graph,
        reader.weights,
        {x.name: x for x in graph.inputs} | {x.name: initializers[x.name] for x in overridable},
        [x for x in declared if x.name not in initializers],
        overridable,
        [
            types.declaration(x.name, x.type if types.is_known(x.type) else reader.types[value])
            for x, value in zip(model.graph.output, graph.outputs, strict=True)
        ],
        _metadata(model),
    )


def for_pickling(source: Any, about: Description) -> Any:
    """A ModelProto's owner may edit it, so it is copied. None if protobuf could not write it."""
    if not isinstance(source, ModelProto):
        return source
    return deepcopy(source) if sum(map(size_of, about.weights.values())) < LARGEST_MESSAGE else None


def _metadata(model: ModelProto) -> ModelMetadata:
    return ModelMetadata(
        model.producer_name,
        model.graph.name,
        model.graph.doc_string,
        model.domain,
        model.doc_string,
        model.model_version,
        {entry.key: entry.value for entry in model.metadata_props},
    )


class Model:
    def __init__(self, about: Description, device: Device, half: bool) -> None:
        self._by_name = about.by_name
        self._graph = (_with_wide_outputs(about.graph) if half else about.graph).pruned()
        self._defaults = {about.by_name[x.name] for x in about.overridable}
        ranges = Ranges(self._graph, about.weights) if half else None
        self._weights = Constants(device, self._graph.all_reads(), ranges)
        with recording(None):
            most_bytes = context_of(device).caps.max_binding_bytes
            for family, axis in [*sibling_weights(self._graph, about.weights, most_bytes)]:
                with originating(f"ONNX weight {family[0].name!r} and its siblings"):
                    self._weights.add_side_by_side(
                        {value: loaded(about.weights.pop(value)) for value in family}, axis
                    )
            # One at a time, so that the host lets go of each as the device takes it.
            while about.weights:
                value, weight = about.weights.popitem()
                if self._weights.reads[value]:
                    with originating(f"ONNX weight {value.name!r}"):
                        self._weights.add(value, loaded(weight))
        self._usual = self._program(set())
        self._overriding: tuple[set[Value], Program] = set(), self._usual  # The last such run's.

    def run(self, feeds: Mapping[str, Any]) -> list[Any]:
        """Takes checked feeds on the device. A result may be a constant, or on the host."""
        values = {self._by_name[name]: x for name, x in feeds.items()}
        if not (overridden := self._defaults.intersection(values)):
            return self._usual(values)
        earlier, program = self._overriding
        if earlier != overridden:
            _, program = self._overriding = overridden, self._program(overridden)
        return program(values)

    def _program(self, overridden: set[Value]) -> Program:
        """Folding uses constants up, so it gets a copy if there may be another program."""
        constants = self._weights.without(overridden) if self._defaults else self._weights
        with recording(None):
            return Program(self._graph, constants, overridden.copy())


def _with_wide_outputs(graph: Graph) -> Graph:
    (cast, *_), nodes, outputs = OPERATORS["Cast"], [*graph.nodes], [*graph.outputs]
    for at, value in enumerate(graph.outputs):
        if value.dtype is not None and value.dtype == float32:
            outputs[at] = wide = Value(value.name, float32)
            origin = f"ONNX output {value.name!r}"
            nodes.append(
                Node(origin, cast, cast.since, (value,), (wide,), {"to": TensorProto.FLOAT})
            )
    return Graph(graph.inputs, tuple(nodes), tuple(outputs))
