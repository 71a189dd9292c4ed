"""Reads a model's files, and can give the very same bytes again, for a pickle."""

import os
import stat
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpurt._core.errors import ModelError
from gpurt._core.threads import parallel_map

Bytes = NDArray[np.uint8]

LARGEST_MESSAGE = 2**31 - 1  # Bytes, of a protobuf or a flatbuffer.
_TFLITE_MARK, _MARK_AT = b"TFL3", slice(4, 8)
_MOST_KEPT = 16 << 20  # Bytes. Of what a model has past this, only checksums stay in memory.
_MOST_HELD = 8  # Open files. Some exporters give each tensor its own.
_DESCRIPTORS = Path("/proc/self/fd")
_CHUNK = 8 << 20
_MODEL = None  # The location of the model's own file.


class MissingFileError(ModelError, FileNotFoundError):
    """A model's file, or one of its external data, is not there."""


class _Piece(NamedTuple):
    location: str | None
    offset: int
    size: int


class ModelFiles:
    """A model's file and its external data. It pickles as all that was read of them."""

    def __init__(self, path: str | os.PathLike[Any]) -> None:
        self.name = os.fsdecode(path)
        if "\0" in self.name:
            raise ModelError("A path cannot hold a zero byte. Pass a model's content as bytes.")
        self.path = Path(self.name).absolute()
        self.sizes: dict[str | None, int] = {}  # By location.
        self._files: dict[str | None, _File] = {}
        self._kept: dict[_Piece, Bytes] = {}
        self._checksums: dict[_Piece, list[int]] = {}
        self._room = _MOST_KEPT
        with _reading(self.name):
            is_pipe = not stat.S_ISREG(self.path.stat().st_mode)
        if is_pipe:
            data = np.frombuffer(read_model(self.path, LARGEST_MESSAGE + 1), np.uint8)
            self.sizes[_MODEL], self._kept[_Piece(_MODEL, 0, data.size)] = data.size, data
        else:
            self.add(_MODEL, self.path)

    @property
    def size(self) -> int:
        return self.sizes[_MODEL]

    def add(self, location: str | None, path: Path) -> None:
        file = self._files[location] = _File(path, hold=len(self._files) < _MOST_HELD)
        self.sizes[location] = file.size

    def content(self) -> memoryview:
        """That of the model's own file."""
        data = self.read(_MODEL, 0, self.size)
        if _Piece(_MODEL, 0, self.size) in self._kept:
            self._files.pop(_MODEL, None)
        return data.data

    def read(self, location: str | None, offset: int, size: int) -> Bytes:
        if (piece := _Piece(location, offset, size)) in self._kept:
            return self._kept[piece]
        file = self._files[location]
        data, checksums = file.read(offset, size)
        if file.has_changed():
            raise ModelError(f"{file.path} changed while it was read. Load the model again.")
        if size <= self._room:
            self._kept[piece], self._room = data, self._room - size
        else:
            self._checksums[piece] = checksums
        return data

    def __getstate__(self) -> dict[str, Any]:
        again = {piece: self._read_again(piece) for piece in self._checksums}
        return vars(self) | {"_files": {}, "_kept": self._kept | again, "_checksums": {}}

    def _read_again(self, piece: _Piece) -> Bytes:
        file = self._files[piece.location]
        try:
            data, checksums = file.read(piece.offset, piece.size)
        except ModelError:
            checksums = None
        if checksums != self._checksums[piece]:
            raise ModelError(
                f"The session cannot be pickled: {file.path} has changed or gone since it was "
                "loaded. Load the model again, or give the session its bytes."
            )
        return data


class _File:
    """It is read, not mapped, since a mapped file that is cut short kills the process."""

    def __init__(self, path: Path, *, hold: bool) -> None:
        self.path = self._way_in = path
        with _reading(path):
            if hold and _DESCRIPTORS.is_dir():  # That way leads to it once it is deleted, too.
                descriptor = os.open(path, os.O_RDONLY)
                weakref.finalize(self, os.close, descriptor)
                self._way_in = _DESCRIPTORS / str(descriptor)
            self.size, *_ = self._first_stamp = self._stamp()

    def has_changed(self) -> bool:
        with _reading(self.path):
            return self._stamp() != self._first_stamp

    def read(self, offset: int, size: int) -> tuple[Bytes, list[int]]:
        """With a checksum for each chunk."""
        data = np.empty(size, np.uint8)

        def fill(start: int) -> int:
            chunk = data[start : start + _CHUNK].data
            with _reading(self.path), self._way_in.open("rb") as file:
                file.seek(offset + start)
                if file.readinto(chunk) < len(chunk):
                    raise ModelError(f"{self.path} is truncated. Download or export it again.")
            return zlib.crc32(chunk)

        return data, parallel_map(fill, range(0, size, _CHUNK))

    def _stamp(self) -> tuple[int, ...]:
        about = self._way_in.stat()
        return about.st_size, about.st_mtime_ns, about.st_ino


def opened(source: Any) -> Any:
    """A path as ModelFiles, and a buffer as bytes, which their owner cannot change."""
    if isinstance(source, str | os.PathLike):
        return ModelFiles(source)
    return bytes(source) if isinstance(source, bytearray | memoryview) else source


def content_of(source: bytes | ModelFiles) -> tuple[bytes | memoryview, str]:
    """With what to call it in a message."""
    if isinstance(source, bytes):
        return source, f"This model of {len(source):,} bytes"
    return source.content(), source.name


def read_model(path: Path, count: int = -1) -> bytes:
    """Its first `count` bytes, or all of them."""
    with _reading(path), path.open("rb") as file:
        return file.read(count)


def is_tflite(source: Any) -> bool:
    if isinstance(source, ModelFiles):
        source = source.content()
    elif isinstance(source, str | os.PathLike):
        path = Path(os.fsdecode(source))
        if not os.path.isfile(path):  # noqa: PTH113 (Path's raises for some names.)
            return path.suffix == ".tflite"  # It is missing, or a pipe that a look would drain.
        source = read_model(path, _MARK_AT.stop)
    return isinstance(source, bytes | bytearray | memoryview) and (
        bytes(source[: _MARK_AT.stop])[_MARK_AT] == _TFLITE_MARK
    )


@contextmanager
def _reading(path: Path | str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise MissingFileError(f"There is no model file at {path}.") from None
    except OSError as error:
        raise ModelError(f"Cannot read the model {path}: {error.strerror}.") from None
