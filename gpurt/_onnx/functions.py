"""Finds the bodies of operators that ONNX defines as functions, and binds their attributes."""

from collections.abc import Mapping, Sequence

from onnx import AttributeProto, FunctionProto, NodeProto, TypeProto, defs

from gpurt._core.errors import ModelError
from gpurt._onnx.types import INVALID

Bindings = Mapping[str, AttributeProto]


def is_function(schema: defs.OpSchema) -> bool:
    return bool(schema.all_function_opset_versions)  # type: ignore[attr-defined]


def body_of(
    schema: defs.OpSchema, node: NodeProto, inputs: Sequence[TypeProto]
) -> FunctionProto | None:
    """The body imports the opset that it was written in, so any version of it will do."""
    if versions := schema.context_dependent_function_opset_versions:  # type: ignore[attr-defined]
        kinds = [kind.SerializeToString() for kind in inputs]
        try:
            data = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
                min(versions), node.SerializeToString(), kinds
            )
        except INVALID as error:
            raise ModelError(f"{node.op_type} is not valid here: {error}") from None
    else:
        data = schema.get_function_with_opset_version(min(schema.function_opset_versions))  # type: ignore[attr-defined]
    body = FunctionProto.FromString(data)
    for name, attribute in schema.attributes.items():
        if attribute.default_value.type:
            body.attribute_proto.append(attribute.default_value)
            body.attribute_proto[-1].name = name
    return body if body.node else None


def bindings(function: FunctionProto, call: NodeProto) -> Bindings:
    return {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)}


def bound(node: NodeProto, given: Bindings, present: Sequence[bool]) -> NodeProto:
    """With the caller's attributes, and without the attributes and inputs that it left out."""
    inputs = [name if is_there else "" for name, is_there in zip(node.input, present, strict=True)]
    if inputs == node.input and not any(attribute.ref_attr_name for attribute in node.attribute):
        return node
    copy = NodeProto()
    copy.CopyFrom(node)
    copy.input[:] = inputs
    del copy.attribute[:]
    for attribute in node.attribute:
        value = given.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute
        if value is not None:
            copy.attribute.append(value)
            copy.attribute[-1].name = attribute.name
    return copy
