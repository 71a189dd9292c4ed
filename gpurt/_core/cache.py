"""Checksummed blobs in the cache folder. A damaged or unwritable cache only costs time."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from gpurt._core.files import cache_dir, remove_partial_files, write_atomically

MAX_KIND_BYTES = 256 << 20

_TRIM_EVERY_BYTES = 16 << 20
_BLOCK_BYTES = 4096  # What the smallest file takes on a disk.
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def load(kind: str, key: str) -> bytes | None:
    path = cache_dir() / kind / key
    try:
        if not 0 < path.stat().st_size <= MAX_KIND_BYTES:  # A pipe, which would block, has size 0.
            return None
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, blob = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return blob if _checksum(key, blob) == checksum else None


def store(kind: str, key: str, blob: bytes) -> None:
    folder, checksum = cache_dir() / kind, _checksum(key, blob)
    with suppress(OSError):
        # The checksum draws the lot, so that processes share the chore without keeping a count.
        if int.from_bytes(checksum) % _TRIM_EVERY_BYTES < max(len(blob), _BLOCK_BYTES):
            _trim(folder)
    with suppress(OSError):
        write_atomically(folder / key, checksum + blob)


def _checksum(key: str, blob: bytes) -> bytes:
    """It covers the key, so that an entry is worthless under any other."""
    checksum = hashlib.sha256(key.encode() + b"\0")
    checksum.update(blob)
    return checksum.digest()


def _trim(folder: Path) -> None:
    """Keeps the entries that were used last, as far as the file system notes that."""
    remove_partial_files(folder)
    entries = []
    for entry in list(os.scandir(folder)):
        with suppress(OSError):  # Another process may be trimming too.
            status = entry.stat(follow_symlinks=False)
            entries.append((max(status.st_atime, status.st_mtime), status.st_size, entry.name))
    room = MAX_KIND_BYTES
    for _, size, name in sorted(entries, reverse=True):
        room -= max(size, _BLOCK_BYTES)
        if room < 0:
            with suppress(OSError):
                (folder / name).unlink()
