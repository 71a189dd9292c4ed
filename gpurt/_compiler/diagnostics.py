"""Messages that point at the line the user wrote."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpurt._compiler.sources import COMMENT, STRING, Source
from gpurt._core.text import NOT_UTF8, UNREADABLE

MAX_MESSAGES = 8

_EXCERPT_CHARACTERS = 160
_NOISE = re.compile(r"\s*|\d+ (warning|error)s? .*generated\.|.*'' : compilation terminated\s*")
_CONTINUATION = re.compile(r"\n\S+: (?=GL_\w+$)", re.MULTILINE)


class Piece(NamedTuple):
    """Part of a rendered line, and the line of the template that it came from."""

    line: int
    text: str


def log_entries(log: str, *, failed: bool) -> list[str]:
    """What is worth reading in shaderc's log: for each line of source, the first complaint."""
    lines = [line for line in _CONTINUATION.sub(" ", log).split("\n") if not _NOISE.fullmatch(line)]
    if failed:
        lines = [line for line in lines if ": warning: " not in line] or lines
    by_place: dict[str, str] = {}
    for line in lines:
        place = re.match(r"\S+:\d+:", line)
        by_place.setdefault(place[0] if place else line, line)
    return list(by_place.values())[:MAX_MESSAGES]


def located(source: Source, line: int | None, message: str) -> str:
    if line is None:
        return f"{source.name}: {message}"
    lines = source.text.split("\n")
    text = lines[line - 1] if 0 < line <= len(lines) else ""
    if UNREADABLE in re.sub(COMMENT, "", text):
        message += f" The line {NOT_UTF8}"
    # A pasted no-break space or minus sign looks right, and the compiler does not name it.
    elif stray := re.search(r"[^\t -~]", re.sub(f"{COMMENT}|{STRING}", "", text)):
        message += f" (the line holds U+{ord(stray[0]):04X}, which is not part of GLSL)"
    excerpt = text.strip()[:_EXCERPT_CHARACTERS]
    return f"{source.name}:{line}: {message}" + (f"\n    {excerpt}" if excerpt else "")


def blamed_line(pieces: Sequence[Piece], message: str) -> int:
    """Whitespace control joins lines, so prefer the one that holds the token being quoted."""
    written = [piece for piece in pieces if piece.text.strip()] or pieces
    if token := re.match(r"'(\w+)'", message):
        written = [
            piece for piece in written if re.search(rf"\b{token[1]}\b", piece.text)
        ] or written
    return written[0].line
