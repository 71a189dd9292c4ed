"""Holds every definition to its schemas: the inputs, the attributes and the dtypes."""

import inspect
from collections import defaultdict
from functools import cache

import numpy as np
import pytest
from onnx import defs, helper, shape_inference

import gpurt
from gpurt._core.dtypes import DTYPES
from gpurt._graph.capture import Recorder, recording
from gpurt._onnx import support
from gpurt._onnx.definition import OPERATORS
from gpurt._onnx.program import NeedsDataError
from gpurt._onnx.types import type_name
from gpurt.onnx import backend
from tests.onnx.support import model
from tools.onnx_cases import cases, on_host

# Their functions work these defaults out, as from the opset or from an input's dtype.
DERIVED = {
    *((name, "axis") for name in ("DFT", "Hardmax", "LogSoftmax", "Softmax")),
    *(("Clip", "min"), ("Clip", "max"), ("GridSample", "mode"), ("RNN", "activations")),
    *(("RandomNormal", "dtype"), ("RandomUniform", "dtype")),
}
BY_NAME = {
    type_name(helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), None)): dtype
    for dtype in DTYPES
}


def in_force(name):
    schemas = (support.schema_of(name, opset) for opset in range(9, defs.onnx_opset_version() + 1))
    return {schema.since_version: schema for schema in schemas if schema}.values()


def as_attribute(value):
    return helper.get_attribute_value(helper.make_attribute("any", value))


@pytest.mark.parametrize("name", sorted(OPERATORS))
def test_takes_each_input_and_attribute_with_its_default(name):
    for schema in in_force(name):
        definition = support.definition_of(schema)
        assert len(definition.roles(len(schema.inputs))) == len(schema.inputs)
        parameters = inspect.signature(definition.function).parameters
        for formal, taken in zip(schema.inputs, definition.inputs, strict=False):
            if formal.option == formal.option.Optional:
                assert parameters[taken.name].default is not inspect.Parameter.empty
        for attribute in schema.attributes.values():
            default = parameters[support.parameter_name(attribute.name)].default
            assert attribute.required or default is not inspect.Parameter.empty
            if attribute.default_value.type and (name, attribute.name) not in DERIVED:
                want = helper.get_attribute_value(attribute.default_value)
                assert as_attribute(default) == want, (schema.since_version, attribute.name)


@cache
def examples():
    """By operator, ONNX's cases of one node that take tensors alone, and load."""
    found = defaultdict(list)
    for case in cases().values():
        (first, *others), (given, _) = case.model.graph.node, on_host(case.data_sets[0])
        plain = all(isinstance(x, np.ndarray) and x.dtype in DTYPES for x in given)
        has_body = any(x.HasField("g") for x in first.attribute)
        if plain and not (others or has_body) and backend.is_compatible(case.model):
            found[first.op_type].append(case)
    return found


def retyped(case):
    """The case's node, with the inputs of each type parameter in each dtype that it allows."""
    (node,), opset = case.model.graph.node, case.model.opset_import[0].version
    schema, (arrays, _) = defs.get_schema(node.op_type, opset), on_host(case.data_sets[0])
    given = {x.name: array for x, array in zip(case.model.graph.input, arrays, strict=True)}
    formals = [*schema.inputs, *schema.inputs[-1:] * len(node.input)]
    for constraint in schema.type_constraints:
        pairs = zip(node.input, formals, strict=False)
        names = [x for x, formal in pairs if x and formal.type_str == constraint.type_param_str]
        for kind in sorted(BY_NAME.keys() & constraint.allowed_type_strs) if names else ():
            with np.errstate(all="ignore"):
                feeds = given | {name: given[name].astype(BY_NAME[kind]) for name in names}
            yield model([node], feeds, filter(None, node.output), opset=opset), feeds


def captured(session, feeds):
    """Stand-ins for the outputs, where that will do, since they need no pipelines."""
    tensors = {name: gpurt.constant(x) for name, x in feeds.items()}
    try:
        with recording(Recorder()):
            return session.run(None, tensors, to_host=False)
    except NeedsDataError:
        return session.run(None, feeds)


# The width of these ones' input goes with an attribute, or with the data.
@pytest.mark.sampled(every=4)
@pytest.mark.parametrize("name", sorted(examples().keys() - {"BitCast", "Unpack"}))
def test_each_allowed_dtype_gives_the_inferred_one(vulkan_device, name):
    case = max(examples()[name], key=lambda x: len(x.model.graph.input))
    for made, feeds in retyped(case):
        try:
            declared = shape_inference.infer_shapes(made, True, strict_mode=True).graph.output
        except shape_inference.InferenceError:
            continue  # An attribute rules this dtype out.
        for y, output in zip(captured(gpurt.InferenceSession(made), feeds), declared, strict=True):
            if want := output.type.tensor_type.elem_type:
                assert helper.np_dtype_to_tensor_dtype(y.dtype) == want
