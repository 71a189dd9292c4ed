"""Sequences, which are lists of tensors, and optional values, which may be None."""

from typing import Any

import numpy as np

from gpurt import _api as xp
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import int64
from gpurt._core.errors import ArgumentError, IndexingError
from gpurt._core.model_limits import TENSORS
from gpurt._core.shapes import as_axis
from gpurt._onnx.definition import Host, Operand, operator
from gpurt._onnx.operators.slicing import pieces


def _position(op: str, position: int, length: int, *, past_end: bool = False) -> int:
    if not -length <= position < length + past_end:
        raise IndexingError(f"{op}: position {position} is outside a sequence of {length}.")
    return position + length if position < 0 else position


@operator("SequenceEmpty", "SequenceConstruct", eager=True)
def construct(*tensors: Tensor, dtype: int = 1) -> list[Tensor]:
    return list(tensors)


@operator("SequenceLength", eager=True)
def length(sequence: Operand) -> Host:
    return np.array(len(sequence), int64)


@operator("SequenceAt", eager=True)
def element(sequence: Operand, position: int) -> Any:
    return sequence[_position("SequenceAt", position, len(sequence))]


@operator("SequenceInsert", eager=True)
def insert(sequence: Operand, x: Tensor, position: int | None = None) -> list[Tensor]:
    at = len(sequence) if position is None else position
    at = _position("SequenceInsert", at, len(sequence), past_end=True)
    return [*sequence[:at], x, *sequence[at:]]


@operator("SequenceErase", eager=True)
def erase(sequence: Operand, position: int = -1) -> list[Tensor]:
    at = _position("SequenceErase", position, len(sequence))
    return [*sequence[:at], *sequence[at + 1 :]]


@operator("SplitToSequence", eager=True)
def split(x: Tensor, split: Operand = None, *, axis: int = 0, keepdims: int = 1) -> list[Tensor]:
    axis = as_axis("SplitToSequence", axis, x.ndim)
    if split is None or not split.ndim:
        size = 1 if split is None else split.item()
        whole, rest = divmod(x.shape[axis], size)
        TENSORS.require(whole)
        sizes = [size] * whole + [rest] * bool(rest)
    else:
        TENSORS.require(split.size)
        sizes = split.tolist()
    if split is None and not keepdims:
        return list(xp.unstack(x, axis=axis))
    return list(pieces("SplitToSequence", x, axis, tuple(sizes)))


@operator("ConcatFromSequence", eager=True)
def concat(sequence: Operand, *, axis: int, new_axis: int = 0) -> Tensor:
    return (xp.stack if new_axis else xp.concat)(sequence, axis=axis)


@operator("Optional")
def optional(x: Operand = None, *, type: str = "") -> Any:
    return x


@operator("OptionalHasElement")
def has_element(x: Operand = None) -> Host:
    return np.array(x is not None)


@operator("OptionalGetElement")
def get_element(x: Operand = None) -> Any:
    if x is None:
        raise ArgumentError("OptionalGetElement: the optional value is empty. Feed one.")
    return x
