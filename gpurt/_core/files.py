"""Where gpurt keeps files, and how it writes them."""

import os
import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

_PARTIAL = ".gpurt-{}.partial"
_NOWHERE = Path(os.devnull, "gpurt")  # Nothing can be read or written there.


def cache_dir() -> Path:
    """The folder for everything that can be rebuilt or downloaded again."""
    return _chosen_or(platformdirs.user_cache_path)


def data_dir() -> Path:
    """The folder for what took its user's time to make. A chosen cache folder holds that too."""
    return _chosen_or(platformdirs.user_data_path)


def toolchain_dir() -> Path:
    """The conda prefix (`bin/`, `lib/`, `share/`) that `gpurt setup` installs into."""
    return cache_dir() / "toolchain"


def with_home(path: str | Path) -> Path:
    """Expands `~` as a shell does, which leaves it alone if there is no such home folder."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's raises.


def write_atomically(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Readers see the old content or the new, even if this process is killed.

    A `durable` file also outlasts a power cut, and keeps its permissions.
    """
    try:
        _write_and_rename(path, data, durable)
    except FileNotFoundError:  # Another process has tidied the folder meanwhile.
        _write_and_rename(path, data, durable)


def remove_partial_files(folder: Path) -> None:
    """Those that killed writers have left. A writer that is alive starts again."""
    with suppress(OSError):
        for partial in folder.glob(_PARTIAL.format("*")):
            partial.unlink(missing_ok=True)


def _chosen_or(usual: Callable[[str], Path]) -> Path:
    chosen = os.environ.get("GPURT_CACHE_DIR")
    try:
        return Path(chosen).expanduser().absolute() if chosen else usual("gpurt")
    except RuntimeError:  # There is no home folder, as for a container's made-up user.
        return _NOWHERE


def _write_and_rename(path: Path, data: bytes, durable: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(_PARTIAL.format(uuid.uuid4().hex))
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
