"""Reads a model's file, and tells its format from its content."""

import os
from pathlib import Path
from typing import Any

from gpurt._core.errors import ModelError

_TFLITE_MARK, _MARK_AT = b"TFL3", slice(4, 8)


class MissingFileError(ModelError, FileNotFoundError):
    """A model's file, or one of its external data, is not there."""


def read_model(path: Path, count: int = -1) -> bytes:
    """Its first `count` bytes, or all of them."""
    try:
        with path.open("rb") as file:
            return file.read(count)
    except FileNotFoundError:
        raise MissingFileError(f"There is no model file at {path}.") from None
    except OSError as error:
        raise ModelError(f"Cannot read the model {path}: {error.strerror}.") from None


def is_tflite(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        path = Path(os.fsdecode(source))
        if not os.path.isfile(path):  # noqa: PTH113 (Path's raises for some names.)
            return path.suffix == ".tflite"  # It is missing, or a pipe that a look would drain.
        source = read_model(path, _MARK_AT.stop)
    return isinstance(source, bytes | bytearray | memoryview) and (
        bytes(source[: _MARK_AT.stop])[_MARK_AT] == _TFLITE_MARK
    )
