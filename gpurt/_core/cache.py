"""Checksummed blobs in the cache folder. A damaged or unwritable cache only costs time."""

import hashlib
from contextlib import suppress

from gpurt._core.files import cache_dir, write_atomically

_DIGEST_BYTES = hashlib.sha256().digest_size


def load(kind: str, key: str) -> bytes | None:
    try:
        stored = (cache_dir() / kind / key).read_bytes()
    except OSError:
        return None
    digest, blob = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return blob if hashlib.sha256(blob).digest() == digest else None


def store(kind: str, key: str, blob: bytes) -> None:
    with suppress(OSError):
        write_atomically(cache_dir() / kind / key, hashlib.sha256(blob).digest() + blob)
