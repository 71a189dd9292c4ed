"""Reads layout tags: one outer letter for each axis, then blocks such as `16c`."""

import re
from collections.abc import Iterator
from functools import lru_cache
from string import ascii_lowercase

from gpurt._core.errors import ArgumentError
from gpurt._core.hints import pointing_at
from gpurt._core.layout import Block, Layout

# The letters that mark a kind of tag, the kind, and its letters in logical order. The first counts.
_KINDS = (
    ("lo", "RNN weights (with 'l' and 'o')", "ldigo"),
    ("l", "RNN state (with 'l' and no 'o')", "ldnc"),
    ("t", "a sequence (with 't')", "tnc"),
    ("o", "weights (with 'o')", "goidhw"),
    ("", "activations (with none of 'a', 'l', 't' and 'o')", "ncdhw"),
)
_LARGEST_TILE = 2**31 - 1  # The elements in all of a tag's blocks together.


class _BadTagError(Exception):
    """Its arguments are the position at fault and the rule."""


def as_layout(op: str, tag: object) -> Layout:
    if isinstance(tag, Layout):
        return tag
    if not isinstance(tag, str):
        raise ArgumentError(
            f"{op}: a layout tag is a string such as 'nChw4c', but got a {type(tag).__name__}."
        )
    try:
        return _parse(str.__str__(tag))  # The text itself, if it is an enum's member, say.
    except _BadTagError as error:
        position, rule = error.args
        raise ArgumentError(f"{op}: bad layout tag: {rule}\n{pointing_at(tag, position)}") from None


@lru_cache(maxsize=1024)
def _parse(tag: str) -> Layout:
    if stray := re.search("[^a-zA-Z0-9]", tag):
        raise _BadTagError(stray.start(), f"{stray[0]!a} is not an ASCII letter or digit.")
    spelled = "nChw4c" if tag.upper() == "NC4HW4" else tag
    # Case says nothing here that the blocks do not, and TVM writes every outer letter as a capital.
    outer = re.split("[0-9]", spelled)[0].lower()
    if not outer:
        raise _BadTagError(0, "a tag starts with one letter for each axis, as in 'nChw4c'.")
    axes = _logical_order(outer)
    return Layout(tag, tuple(map(axes.index, outer)), tuple(_blocks(spelled, axes)))


def _logical_order(outer: str) -> str:
    if "a" in outer:
        letters = ascii_lowercase[: len(outer)]
        kind = f"{len(outer)} abstract axes (with 'a')"
    else:
        kind, letters = next(row[1:] for row in _KINDS if set(row[0]) <= set(outer))
    for at, letter in enumerate(outer):
        if letter in outer[:at]:
            raise _BadTagError(at, f"axis '{letter}' comes twice, but each has one outer letter.")
        if letter not in letters:
            raise _BadTagError(
                at, f"'{letter}' is not among the letters of {kind}: {', '.join(letters)}."
            )
    return "".join(letter for letter in letters if letter in outer)


def _blocks(tag: str, axes: str) -> Iterator[Block]:
    tile = 1
    for block in re.compile("(?=.)([0-9]*)(.?)").finditer(tag, len(axes)):
        (number, letter), start, at = block.groups(), block.start(), block.start(2)
        if not number:
            raise _BadTagError(
                at, f"'{letter}' needs a size before it: only blocks can follow a block."
            )
        if number[0] == "0":
            raise _BadTagError(start, "a block's size is 1 or more, with no leading zero.")
        tile *= int(number[:11])  # Any longer number is too large as well.
        if tile > _LARGEST_TILE:
            raise _BadTagError(start, f"the blocks' sizes multiply to more than {_LARGEST_TILE:,}.")
        if not letter:
            raise _BadTagError(
                start, "a block's size needs its axis's letter after it, as in '4c'."
            )
        if letter.isupper():
            raise _BadTagError(
                at, "a block's letter is lower case, and blocks come last, as in 'NCHW4c'."
            )
        if letter not in axes:
            raise _BadTagError(
                at, f"a block splits one of the tag's axes ({', '.join(axes)}), not '{letter}'."
            )
        yield Block(axes.index(letter), int(number))
