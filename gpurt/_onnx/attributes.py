"""A node's attributes as Python values, which do not keep the model alive."""

from typing import Any

import numpy as np
from onnx import AttributeProto, NodeProto, SparseTensorProto, TensorProto, TypeProto, defs, helper

from gpurt._core.errors import ModelError
from gpurt._onnx.support import require_form
from gpurt._onnx.types import type_name
from gpurt._onnx.weights import Weight, Weights

_CONSTANT = defs.get_schema("Constant")
_LITERAL_DTYPES = {"value_float": np.float32, "value_int": np.int64, "value_string": object}


def attribute_value(attribute: AttributeProto, weights: Weights) -> Any:
    """For any attribute but a graph."""

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(plain, value))
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        if isinstance(value, TensorProto | SparseTensorProto):
            return weights.take_loaded(value)
        return type_name(value) if isinstance(value, TypeProto) else value

    return plain(helper.get_attribute_value(attribute))


def constant_value(node: NodeProto, weights: Weights) -> Weight:
    """That of a Constant node, in any opset's form."""
    require_form(_CONSTANT, node)
    if len(node.attribute) == 1 and len(node.output) == 1:
        (attribute,) = node.attribute
        if attribute.type in (AttributeProto.TENSOR, AttributeProto.SPARSE_TENSOR):
            return weights.take(helper.get_attribute_value(attribute))
        if dtype := _LITERAL_DTYPES.get(str(attribute.name).removesuffix("s")):
            return np.array(attribute_value(attribute, weights), dtype)
    names = [attribute.name for attribute in node.attribute]
    raise ModelError(f"Constant needs one value and one output, but has {names} and {node.output}.")
