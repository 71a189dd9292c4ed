"""Messages that point at the line the user wrote."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpurt._compiler.sources import Source

_EXCERPT_CHARACTERS = 160


class Piece(NamedTuple):
    """Part of a rendered line, and the line of the template that it came from."""

    line: int
    text: str


def located(source: Source, line: int | None, message: str) -> str:
    if line is None:
        return f"{source.name}: {message}"
    lines = source.text.split("\n")
    excerpt = lines[line - 1].strip()[:_EXCERPT_CHARACTERS] if 0 < line <= len(lines) else ""
    return f"{source.name}:{line}: {message}" + (f"\n    {excerpt}" if excerpt else "")


def blamed_line(pieces: Sequence[Piece], message: str) -> int:
    """Whitespace control joins lines, so prefer the one that holds the token being quoted."""
    written = [piece for piece in pieces if piece.text.strip()] or pieces
    if token := re.match(r"'(\w+)'", message):
        written = [
            piece for piece in written if re.search(rf"\b{token[1]}\b", piece.text)
        ] or written
    return written[0].line
