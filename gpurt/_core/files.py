"""Where gpurt keeps files, and how it writes them."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """The folder for everything that can be rebuilt or downloaded again."""
    chosen = os.environ.get("GPURT_CACHE_DIR")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("gpurt")


def toolchain_dir() -> Path:
    """The conda prefix (`bin/`, `lib/`, `share/`) that `gpurt setup` installs into."""
    return cache_dir() / "toolchain"


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old content or the new, even if this process is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()
