"""Where a blocked layout puts each element, by arithmetic alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from string import ascii_lowercase
from typing import NamedTuple

from gpurt._core.errors import IndexingError, ShapeError
from gpurt._core.hints import pointing_at
from gpurt._core.shapes import as_shape, integers
from gpurt._core.spec import Shape, ceil_div, round_up


class Block(NamedTuple):
    axis: int
    size: int


class Digit(NamedTuple):
    """Adds `index[axis] // weight % extent * stride` to an element's offset."""

    axis: int
    weight: int
    extent: int
    stride: int


@dataclass(frozen=True, repr=False)
class Layout:
    """What its `tag` means. Make one with `parse`. Spellings of one layout compare equal.

    Shapes and indices are in logical order, whatever the tag: `nhwc` takes (N, C, H, W).
    """

    tag: str = field(compare=False)
    _order: Shape  # The outer axes, slowest first.
    _blocks: tuple[Block, ...]

    @property
    def ndim(self) -> int:
        """The number of logical axes, which blocks do not add to."""
        return len(self._order)

    @property
    def abstract(self) -> str:
        """The tag in the letters a, b, c, ...: `aBcd4b` for `nChw4c`."""
        blocked = {ascii_lowercase[axis] for axis, _ in self._blocks}
        outer = (ascii_lowercase[axis] for axis in self._order)
        blocks = (f"{size}{ascii_lowercase[axis]}" for axis, size in self._blocks)
        return "".join([*(c.upper() if c in blocked else c for c in outer), *blocks])

    def __repr__(self) -> str:
        return f"<Layout {self.tag} = {self.abstract}>"

    def __str__(self) -> str:
        return self.tag

    def padded_shape(self, shape: Sequence[int]) -> Shape:
        """`shape`, with each axis rounded up to whole blocks."""
        sizes = logical_shape("padded_shape", self, shape)
        return tuple(round_up(size, _span(self, axis)) for axis, size in enumerate(sizes))

    def size(self, shape: Sequence[int]) -> int:
        """The elements in a buffer, padding included."""
        return prod(self.padded_shape(logical_shape("size", self, shape)))

    def offset(self, index: Sequence[int], shape: Sequence[int]) -> int:
        """Where an element is in the buffer, counted in elements."""
        sizes, at = logical_shape("offset", self, shape), integers("offset", "index", index)
        if len(at) != len(sizes) or not all(0 <= i < n for i, n in zip(at, sizes, strict=True)):
            raise IndexingError(
                f"offset: index {at} is not within shape {sizes}. Give one integer for each axis, "
                "from 0 to one less than its size."
            )
        return sum(at[d.axis] // d.weight % d.extent * d.stride for d in digits(self, sizes))


def _span(layout: Layout, axis: int) -> int:
    return prod(block.size for block in layout._blocks if block.axis == axis)


def digits(layout: Layout, shape: Shape) -> list[Digit]:
    """From the fastest to the slowest."""
    outer = [Block(axis, ceil_div(shape[axis], _span(layout, axis))) for axis in layout._order]
    found, weights, stride = [], [1] * len(shape), 1
    for axis, extent in reversed([*outer, *layout._blocks]):
        found.append(Digit(axis, weights[axis], extent, stride))
        weights[axis] *= extent
        stride *= extent
    return found


def logical_shape(op: str, layout: Layout, shape: Sequence[int]) -> Shape:
    sizes = as_shape(op, shape)
    if len(sizes) != layout.ndim:
        raise ShapeError(
            f"{op}: a tag has one outer letter for each axis, but this one has {layout.ndim} and "
            f"shape {sizes} has {len(sizes)}. Give the logical shape, with no axes for blocks.\n"
            + pointing_at(layout.tag, _outer_letter(layout, len(sizes)))
        )
    return sizes


def _outer_letter(layout: Layout, count: int) -> int:
    """The position of the outer letter that follows `count` others, or of the last one."""
    letters = [at for at, character in enumerate(layout.tag) if character.isalpha()]
    return letters[min(count, layout.ndim - 1)]
