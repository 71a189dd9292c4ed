"""Turns the files that users write into text."""

import json
from pathlib import Path

from gpurt._core.errors import CompileError

MAX_TEXT_BYTES = 16 << 20
UNREADABLE = "\ufffd"  # Stands for bytes of another encoding, such as Windows-1252.
NOT_UTF8 = "holds bytes that are not UTF-8. Save the file as UTF-8."


def decoded(data: bytes, errors: str = "replace") -> str:
    """UTF-8, -16 or -32, which JSON's rule tells apart. Other bytes do no harm in a comment."""
    return data.decode(json.detect_encoding(data), errors)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except (OSError, ValueError) as error:
        raise CompileError(f"cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    if len(data) > MAX_TEXT_BYTES:
        raise CompileError(f"{path} is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB.")
    return normalized(decoded(data), str(path))


def normalized(text: str, name: str) -> str:
    """`text` with Unix line ends and no byte-order mark."""
    if "\0" in text:
        raise CompileError(f"{name} holds zero bytes, so it is not text. Save it as UTF-8.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
