"""The table of operators, and what an operator's function is given.

A model runs on a stack of samples at once. So on the device every value has one more axis than the
file says, in front: its length is the number of samples, or 1 for what is the same in all. Whatever
an operator does to the file's axis 0, it never mixes samples.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from gpurt._api.tensor import Tensor
from gpurt._core.errors import ModelError
from gpurt._core.shapes import as_axis
from gpurt._tflite.constants import Constants, Stacks
from gpurt._tflite.graph import Node, Options, Value

F = TypeVar("F", bound=Callable[..., Tensor])

# The real numbers that each fused activation keeps its result between.
ACTIVATIONS = {
    "NONE": (-np.inf, np.inf),
    "RELU": (0, np.inf),
    "RELU6": (0, 6),
    "RELU_N1_TO_1": (-1, 1),
}


class Operator(NamedTuple):
    function: Callable[..., Tensor]  # Of a Call, and then of each input's Value.
    # A regular expression for the types, written as in "int8 int8 - int32 -> int8", where the
    # dash is an absent input.
    types: str
    constants: Sequence[int]  # The inputs that must be constant.
    obstacle: Callable[[Node], str]  # What else the node has that is not supported, or "".
    reads: int | None  # How many of the inputs matter, if not all do.


OPERATORS: dict[str, Operator] = {}


def plain_activation(node: Node) -> str:
    name = node.options.fused_activation_function
    return "" if name in ACTIVATIONS else f"the fused activation {name}"


def operator(
    *names: str,
    types: str,
    constants: Sequence[int] = (),
    obstacle: Callable[[Node], str] = plain_activation,
    reads: int | None = None,
) -> Callable[[F], F]:
    def register(function: F) -> F:
        OPERATORS.update(
            dict.fromkeys(names, Operator(function, types, constants, obstacle, reads))
        )
        return function

    return register


@dataclass
class Call:
    node: Node
    constants: Constants
    stacks: Stacks

    @property
    def options(self) -> Options:
        return self.node.options

    @property
    def out(self) -> Value:
        return self.node.outputs[0]

    def __getitem__(self, x: Value) -> Tensor:
        """Its stack."""
        return self.stacks[x]

    def aligned(self, *values: Value) -> list[Tensor]:
        """Stacks of one rank, so that the values' own axes broadcast together."""
        rank = max(len(x.shape) for x in values)
        return [self[x][(slice(None), *[None] * (rank - len(x.shape)))] for x in values]

    def merged(self, x: Value, rank: int) -> Tensor:
        """For layers that have a batch axis of their own: the samples, end to end along it."""
        require_rank(x, rank)
        return self[x].reshape(-1, *x.shape[1:])

    def clamp(self) -> tuple[int, int]:
        """The fused activation, in the output's stored units."""
        return stored_range(self.out, *ACTIVATIONS[self.options.fused_activation_function])


def unmerged(y: Tensor, batch: int) -> Tensor:
    return y.reshape(-1, batch, *y.shape[1:])


def stack_axis(call: Call, axis: int, rank: int) -> int:
    return 1 + as_axis(call.node.operator, axis, rank)


def stored_range(x: Value, low: float, high: float) -> tuple[int, int]:
    """The quotient is a float32, and its ties go away from zero."""
    with np.errstate(over="ignore"):
        steps = (np.array([low, high], np.float32) / np.float32(x.scale)).astype(np.float64)
    limits = np.iinfo(x.dtype)
    ends = np.clip(x.zero_point + np.trunc(steps + np.copysign(0.5, steps)), limits.min, limits.max)
    return int(ends[0]), int(ends[1])


def require_rank(x: Value, rank: int) -> None:
    if len(x.shape) != rank:
        raise ModelError(f"The tensor {x.name!r} needs {rank} axes, but its shape is {x.shape}.")
