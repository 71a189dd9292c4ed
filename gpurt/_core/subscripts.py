"""Reads `einsum`'s subscripts into a label for each axis."""

from collections import Counter
from collections.abc import Sequence
from types import EllipsisType
from typing import Any, NamedTuple, NoReturn

from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.hints import pointing_at
from gpurt._core.shapes import integer
from gpurt._core.spec import Shape

# A letter or a sublist's number. The axes under an ellipsis are -1 for the last, -2, and so on.
Label = str | int
Labels = tuple[Label, ...]
_Written = list[Label | EllipsisType]


class Subscripts(NamedTuple):
    inputs: list[_Written]
    output: _Written | None  # None leaves it implicit.

    def expand(self, shapes: Sequence[Shape]) -> tuple[list[Labels], Labels]:
        """The labels of each operand's axes and of the result's, once they are known to agree."""
        if len(shapes) != len(self.inputs):
            raise ArgumentError(
                f"einsum: the subscripts are for {len(self.inputs)} operands, but {len(shapes)} "
                "were given."
            )
        spare = [_spare_axes(at, self.inputs[at], shape) for at, shape in enumerate(shapes)]
        inputs = list(map(_expanded, self.inputs, spare))
        _require_agreement(inputs, shapes)
        return inputs, _expanded(self._output(max(spare)), max(spare))

    def _output(self, spare: int) -> _Written:
        counts = Counter(label for term in self.inputs for label in term if label is not ...)
        if self.output is None:
            return [..., *sorted(label for label, count in counts.items() if count == 1)]
        for label in self.output:
            if label is not ... and (label not in counts or self.output.count(label) > 1):
                fault = "appears twice" if label in counts else "is in no operand"
                raise ArgumentError(f"einsum: the output's subscript {label!r} {fault}.")
        if spare and ... not in self.output:
            raise ShapeError(
                f"einsum: '...' stands for {spare} axes of an operand, so the output needs it too."
            )
        return self.output


def parse(text: str) -> Subscripts:
    def refuse(at: int, fault: str) -> NoReturn:
        raise ArgumentError(f"einsum: {fault}:\n{pointing_at(text, at)}")

    terms: list[_Written] = [[]]
    at, explicit = 0, False
    while at < len(text):
        token = next((word for word in ("...", "->") if text.startswith(word, at)), text[at])
        if token in (",", "->"):
            if explicit:
                refuse(at, f"there is one output, so {token!r} cannot follow '->'")
            explicit = token == "->"
            terms.append([])
        elif token == "...":
            if ... in terms[-1]:
                refuse(at, "a term has at most one '...'")
            terms[-1].append(...)
        elif token.isascii() and token.isalpha():
            terms[-1].append(token)
        elif not token.isspace():
            refuse(at, f"subscripts are letters, '...', ',' and '->', but this is {token!r}")
        at += len(token)
    return Subscripts(terms[:-1], terms[-1]) if explicit else Subscripts(terms, None)


def parse_sublists(arguments: tuple[Any, ...]) -> tuple[Subscripts, tuple[Any, ...]]:
    """From operands that alternate with their sublists, and perhaps the output's at the end."""
    if len(arguments) < 2:
        raise ArgumentError(
            "einsum: takes subscripts and operands, as in einsum('ij,j->i', a, b), or each operand "
            "and then its sublist, as in einsum(a, [0, 1], b, [1], [0])."
        )
    output = _sublist(arguments[-1]) if len(arguments) % 2 else None
    return Subscripts(list(map(_sublist, arguments[1::2])), output), arguments[:-1:2]


def _sublist(given: Any) -> _Written:
    if not isinstance(given, list | tuple | range):
        raise ArgumentError(
            f"einsum: without a string of subscripts first, each operand is followed by a list of "
            f"integers, but got a {type(given).__name__}."
        )
    term = [item if item is ... else integer("einsum", "a subscript", item) for item in given]
    if term.count(...) > 1 or any(item is not ... and item < 0 for item in term):
        raise ArgumentError(
            f"einsum: a sublist has integers from 0 up and at most one Ellipsis, but got {given}."
        )
    return list(term)


def _spare_axes(position: int, term: _Written, shape: Shape) -> int:
    """How many axes the term's ellipsis stands for."""
    named = len(term) - (... in term)
    if named > len(shape) or (named < len(shape) and ... not in term):
        raise ShapeError(
            f"einsum: operand {position} has shape {shape}, but its subscripts name {named} axes. "
            "Give each axis one, or let '...' stand for the rest."
        )
    return len(shape) - named


def _expanded(term: _Written, spare: int) -> Labels:
    return tuple(label for item in term for label in (range(-spare, 0) if item is ... else [item]))


def _require_agreement(inputs: Sequence[Labels], shapes: Sequence[Shape]) -> None:
    known: dict[Label, tuple[int, int]] = {}  # To a size other than 1, and the operand that has it.
    for position, (labels, shape) in enumerate(zip(inputs, shapes, strict=True)):
        for label, size in zip(labels, shape, strict=True):
            if size != shape[labels.index(label)]:
                raise ShapeError(
                    f"einsum: subscript {label!r} repeats in operand {position} for a diagonal, "
                    f"so its axes must be equally long, but the shape is {shape}."
                )
            if size != 1 and known.setdefault(label, (size, position))[0] != size:
                other_size, other = known[label]
                hidden = isinstance(label, int) and label < 0
                name = f"axis {label} of '...'" if hidden else f"subscript {label!r}"
                raise ShapeError(
                    f"einsum: {name} has size {other_size} in operand {other}, of shape "
                    f"{shapes[other]}, but {size} in operand {position}, of shape {shape}. Sizes "
                    "must be equal or 1."
                )
