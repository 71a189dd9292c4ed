"""Where gpurt keeps files, and how it writes them."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """The folder for everything that can be rebuilt or downloaded again."""
    chosen = os.environ.get("GPURT_CACHE_DIR")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("gpurt")


def data_dir() -> Path:
    """The folder for what took its user's time to make. A chosen cache folder holds that too."""
    return (
        cache_dir() if os.environ.get("GPURT_CACHE_DIR") else platformdirs.user_data_path("gpurt")
    )


def toolchain_dir() -> Path:
    """The conda prefix (`bin/`, `lib/`, `share/`) that `gpurt setup` installs into."""
    return cache_dir() / "toolchain"


def write_atomically(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Readers see the old content or the new, even if this process is killed.

    A `durable` file also outlasts a power cut, and keeps its permissions.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(data)
        if durable:
            with partial.open("r+b") as written:
                os.fsync(written)
            with suppress(OSError):
                shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()
