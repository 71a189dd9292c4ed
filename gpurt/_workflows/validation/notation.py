"""A model written as an expression, such as `op("Relu", op("Gemm", fed(5, 7), fixed(7, 3)))`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Range = tuple[float, float]


@dataclass(frozen=True)
class Random:
    """A float32 operand of uniform values."""

    source: Literal["input", "initializer", "node"]
    shape: tuple[int, ...]
    within: Range


@dataclass(frozen=True)
class Node:
    op_type: str
    # A list is an initializer: float32 if it holds a float, else int64. None is an absent input.
    operands: tuple["Node | Random | list[Any] | None", ...]
    attributes: Mapping[str, Any]
    outputs: int
    opset: int


# The nodes whose results are the graph's outputs, by the case's name.
Family = Mapping[str, Node | tuple[Node, ...]]


def fed(*shape: int, within: Range = (-1, 1)) -> Random:
    return Random("input", shape, within)


def fixed(*shape: int, within: Range = (-1, 1)) -> Random:
    return Random("initializer", shape, within)


def constant_node(*shape: int) -> Random:
    return Random("node", shape, (-1, 1))


def op(
    op_type: str,
    *operands: Node | Random | list[Any] | None,
    outputs: int = 1,
    opset: int = 18,
    **attributes: Any,
) -> Node:
    return Node(op_type, operands, attributes, outputs, opset)
