"""Refuses a path for results before the work that would fill it."""

import os
import tempfile
from pathlib import Path

from gpurt._core.errors import ArgumentError
from gpurt._core.files import with_home


def writable(path: Path) -> Path:
    """The file that `path` stands for, so that replacing it leaves a link to it in place."""
    target = Path(os.path.realpath(with_home(path)))
    try:
        if target.exists() and not target.is_file():
            raise ArgumentError(f"cannot write {path}: it is not a regular file.")
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise ArgumentError(f"cannot write {path} in {target.parent}: {error.strerror}.") from None
    return target
