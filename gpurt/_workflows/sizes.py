"""Chooses a size for each axis that a model's inputs leave open."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from onnx import TensorProto, TensorShapeProto, TypeProto, ValueInfoProto

from gpurt._core.spec import Shape
from gpurt._workflows.array_files import Value
from gpurt._workflows.feeds import require_symbols

_LENGTH = 16
_IMAGE_SIDE = 64  # Survives the five halvings of most networks.
_AUDIO_SAMPLES = 4000  # The first layers of a speech model take hundreds for each step.
_NAMES_AUDIO = re.compile(r"audio|wave|speech|input_values", re.IGNORECASE)
_NAMES_A_LENGTH = re.compile(r"seq|len|time|token", re.IGNORECASE)
_INTEGERS = (TensorProto.INT32, TensorProto.INT64)


def tensor_type(kind: TypeProto) -> TypeProto.Tensor:
    """That of a tensor, or of a sequence's items."""
    return (kind.sequence_type.elem_type if kind.HasField("sequence_type") else kind).tensor_type


def choose_shapes(
    inputs: Sequence[ValueInfoProto], given: Mapping[str, Value], chosen: Mapping[str, int]
) -> dict[str, Shape]:
    """A symbol's size comes from the `given` inputs, else from `chosen`, else is a small one."""
    axes = {each.name: tensor_type(each.type).shape.dim for each in inputs}
    sizes = _default_sizes(inputs)
    require_symbols(chosen, sizes)
    fixed = dict(chosen)
    for name, value in given.items():
        if isinstance(value, np.ndarray) and value.ndim == len(axes.get(name, ())):
            for at, axis in enumerate(axes.get(name, ())):
                if symbol := _symbol(name, at, axis):
                    fixed[symbol] = value.shape[at]
    sizes |= fixed
    sizes |= {symbol: _derived(symbol, sizes) for symbol in sizes if symbol not in fixed}
    return {
        name: tuple(sizes.get(_symbol(name, at, a), a.dim_value) for at, a in enumerate(dims))
        for name, dims in axes.items()
    }


def _symbol(input_name: str, at: int, axis: TensorShapeProto.Dimension) -> str:
    """What `--dim` calls an axis; nothing if its size is fixed."""
    if axis.HasField("dim_value") and axis.dim_value >= 0:
        return ""
    return axis.dim_param if axis.dim_param not in ("", "?", "None") else f"{input_name}[{at}]"


def _default_sizes(inputs: Sequence[ValueInfoProto]) -> dict[str, int]:
    # A decoder that has a cache takes one token, which brings the cache to its full length.
    decodes = any("past" in each.name for each in inputs)
    sizes: dict[str, int] = {}
    for each in inputs:
        tensor = tensor_type(each.type)
        rank = len(tensor.shape.dim)
        holds_tokens = tensor.elem_type in _INTEGERS and "mask" not in each.name
        for at, axis in enumerate(tensor.shape.dim):
            symbol = _symbol(each.name, at, axis)
            is_length = _NAMES_A_LENGTH.search(symbol) is not None
            is_batch = "batch" in symbol.lower() or (at == 0 and rank > 1 and not is_length)
            if is_batch or (decodes and holds_tokens):
                size = 1
            elif "past" in symbol or "past" in each.name:
                size = _LENGTH - 1
            elif rank == 4 and not is_length:
                size = 3 if at == 1 and "channel" in symbol.lower() else _IMAGE_SIDE
            else:
                size = _LENGTH
            sizes[symbol] = min(size, sizes.get(symbol, size))
    for each in inputs:
        axes = tensor_type(each.type).shape.dim
        if _NAMES_AUDIO.search(each.name) and len(axes) == 2:
            sizes[_symbol(each.name, 1, axes[1])] = _AUDIO_SAMPLES
    sizes.pop("", None)
    return sizes


def _derived(symbol: str, sizes: Mapping[str, int]) -> int:
    """Exporters write sums, such as 'past_sequence_length + 1', where a name should be."""
    terms = [term.strip() for term in symbol.split("+")]
    if symbol == "total_sequence_length":
        terms = ["past_sequence_length", "sequence_length"]
    if len(terms) == 1 or not all(term in sizes or term.isdecimal() for term in terms):
        return sizes[symbol]
    return sum(sizes[term] if term in sizes else int(term) for term in terms)
