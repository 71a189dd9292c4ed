"""Builds the interpreter's graph from a ModelProto, checking each node as it goes."""

from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import onnx
from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, TypeProto, defs, helper

from gpurt._core.errors import ModelError
from gpurt._core.origin import originating
from gpurt._onnx import functions, types
from gpurt._onnx.attributes import attribute_value, constant_value
from gpurt._onnx.definition import Operator, Role
from gpurt._onnx.graph import Graph, Node, Value
from gpurt._onnx.ordering import in_order, name_of
from gpurt._onnx.support import Lacks, definition_of, obstacle, parameter_name, schema_of
from gpurt._onnx.weights import Weight, Weights

_DEEPEST = 48
Values = Sequence[Value | None]


@dataclass(frozen=True)
class _Scope:
    opset: int
    names: ChainMap[str, Value | None] = field(default_factory=ChainMap)
    nodes: list[Node] = field(default_factory=list)  # Those of the graph that is being built.
    bindings: functions.Bindings = field(default_factory=dict)
    prefix: str = ""  # Of the names in a function of the model's own.
    caller: tuple[str, str] | None = None  # The name and origin of the node that ONNX expands.
    depth: int = 0


class Reader:
    def __init__(self, model: ModelProto, file: Path | None) -> None:
        self.weights: dict[Value, Weight] = {}
        self.types: dict[Value | None, TypeProto] = {None: types.UNKNOWN}
        self.lacks = Lacks()
        self._source = Weights(file)
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._folded: set[Value | None] = {None}  # What the host will know without the data.

    def opset(self, imports: Iterable[onnx.OperatorSetIdProto], default: int) -> int:
        opset = next((x.version for x in imports if x.domain in ("", "ai.onnx")), default)
        if opset > (newest := defs.onnx_opset_version()):
            what = f"opset {opset}, as onnx {onnx.__version__} ends at {newest} (upgrade onnx)"
            self.lacks.note(what, "the model")
        return min(opset, newest)

    def main(self, model: ModelProto) -> tuple[Graph, dict[str, Value]]:
        """The graph, and its initializers by name."""
        scope = _Scope(self.opset(model.opset_import, 0))
        initializers = self._initializers(model.graph, scope)
        fed = [x for x in model.graph.input if x.name not in initializers]
        for x in fed:
            if not types.is_known(x.type):
                raise ModelError(f"The input {x.name!r} has no type. Export the model again.")
        graph = self._body(model.graph, [(x.name, x.type) for x in fed], scope)
        for side, values in (("input", graph.inputs), ("output", graph.outputs)):
            self._require_types(values, f"{side} {{!r}}")
        return graph, initializers

    def _initializers(self, proto: GraphProto, scope: _Scope) -> dict[str, Value]:
        named: list[tuple[str, Any]] = [(x.name, x) for x in proto.initializer]
        named += [(x.values.name, x) for x in proto.sparse_initializer]
        values = {name: self._constant(name, self._source.take(x)) for name, x in named}
        scope.names.update(values)
        return values

    def _body(
        self, proto: GraphProto, inputs: Sequence[tuple[str, TypeProto]], scope: _Scope
    ) -> Graph:
        values = tuple(self._value(name, kind) for name, kind in inputs)
        scope.names.update((value.name, value) for value in values)
        self._read_nodes(proto.node, scope)
        outputs = [self._find(x.name, scope, "graph's output") for x in proto.output]
        if None in outputs:
            raise ModelError(f"The graph {proto.name!r} has an output without a name.")
        shapes = tuple(types.declaration(x.name, x.type).shape or () for x in proto.output)
        return Graph(values, tuple(scope.nodes), tuple(filter(None, outputs)), shapes)

    def _subgraph(self, proto: GraphProto, passed: Values, outer: _Scope) -> Graph:
        """Its shapes may change between iterations. Its types need not be declared."""
        scope = replace(outer, names=outer.names.new_child(), nodes=[], depth=outer.depth + 1)
        self._initializers(proto, scope)
        given = [self.types[value] for value in passed] + [types.UNKNOWN] * len(proto.input)
        inputs = [
            (x.name, types.without_shape(x.type if types.is_known(x.type) else kind))
            for x, kind in zip(proto.input, given, strict=False)
        ]
        return self._body(proto, inputs, scope)

    def _read_nodes(self, nodes: Sequence[NodeProto], scope: _Scope) -> None:
        if scope.depth > _DEEPEST:
            raise ModelError(
                f"Functions and graphs nest more than {_DEEPEST} deep. A function may not call "
                "itself."
            )
        for proto in in_order(nodes):
            name = scope.prefix + name_of(proto)
            origin = f"ONNX node {name!r} ({proto.op_type}, opset {scope.opset})"
            name, origin = scope.caller or (name, origin)
            with originating(origin):
                inputs = [self._find(x, scope, "input") for x in proto.input]
                node = functions.bound(proto, scope.bindings)
                outputs = self._read_node(node, inputs, scope, name, origin)
            if outputs is None:  # Reading goes on, to find all else that is lacking.
                outputs = [self._value(x, types.UNKNOWN) for x in proto.output]
            scope.names.update((x, value) for x, value in zip(proto.output, outputs) if x)  # noqa: B905

    def _read_node(
        self, node: NodeProto, inputs: Values, scope: _Scope, name: str, origin: str
    ) -> Values | None:
        if function := self._functions.get((node.domain, node.op_type, node.overload)):
            return self._expand(function, node, inputs, replace(scope, prefix=f"{name}/"))
        if node.domain not in ("", "ai.onnx"):
            return self._lack(f"operator {node.domain}.{node.op_type}", name)
        if node.op_type == "Constant":
            return [self._constant(name, constant_value(node, self._source))]
        if (schema := schema_of(node.op_type, scope.opset)) is None:
            return self._lack(f"operator {node.op_type}, unknown in opset {scope.opset}", name)
        kinds = self._output_types(schema, node, inputs, scope)
        operator = definition_of(schema)
        what = obstacle(operator, node) if operator else f"operator {node.op_type}"
        if operator and not what:
            version = schema.since_version
            return self._add(operator, version, node, inputs, kinds, scope, name, origin)
        if functions.is_function(schema):
            if self.lacks and not all(types.is_known(self.types[x]) for x in inputs if x):
                return None
            if body := functions.body_of(schema, node, [self.types[x] for x in inputs]):
                return self._expand(body, node, inputs, replace(scope, caller=(name, origin)))
        self._lack(f"{what} (version {schema.since_version})", name)
        return list(map(self._value, node.output, kinds))

    def _output_types(
        self, schema: defs.OpSchema, node: NodeProto, inputs: Values, scope: _Scope
    ) -> list[TypeProto]:
        given = {x: self.types[value] for x, value in zip(node.input, inputs, strict=True) if value}
        has_body = any(attribute.HasField("g") for attribute in node.attribute)
        if has_body or not all(map(types.is_known, given.values())):
            return [types.UNKNOWN] * len(node.output)
        if any(x and value is None for x, value in zip(node.input, inputs, strict=True)):
            node = NodeProto.FromString(node.SerializeToString())  # The function's caller left out.
            node.input[:] = [x if x in given else "" for x in node.input]
        found = types.inferred(schema, node, given, scope.opset)
        return [found.get(x, types.UNKNOWN) for x in node.output]

    def _add(
        self,
        operator: Operator,
        version: int,
        node: NodeProto,
        inputs: Values,
        kinds: Sequence[TypeProto],
        scope: _Scope,
        name: str,
        origin: str,
    ) -> Values:
        attributes = {}
        for attribute in node.attribute:
            if attribute.HasField("g"):
                value = self._subgraph(attribute.g, inputs, scope)
                # If, Loop and Scan all give the types of their bodies' last outputs.
                last = ([None] * len(kinds) + [*value.outputs])[-len(kinds) :]
                kinds = [types.without_shape(self.types[x]) for x in last]
            else:
                value = attribute_value(attribute, self._source)
            attributes[parameter_name(attribute.name)] = value
        outputs = [
            (x and self._value(x, k)) or None for x, k in zip(node.output, kinds, strict=True)
        ]
        roles = operator.roles(len(inputs))
        inputs = inputs[: len(roles)]
        folds = Role.FOLDING in roles and self._folded.issuperset(inputs)
        if folds or operator.name in ("Shape", "Size"):
            self._folded.update(outputs)
        self._require_types([*inputs, *outputs], f"node {name!r}", on_host=folds)
        scope.nodes.append(Node(origin, operator, version, (*inputs,), (*outputs,), attributes))
        return outputs

    def _expand(
        self, function: FunctionProto, call: NodeProto, inputs: Values, outer: _Scope
    ) -> Values:
        given = dict(zip(function.input, [*inputs, *[None] * len(function.input)], strict=False))
        scope = replace(
            outer,
            opset=self.opset(function.opset_import, outer.opset),
            names=ChainMap(given),
            bindings=functions.bindings(function, call),
            depth=outer.depth + 1,
        )
        self._read_nodes(function.node, scope)
        return [
            self._find(result, scope, "function's output") if wanted else None
            for result, wanted in zip(function.output, call.output, strict=False)
        ]

    def _find(self, name: str, scope: _Scope, role: str) -> Value | None:
        if name and name not in scope.names:
            raise ModelError(f"The {role} {name!r} is made by no node, input or initializer.")
        return scope.names.get(name)

    def _value(self, name: str, kind: TypeProto) -> Value:
        value = Value(name, types.tensor_dtype(kind))
        self.types[value] = kind
        return value

    def _constant(self, name: str, weight: Weight) -> Value:
        element = helper.np_dtype_to_tensor_dtype(weight.dtype)
        value = self._value(name, helper.make_tensor_type_proto(element, weight.shape))
        self.weights[value] = weight
        self._folded.add(value)
        return value

    def _lack(self, what: str, node: str) -> None:
        self.lacks.note(what, f"node {node!r}")

    def _require_types(self, values: Values, user: str, *, on_host: bool = False) -> None:
        for value in filter(None, values):
            if not types.is_supported(kind := self.types[value], on_host=on_host):
                self.lacks.note(
                    f"type {types.type_name(kind)}", user.replace("{!r}", repr(value.name))
                )
