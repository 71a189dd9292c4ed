"""Brings a model's external data into memory, by the rules that a session finds it by."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from onnx import ModelProto, TensorProto

from gpurt._core.model_files import ModelFiles
from gpurt._onnx.weights import Weights, loaded
from gpurt._workflows.array_files import Array
from gpurt._workflows.graphs import nested


def embed_all(model: ModelProto, file: Path) -> None:
    """`file` is the one that the model, or the whole that it is a part of, was read from."""
    _embed(chain(model.graph.initializer, _held_by_nodes(model)), file)


def read_initializers(model: ModelProto, file: Path) -> dict[str, Array]:
    """Embeds all but the main graph's, so that a model of over 2 GiB can still be serialized."""
    _embed(_held_by_nodes(model), file)
    return {tensor.name: array for tensor, array in _read(model.graph.initializer, file)}


def _held_by_nodes(model: ModelProto) -> Iterator[TensorProto]:
    outer = chain(model.graph.node, *(function.node for function in model.functions))
    for node in chain.from_iterable(map(nested, outer)):
        for attribute in node.attribute:
            yield from (attribute.t, *attribute.g.initializer)


def _read(tensors: Iterable[TensorProto], file: Path) -> Iterator[tuple[TensorProto, Array]]:
    external = (tensor for tensor in tensors if tensor.data_location == TensorProto.EXTERNAL)
    return ((tensor, loaded(Weights(ModelFiles(file)).take(tensor))) for tensor in external)


def _embed(tensors: Iterable[TensorProto], file: Path) -> None:
    for tensor, array in _read(tensors, file):
        tensor.raw_data = array.tobytes()
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
