"""The compiler's results that a wheel carries. A checkout has none."""

import zlib
from pathlib import Path

from gpurt._compiler import shipped


def load(key: str) -> bytes | None:
    try:
        return zlib.decompress((shipped.PREBUILT / key).read_bytes())
    except (OSError, zlib.error):
        return None


def store(folder: Path, key: str, blob: bytes) -> None:
    (folder / key).write_bytes(zlib.compress(blob))
