"""Seeded values for the inputs of an ONNX model that a user leaves out, of a kind it can take."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, helper

from gpurt._core.dtypes import DType
from gpurt._core.errors import ArgumentError
from gpurt._core.spec import Shape
from gpurt._workflows.array_files import Array, Value
from gpurt._workflows.feeds import MadeUp
from gpurt._workflows.graphs import required_inputs
from gpurt._workflows.sizes import choose_shapes, tensor_type

_SEQUENCE_ITEMS = 2
_KEEP_VALUES = {"Cast", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Unsqueeze"}


def make_feeds(
    graph: GraphProto, given: Mapping[str, Value], sizes: Mapping[str, int], seed: int
) -> dict[str, MadeUp]:
    """A value for each input that is not `given`, which `sizes` may shape."""
    inputs = required_inputs(graph)
    shapes, rows = choose_shapes(inputs, given, sizes), _table_rows(graph)
    # Batches are [batch, length, ...] far more often than the other way round.
    length = min((shape[1] for shape in shapes.values() if len(shape) > 1), default=1)
    made = {}
    for at, each in enumerate(inputs):
        tensor = tensor_type(each.type)
        if each.name in given or tensor.elem_type == TensorProto.UNDEFINED:
            continue
        if not tensor.HasField("shape"):
            raise ArgumentError(
                f"the model does not say how many axes input {each.name!r} has, so it cannot be "
                f"random. Give it with --input {each.name}=FILE.npy."
            )
        dtype, shape = helper.tensor_dtype_to_np_dtype(tensor.elem_type), shapes[each.name]
        rng = np.random.default_rng([seed, at])  # So that giving one input changes no other.
        is_sequence = each.type.HasField("sequence_type")
        full = (_SEQUENCE_ITEMS, *shape) if is_sequence else shape
        try:
            values, how = _draw(each.name, dtype, full, rows.get(each.name), length, rng)
            array: Array = np.broadcast_to(values, full).astype(dtype)
        except (MemoryError, ValueError) as error:
            raise ArgumentError(
                f"cannot make input {each.name!r} of shape {shape}: {error}"
            ) from None
        made[each.name] = MadeUp(list(map(np.asarray, array)) if is_sequence else array, how)
    return made


def _draw(
    name: str, dtype: DType, shape: Shape, rows: int | None, length: int, rng: np.random.Generator
) -> tuple[Any, str]:
    def says(word: str) -> bool:
        return re.search(f"(?<![a-z])({word})(?![a-z])", name, re.IGNORECASE) is not None

    def below(limit: int) -> tuple[Any, str]:
        return rng.integers(limit, size=shape), f"random in [0, {limit})"

    if says("padding_mask") and dtype.kind == "b":  # PyTorch's marks what to ignore.
        return False, "all false"
    if says("masks?|scales?|speed"):
        return 1, "all ones"
    if dtype.kind == "b":
        return below(2)
    if dtype.kind not in "iu":
        # Logarithms, roots and variances can all take these.
        return rng.random(shape, np.float32), "random in [0, 1)"
    if says("positions?") and shape:
        return np.arange(shape[-1]) % (rows or shape[-1] or 1), "counting from 0"
    if rows:
        return below(min(rows, int(np.iinfo(dtype).max) + 1))
    if says("lens?|lengths?") and len(shape) <= 1:
        return length, f"all {length}"
    if dtype.itemsize == 1:
        return below(int(np.iinfo(dtype).max) + 1)
    # A lone integer is often a count or a divisor, and 0 and 1 are in range of almost anything.
    return (1, "all ones") if shape in ((), (1,)) else below(2)


def _table_rows(graph: GraphProto) -> dict[str, int]:
    """For each input that indexes tables of weights, as token ids do, the shortest one's length."""
    tables = {each.name: each.dims for each in graph.initializer}
    sources = {each.name: each.name for each in graph.input}
    rows: dict[str, int] = {}
    for node in graph.node:
        if node.op_type in _KEEP_VALUES and node.input[0] in sources:
            sources[node.output[0]] = sources[node.input[0]]
        elif node.op_type in ("Cast", "Identity") and node.input[0] in tables:
            tables[node.output[0]] = tables[node.input[0]]
        elif node.op_type == "Gather" and node.input[0] in tables and node.input[1] in sources:
            axis = next((each.i for each in node.attribute if each.name == "axis"), 0)
            dims, source = tables[node.input[0]], sources[node.input[1]]
            if -len(dims) <= axis < len(dims):
                rows[source] = min(dims[axis], rows.get(source, dims[axis]))
    return rows
