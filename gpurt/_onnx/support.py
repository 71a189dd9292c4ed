"""Finds a node's definition, and gathers all that a model needs and gpurt lacks into one error."""

import re
from functools import cache

from onnx import AttributeProto, NodeProto, defs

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
        if name not in operator.choices:
            return f"operator {node.op_type} with the attribute {attribute.name}"
        is_text = attribute.type == AttributeProto.STRING
        value = attribute.s.decode(errors="replace") if is_text else attribute.i
        if (choices := operator.choices[name]) and value not in choices:
            return f"operator {node.op_type} with {attribute.name}={value!r}"
    return ""
