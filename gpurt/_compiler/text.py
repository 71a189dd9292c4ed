"""Reads manifests and shaders as editors really save them."""

import json
from collections.abc import Iterable
from pathlib import Path

from gpurt._core.errors import CompileError

MAX_TEXT_BYTES = 16 * 2**20


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise CompileError(f"cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_TEXT_BYTES:
        raise CompileError(f"{path} is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB.")
    try:
        # JSON's rule, a byte-order mark or else the zeros around ASCII, suits GLSL too.
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return normalized(text, str(path))


def normalized(text: str, name: str) -> str:
    """`text` with Unix line ends and no byte-order mark."""
    if "\0" in text:
        raise CompileError(f"{name} holds zero bytes, so it is not text. Save it as UTF-8.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to end an error with, if `word` looks like a slip for one of `known`."""
    import difflib

    spellings = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), spellings, n=1, cutoff=0.75)
    return f" Did you mean {spellings[close[0]]!r}?" if close else ""
