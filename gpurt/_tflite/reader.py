"""Copies a .tflite file's tables into a Graph. No other module touches the flatbuffer."""

import struct
from collections.abc import Container, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import tflite
from flatbuffers.number_types import Int32Flags
from numpy.typing import DTypeLike, NDArray

from gpurt._core.declarations import ModelMetadata
from gpurt._core.errors import Error, ModelError
from gpurt._core.model_files import content_of, opened
from gpurt._core.model_limits import NODES, TENSORS, UNPACKED_BYTES, LimitError, Tally
from gpurt._tflite.graph import Graph, Node, Options, Value

T = TypeVar("T")

_ABSENT, _CODE_SLOT = -1, 10
_INT_BYTES = 40  # What Python takes for a number in a list.
# flatbuffers checks nothing, so a wrong offset shows as one of these.
_OUT_OF_BOUNDS = (struct.error, IndexError, OverflowError, TypeError, ValueError)
_ENUMS = {
    "fused_activation_function": tflite.ActivationFunctionType,
    "padding": tflite.Padding,
    "quantized_bias_type": tflite.TensorType,
    "weights_format": tflite.FullyConnectedOptionsWeightsFormat,
}


class File(NamedTuple):
    graph: Graph  # The first, which is the one that runs.
    graph_count: int
    metadata: ModelMetadata


def read(source: Any) -> File:
    data, name = content_of(opened(source))
    try:
        return _file(data)
    except LimitError as error:
        raise LimitError(f"{name} is corrupt, or too large. {error}") from None
    except Error as error:
        fault = str(error)
    except _OUT_OF_BOUNDS:
        fault = "it points outside itself"
    raise ModelError(
        f"{name} is a truncated or corrupt TFLite file: {fault}. Download or convert it again."
    )


def _file(data: bytes | memoryview) -> File:
    model = tflite.Model.GetRootAs(data)
    if not model.SubgraphsLength():
        raise ModelError("it has no graph")
    main = model.Subgraphs(0)
    _require_within_limits(model, main, data)
    operators = [_operator(code) for code in _tables(model, "OperatorCodes")]
    buffers = [_buffer(buffer, data) for buffer in _tables(model, "Buffers")]
    tensors = _tables(main, "Tensors")
    edges = [at for field in ("Inputs", "Outputs") for at in _vector(main, field, np.int32)]
    names = _names(tensors, {*edges})
    values = [_value(x, at, names[at], buffers) for at, x in enumerate(tensors)]
    nodes = [_node(*pair, operators, values) for pair in enumerate(_tables(main, "Operators"))]
    graph = Graph(_listed(main, "Inputs", values), tuple(nodes), _listed(main, "Outputs", values))
    metadata = ModelMetadata(
        graph_name=_text(main.Name()),
        description=_text(model.Description()),
        custom_metadata_map={
            _text(entry.Name()): _text(_item("buffer", buffers, entry.Buffer()).tobytes())
            for entry in _tables(model, "Metadata")
        },
    )
    return File(graph, model.SubgraphsLength(), metadata)


def _require_within_limits(model: Any, main: Any, data: bytes | memoryview) -> None:
    """Any number of tables may point to one vector, of which each then gets a copy."""
    NODES.require(max(main.OperatorsLength(), model.OperatorCodesLength()))
    TENSORS.require(max(main.TensorsLength(), model.BuffersLength(), model.MetadataLength()))
    TENSORS.require(main.InputsLength() + main.OutputsLength())
    copies = Tally(UNPACKED_BYTES)
    for x in _tables(main, "Tensors"):
        copies.add(len(x.Name() or b"") + _INT_BYTES * x.ShapeLength())
    for x in _tables(main, "Operators"):
        copies.add(_INT_BYTES * (x.InputsLength() + x.OutputsLength()))
    for x in _tables(model, "OperatorCodes"):
        copies.add(len(x.CustomCode() or b""))
    for x in _tables(model, "Metadata"):
        buffer = model.Buffers(_item("buffer", range(model.BuffersLength()), x.Buffer()))
        copies.add(len(x.Name() or b"") + _buffer(buffer, data).size)


def _operator(code: Any) -> str:
    # Of two fields, the larger counts. The package's BuiltinCode() trusts the old one too much.
    number = max(code.DeprecatedBuiltinCode(), code._tab.GetSlot(_CODE_SLOT, 0, Int32Flags))
    code.Version()  # Often the last thing in the file, so reading it shows a cut.
    name = _enum_name(tflite.BuiltinOperator, number)
    if name != "CUSTOM":
        return name
    custom = _text(code.CustomCode())
    return f"{custom!r} ({'flex' if custom.startswith('Flex') else 'custom'})"


def _buffer(buffer: Any, data: bytes | memoryview) -> NDArray[np.uint8]:
    if buffer.Offset() > 1:  # Large models keep their weights after the flatbuffer.
        return np.frombuffer(data, np.uint8, buffer.Size(), buffer.Offset())
    return _vector(buffer, "Data", np.uint8)


def _names(tensors: Sequence[Any], edges: Container[int]) -> dict[int, str]:
    """Feeds go by name, but a file may leave names out or repeat them. Its edges choose first."""
    given = [_text(tensor.Name()) for tensor in tensors]
    owners: dict[str, int] = {}
    for at in sorted(range(len(given)), key=lambda at: at not in edges):
        owners.setdefault(given[at], at)
    names = {at: name for name, at in owners.items() if name}
    for at, name in enumerate(given):
        while at not in names:
            name = f"{name or 'tensor'}_{at}"
            if owners.setdefault(name, at) == at:
                names[at] = name
    return names


def _value(tensor: Any, index: int, name: str, buffers: Sequence[NDArray[np.uint8]]) -> Value:
    quantization, shape = tensor.Quantization(), tuple(_vector(tensor, "Shape", np.int32).tolist())
    data = _item("buffer", buffers or [np.zeros(0, np.uint8)], tensor.Buffer())
    return Value(
        index,
        name,
        _enum_name(tflite.TensorType, tensor.Type()).lower(),
        shape,
        _vector(quantization, "Scale", np.float32),
        _vector(quantization, "ZeroPoint", np.int64),
        quantization.QuantizedDimension() if quantization else 0,
        data if data.size or 0 in shape else None,
        tensor.IsVariable(),
        is_sparse=tensor.Sparsity() is not None,
        has_other_quantization=bool(quantization and quantization.DetailsType()),
    )


def _node(position: int, table: Any, operators: Sequence[str], values: Sequence[Value]) -> Node:
    indices = _vector(table, "Inputs", np.int32).tolist()
    while indices and indices[-1] == _ABSENT:
        indices.pop()
    return Node(
        position,
        _item("operator code", operators, table.OpcodeIndex()),
        tuple(None if at == _ABSENT else _item("tensor", values, at) for at in indices),
        _listed(table, "Outputs", values),
        _options(table),
    )


def _options(operator: Any) -> Options:
    kind = getattr(tflite, _enum_name(tflite.BuiltinOptions, operator.BuiltinOptionsType()), None)
    if kind is None or (place := operator.BuiltinOptions()) is None:
        return Options()
    table, found = kind(), dict[str, Any]()
    table.Init(place.Bytes, place.Pos)
    for name in Options._fields:
        if getter := getattr(table, name.title().replace("_", ""), None):
            found[name] = _enum_name(_ENUMS[name], getter()) if name in _ENUMS else getter()
    return Options(**found)


def _tables(table: Any, field: str) -> list[Any]:
    return [getattr(table, field)(at) for at in range(getattr(table, f"{field}Length")())]


def _vector(table: Any, field: str, dtype: DTypeLike) -> NDArray[Any]:
    if table is None or getattr(table, f"{field}IsNone")():
        return np.zeros(0, dtype)
    return np.asarray(getattr(table, f"{field}AsNumpy")(), dtype)


def _listed(table: Any, field: str, values: Sequence[Value]) -> tuple[Value, ...]:
    return tuple(_item("tensor", values, at) for at in _vector(table, field, np.int32).tolist())


def _item(what: str, items: Sequence[T], at: int) -> T:
    if not 0 <= at < len(items):
        raise ModelError(f"it refers to {what} {at}, but has {len(items)}")
    return items[at]


def _enum_name(enum: type, number: int) -> str:
    """A file may be newer than the schema."""
    return next((name for name, x in vars(enum).items() if x == number), f"number {number}")


def _text(raw: bytes | None) -> str:
    return (raw or b"").rstrip(b"\0").decode(errors="replace")
