"""Builds the interpreter's graph from a ModelProto, checking each node as it goes."""

from collections import ChainMap
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import onnx
from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, TypeProto, defs, helper

from gpurt._core.errors import ModelError
from gpurt._core.lacks import Lacks
from gpurt._core.model_files import ModelFiles
from gpurt._core.model_limits import NESTING, NODES, TENSORS, Tally
from gpurt._core.origin import originating
from gpurt._core.shapes import MOST_AXES
from gpurt._onnx import functions, support, types
from gpurt._onnx.attributes import attribute_value, constant_value
from gpurt._onnx.definition import Operator, Role
from gpurt._onnx.extent import require_within_limits
from gpurt._onnx.graph import Graph, Node, Value
from gpurt._onnx.ordering import in_order, name_of
from gpurt._onnx.weights import Weight, Weights

Values = Sequence[Value | None]


@dataclass(frozen=True)
class _Scope:
    opset: int
    names: ChainMap[str, Value | None] = field(default_factory=ChainMap)
    declared: dict[str, TypeProto] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)  # Those of the graph that is being built.
    bindings: functions.Bindings = field(default_factory=dict)
    prefix: str = ""  # Of the names in a function of the model's own.
    caller: "_Call | None" = None  # The node whose ONNX function this is. It takes the blame.
    depth: int = 0


class _Call(NamedTuple):
    node: NodeProto
    inputs: Values
    scope: _Scope
    name: str
    origin: str


class Reader:
    def __init__(self, model: ModelProto, files: ModelFiles | None) -> None:
        self.weights: dict[Value, Weight] = {}
        self.types: dict[Value | None, TypeProto] = {None: types.UNKNOWN}
        self._lacks = Lacks(support.WAY_OUT)
        self._source = Weights(files)
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._folded: set[Value | None] = {None}  # What the host will know without the data.
        self._nodes, self._tensors = Tally(NODES), Tally(TENSORS)

        require_within_limits(model.graph, self._functions)
        scope = _Scope(self._opset(model.opset_import, 0))
        self.initializers = self._initializers(model.graph, scope)
        fed = [(x.name, x.type) for x in model.graph.input if x.name not in self.initializers]
        if untyped := [name for name, kind in fed if not types.is_known(kind)]:
            raise ModelError(f"The input {untyped[0]!r} has no type. Export the model again.")
        self.graph = self._body(model.graph, fed, scope)
        for side, values in (("input", self.graph.inputs), ("output", self.graph.outputs)):
            for value in values:
                self._require_type(value, f"{side} {value.name!r}")
        self._lacks.refuse()

    def _opset(self, imports: Iterable[onnx.OperatorSetIdProto], default: int) -> int:
        opset = next((x.version for x in imports if x.domain in support.DOMAINS), default)
        if opset > (newest := defs.onnx_opset_version()):
            what = f"opset {opset}, as onnx {onnx.__version__} ends at {newest} (upgrade onnx)"
            self._lacks.note(what, "the model")
        return min(max(opset, 0), newest)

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
        declared = {x.name: x.type for x in (*proto.value_info, *proto.output)}
        self._read_nodes(proto.node, dict(inputs), replace(scope, declared=declared))
        outputs = [_find(x.name, scope, "graph's output") for x in proto.output]
        if None in outputs:
            raise ModelError(f"The graph {proto.name!r} has an output without a name.")
        shapes = tuple(types.declaration(x.name, x.type).shape or () for x in proto.output)
        return Graph(values, tuple(scope.nodes), tuple(filter(None, outputs)), shapes)

    def _subgraph(self, proto: GraphProto, call: _Call) -> Graph:
        """Its shapes may change between iterations. Its types need not be declared."""
        outer = call.scope
        scope = replace(outer, names=outer.names.new_child(), nodes=[], depth=outer.depth + 1)
        taken = types.body_inputs(proto, call.node, self._initializers(proto, scope))
        given = [self.types[value] for value in call.inputs] + [types.UNKNOWN] * len(taken)
        inputs = [
            (x.name, types.without_shape(x.type if types.is_known(x.type) else kind))
            for x, kind in zip(taken, given, strict=False)
        ]
        return self._body(proto, inputs, scope)

    def _read_nodes(self, nodes: Sequence[NodeProto], given: Container[str], scope: _Scope) -> None:
        NESTING.require(scope.depth)
        self._nodes.add(len(nodes))
        for node in in_order(nodes, given):
            name = scope.prefix + name_of(node)
            origin = f"ONNX node {name!r} ({node.op_type}, opset {scope.opset})"
            if scope.caller:
                name, origin = scope.caller.name, scope.caller.origin
            with originating(origin):
                inputs = [_find(x, scope, "input") for x in node.input]
                bound = functions.bound(node, scope.bindings, [x is not None for x in inputs])
                if scope.prefix:  # Each call of a function copies all of it.
                    self._source.unpacked.add(len(name) + bound.ByteSize())
                outputs = self._read_node(_Call(bound, inputs, scope, name, origin))
            scope.names.update((x, y) for x, y in zip(node.output, outputs, strict=False) if x)

    def _read_node(self, call: _Call) -> Values:
        node, scope = call.node, call.scope
        if function := self._functions.get((node.domain, node.op_type, node.overload)):
            return self._expand(function, call, replace(scope, prefix=f"{call.name}/"))
        if node.domain not in support.DOMAINS:
            return self._lack(f"operator {node.domain}.{node.op_type}", call)
        if node.op_type == "Constant":
            return [self._constant(call.name, constant_value(node, self._source))]
        if (schema := support.schema_of(node.op_type, scope.opset)) is None:
            return self._lack(f"operator {node.op_type}, unknown in opset {scope.opset}", call)
        support.require_form(schema, node)
        kinds = [self.types[value] for value in call.inputs]
        inferred = types.inferred(schema, node, kinds, scope.opset)
        operator = support.definition_of(schema)
        lacking = support.obstacle(schema, operator, node)
        if operator and not lacking:
            return self._add(operator, schema.since_version, call, inferred)
        if functions.is_function(schema):
            if self._lacks and not all(types.is_known(self.types[x]) for x in call.inputs if x):
                return self._outputs(call, inferred)  # Its body depends on the types.
            if body := functions.body_of(schema, node, kinds):
                return self._expand(body, call, replace(scope, caller=call))
        return self._lack(lacking, call, inferred)

    def _add(
        self, operator: Operator, version: int, call: _Call, inferred: Sequence[TypeProto]
    ) -> Values:
        attributes = {}
        for attribute in call.node.attribute:
            if attribute.HasField("g"):
                value = self._subgraph(attribute.g, call)
                # If, Loop and Scan all give the types of their bodies' last outputs.
                last = value.outputs[-len(call.node.output) :]
                inferred = [types.without_shape(self.types[x]) for x in last]
            else:
                value = attribute_value(attribute, self._source)
            attributes[support.parameter_name(attribute.name)] = value
        roles = operator.roles(len(call.inputs))
        inputs, outputs = tuple(call.inputs[: len(roles)]), self._outputs(call, inferred)
        folds = Role.FOLDING in roles and self._folded.issuperset(inputs)
        if folds or operator.name in ("Shape", "Size"):
            self._folded.update(outputs)
        for operand in (*inputs, *outputs):
            self._require_type(operand, f"node {call.name!r}", on_host=folds)
        call.scope.nodes.append(Node(call.origin, operator, version, inputs, outputs, attributes))
        return outputs

    def _expand(self, function: FunctionProto, call: _Call, outer: _Scope) -> Values:
        given = [*call.inputs, *[None] * len(function.input)]
        scope = replace(
            outer,
            opset=self._opset(function.opset_import, outer.opset),
            names=ChainMap(dict(zip(function.input, given, strict=False))),
            declared={},
            bindings=functions.bindings(function, call.node),
            depth=outer.depth + 1,
        )
        self._read_nodes(function.node, {*function.input}, scope)
        return [
            _find(result, scope, "function's output") if wanted else None
            for result, wanted in zip(function.output, call.node.output, strict=False)
        ]

    def _lack(self, what: str, call: _Call, inferred: Sequence[TypeProto] = ()) -> Values:
        """Reading goes on, to find all else that is lacking."""
        self._lacks.note(what, f"node {call.name!r}")
        return self._outputs(call, inferred)

    def _outputs(self, call: _Call, inferred: Sequence[TypeProto]) -> tuple[Value | None, ...]:
        """What the model declares may be stale, so it counts only where nothing is inferred."""
        kinds = {
            x: k for x, k in zip(call.node.output, inferred, strict=False) if types.is_known(k)
        }
        known = ChainMap(kinds, call.scope.declared)
        return tuple(
            self._value(name, known.get(name, types.UNKNOWN)) if name else None
            for name in call.node.output
        )

    def _value(self, name: str, kind: TypeProto) -> Value:
        self._tensors.add(1)
        if (rank := types.rank(kind)) > MOST_AXES:
            raise ModelError(f"{name!r} has {rank} axes, but a tensor has at most {MOST_AXES}.")
        value = Value(name, types.tensor_dtype(kind))
        self.types[value] = kind
        return value

    def _constant(self, name: str, weight: Weight) -> Value:
        element = helper.np_dtype_to_tensor_dtype(weight.dtype)
        value = self._value(name, helper.make_tensor_type_proto(element, weight.shape))
        self.weights[value] = weight
        self._folded.add(value)
        return value

    def _require_type(self, value: Value | None, user: str, *, on_host: bool = False) -> None:
        if not types.is_supported(kind := self.types[value], on_host=on_host):
            self._lacks.note(f"type {types.type_name(kind)}", user)


def _find(name: str, scope: _Scope, role: str) -> Value | None:
    if name and name not in scope.names:
        raise ModelError(f"The {role} {name!r} is made by no node, input or initializer.")
    return scope.names.get(name)
