"""Damages models, and judges what gpurt makes of them. `choose` picks one item of a sequence."""

from contextlib import suppress

import numpy as np
from onnx import AttributeProto, ModelProto, TensorProto, helper, numpy_helper

import gpurt
from gpurt._onnx.definition import OPERATORS

NUMBERS = (
    0,
    1,
    -1,
    2,
    3,
    -2,
    5,
    64,
    65,
    257,
    2**31 - 1,
    2**31,
    -(2**31),
    2**40,
    2**63 - 1,
    -(2**63),
)
FLOATS = (0.0, -1.0, 0.5, 1e-45, 3e38, np.inf, -np.inf, np.nan)
TYPES = (*TensorProto.DataType.values(), 99, -1)
SIZES = (1, 0, 2, 3, 7)


def damaged_bytes(data, choose):
    data = bytearray(data)
    for _ in range(choose((1, 1, 2, 4))):
        at, width = choose(range(len(data) + 1)), choose((1, 1, 1, 2, 4, 8))
        match choose(("byte", "byte", "number", "number", "copy", "drop", "cut")):
            case "byte":
                data[at : at + 1] = [choose(range(256))]
            case "number":
                at -= at % width
                data[at : at + width] = choose(NUMBERS).to_bytes(8, "little", signed=True)[:width]
            case "copy":
                data[at : at + width] = data[choose(range(len(data) + 1)) :][:width]
            case "drop":
                del data[at : at + width]
            case "cut":
                del data[at:]
    return bytes(data)


def damaged_graph(model, feeds, choose):
    """A copy of the model and of its feeds. Some of those become weights."""
    made, feeds = ModelProto.FromString(model.SerializeToString()), dict(feeds)
    for _ in range(choose((1, 1, 2, 3))):
        graph = choose([*_graphs(made.graph)])
        with suppress(_NothingToDamageError):
            choose(_DAMAGES)(made, graph, feeds, lambda items: _one_of(items, choose))
    weights = choose(((), feeds, [*feeds][1:]))
    for declared in [*made.graph.input]:
        if isinstance(x := feeds.get(declared.name), np.ndarray) and declared.name in weights:
            made.graph.initializer.append(numpy_helper.from_array(x, declared.name))
            made.graph.input.remove(declared)
            del feeds[declared.name]
    return made, feeds


def load_and_run(source, feeds, precision="float32"):
    """Raises for all but a result or an error of gpurt's, which must be fit to print."""
    try:
        session = gpurt.InferenceSession(source, precision=precision)
        session.run(None, {x.name: feeds.get(x.name, _zeros(x)) for x in session.get_inputs()})
    except gpurt.Error as error:
        if isinstance(error, gpurt.DeviceError | gpurt.CompileError) or not str(error).encode():
            raise
        return error
    return None


def _zeros(declared):
    shape = [size if isinstance(size, int) else 1 for size in declared.shape]
    with suppress(TypeError, ValueError):
        dtype = declared.type.removeprefix("tensor(")[:-1]
        return np.broadcast_to(np.zeros((), "float32" if dtype == "float" else dtype), shape)
    return None


class _NothingToDamageError(Exception):
    pass


def _one_of(items, choose):
    if not items:
        raise _NothingToDamageError
    return items[choose(range(len(items)))]


def _graphs(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)


def _edit_list(items, values, choose):
    at = choose(range(len(items) + 1))
    items[at : at + choose((1, 1, 0))] = [choose(values)] * choose((1, 1, 1, 0))


def _attribute(model, graph, feeds, choose):
    attribute = choose(choose(graph.node).attribute)
    attribute.i, attribute.f = choose(NUMBERS), choose(FLOATS)
    if attribute.type == AttributeProto.INTS:
        _edit_list(attribute.ints, NUMBERS, choose)
    elif attribute.type == AttributeProto.FLOATS:
        _edit_list(attribute.floats, FLOATS, choose)
    elif attribute.type == AttributeProto.STRING:
        attribute.s = attribute.s[choose(range(3)) :] + choose((b"", b"\xff", b"...", b",", b"->"))
    elif attribute.type == AttributeProto.TENSOR:
        _tensor(attribute.t, choose)
    kept = {AttributeProto.INT: "i", AttributeProto.FLOAT: "f"}.get(attribute.type)
    for field in {"i", "f"} - {kept}:
        attribute.ClearField(field)


def _new_attribute(model, graph, feeds, choose):
    node = choose(graph.node)
    name = choose([*choose(OPERATORS.get(node.op_type)).choices])
    number = choose(NUMBERS)
    value = choose((number, number, choose(FLOATS), [number] * choose((1, 2, 2, 4)), "", graph))
    attribute = helper.make_attribute(name, value)
    for same in [x for x in node.attribute if x.name == name]:
        node.attribute.remove(same)
    node.attribute.append(attribute)


def _attribute_kind(model, graph, feeds, choose):
    node = choose(graph.node)
    attribute = choose(node.attribute)
    match choose(("type", "reference", "absent")):
        case "type":
            attribute.type = choose(AttributeProto.AttributeType.values())
        case "reference":
            attribute.ref_attr_name = "other"
        case "absent":
            node.attribute.remove(attribute)


def _edge(model, graph, feeds, choose):
    names = ["", "", "new", *(x.name for x in graph.input), *choose(graph.node).output]
    node = choose(graph.node)
    _edit_list(choose((node.input, node.input, node.output)), names, choose)


def _operator(model, graph, feeds, choose):
    choose(graph.node).op_type = choose([*OPERATORS, "Constant"])


def _opset(model, graph, feeds, choose):
    choose(model.opset_import).version = choose(range(-1, 30))


def _declaration(model, graph, feeds, choose):
    declared = choose(choose((graph.input, graph.output)))
    match choose(("size", "dtype", "absent")):
        case "size":
            declared.type.tensor_type.shape.dim.add().dim_value = choose(NUMBERS)
            del declared.type.tensor_type.shape.dim[: choose((0, 1))]
        case "dtype":
            declared.type.tensor_type.elem_type = choose(TYPES)
        case "absent":
            declared.ClearField("type")


def _weight(model, graph, feeds, choose):
    _tensor(choose(graph.initializer), choose)


def _tensor(tensor, choose):
    if choose((True, False)):
        _edit_list(tensor.dims, NUMBERS, choose)
    else:
        tensor.data_type = choose(TYPES)


def _feed(model, graph, feeds, choose):
    """Gives a feed other sizes, indices or another dtype, and declares it so."""
    declared = choose([x for x in model.graph.input if isinstance(feeds.get(x.name), np.ndarray)])
    x, shape = feeds[declared.name].copy(), [*feeds[declared.name].shape]
    with np.errstate(all="ignore"):
        match choose(("shape", "value", "value", "dtype")):
            case "shape":
                _edit_list(shape, SIZES, choose)
                x = np.resize(x, shape)
            case "value":
                value = np.array(choose(FLOATS if x.dtype.kind == "f" else NUMBERS))
                x.flat[choose(range(x.size)) :: choose((1, x.size))] = value.astype(x.dtype)
            case "dtype":
                x = x.astype(choose(("f2", "f4", "f8", "i1", "u1", "i4", "i8", "u8", "?")))
    feeds[declared.name] = x
    kind = helper.np_dtype_to_tensor_dtype(x.dtype)
    declared.type.CopyFrom(helper.make_tensor_type_proto(kind, x.shape))


_DAMAGES = (
    *[_feed] * 4,
    *[_attribute, _new_attribute, _edge] * 2,
    *(_attribute_kind, _operator, _opset, _declaration, _weight),
)
