"""Finds a node's schema and definition, and what it has that they do not allow."""

import re
from functools import cache
from itertools import chain, cycle
from typing import Any

from onnx import AttributeProto, NodeProto, defs

from gpurt._core.errors import ModelError
from gpurt._onnx import operators  # noqa: F401
from gpurt._onnx.definition import OPERATORS, Operator

DOMAINS = ("", "ai.onnx")
OLDEST_OPSET = 7
WAY_OUT = "Export it without these. gpurt's docs/onnx-operators.md lists what it has."


@cache
def parameter_name(attribute: str) -> str:
    """Here and below, protobuf gives bytes for a name that is not UTF-8."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(attribute)).lower()


@cache
def schema_of(op_type: str, opset: int) -> defs.OpSchema | None:
    return defs.get_schema(op_type, opset) if defs.has(str(op_type), opset) else None


@cache
def _attributes_of(schema: defs.OpSchema) -> dict[str, defs.OpSchema.Attribute]:
    return schema.attributes


def _type_of(attribute: Any) -> int:
    return int(attribute.type)  # onnx's stubs do not know that its enums are numbers.


def require_form(schema: defs.OpSchema, node: NodeProto) -> None:
    """onnx checks this only along with the types, which may be unknown, and not around a body."""
    known, given = _attributes_of(schema), {x.name: x for x in node.attribute}
    faults = [f"lacks {name}" for name, x in known.items() if x.required and name not in given]
    faults += [
        f"has the wrong type of {x.name}"
        for x in node.attribute
        if x.name in known
        and (x.type != _type_of(known[x.name]) or x.HasField("g") != (x.type == x.GRAPH))
    ]
    if len(node.input) < schema.min_input or len(node.output) < schema.min_output:
        faults.append(f"has only {len(node.input)} inputs and {len(node.output)} outputs")
    if "" in node.input:
        formals = chain(schema.inputs, cycle(schema.inputs[-1:]))  # The last may repeat.
        faults += [
            f"leaves out its input {at}"
            for at, (name, formal) in enumerate(zip(node.input, formals, strict=False))
            if not name and formal.option != defs.OpSchema.FormalParameterOption.Optional
        ][:1]
    if faults:
        raise ModelError(f"{node.op_type} is not valid here, as it {' and '.join(faults)}.")


def definition_of(schema: defs.OpSchema) -> Operator | None:
    oldest = schema_of(schema.name, OLDEST_OPSET)
    if oldest and schema.since_version < oldest.since_version:
        return None
    forms = OPERATORS.get(schema.name, ())
    return next((form for form in forms if form.since <= schema.since_version), None)


def obstacle(schema: defs.OpSchema, operator: Operator | None, node: NodeProto) -> str:
    """What the node uses that no definition knows, as a later opset may bring. Empty if nothing."""
    if operator is None:
        too_old = f" as it was in opset {schema.since_version}" if schema.name in OPERATORS else ""
        return f"operator {schema.name}{too_old}"
    if any(node.input[len(operator.roles(len(node.input))) :]):
        return f"operator {node.op_type} with {len(node.input)} inputs"
    for attribute in node.attribute:
        name = parameter_name(attribute.name)
        if name not in operator.choices or attribute.name not in _attributes_of(schema):
            return f"operator {node.op_type} with the attribute {attribute.name}"
        is_text = attribute.type == AttributeProto.STRING
        value = attribute.s.decode(errors="replace") if is_text else attribute.i
        if (choices := operator.choices[name]) and value not in choices:
            return f"operator {node.op_type} with {attribute.name}={value!r}"
    return ""
