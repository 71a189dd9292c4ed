"""Where native libraries and programs are installed, on Linux, macOS and Windows."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

if sys.platform == "win32":
    _LIBRARY_PATH = "PATH"
    _PREFIXES: tuple[str, ...] = ()
    _LIBRARY_FOLDERS: tuple[str, ...] = ("Bin", "Library/bin")  # The Vulkan SDK's, and conda's.
    _PROGRAM_FOLDERS: tuple[str, ...] = _LIBRARY_FOLDERS
elif sys.platform == "darwin":
    _LIBRARY_PATH = "DYLD_LIBRARY_PATH"
    # Homebrew on Apple silicon; Homebrew on Intel, and the Vulkan SDK's installer; MacPorts.
    _PREFIXES = ("/opt/homebrew", "/usr/local", "/opt/local")
    _LIBRARY_FOLDERS, _PROGRAM_FOLDERS = ("lib",), ("bin",)
else:
    _LIBRARY_PATH = "LD_LIBRARY_PATH"
    _PREFIXES = ("/usr/local", "/usr")
    _LIBRARY_FOLDERS = (f"lib/{getattr(sys.implementation, '_multiarch', '')}", "lib64", "lib")
    _PROGRAM_FOLDERS = ("bin",)


def library_dirs(*prefixes: Path) -> list[Path]:
    return [prefix / folder for prefix in prefixes for folder in _LIBRARY_FOLDERS]


def program_dirs(*prefixes: Path) -> list[Path]:
    return [prefix / folder for prefix in prefixes for folder in _PROGRAM_FOLDERS]


def system_library_dirs() -> list[Path]:
    prefixes = [*_listed("VULKAN_SDK"), *_listed("HOMEBREW_PREFIX"), Path(sys.prefix)]
    return _listed(_LIBRARY_PATH) + library_dirs(*prefixes, *map(Path, _PREFIXES))


def system_program_dirs() -> list[Path]:
    return _listed("PATH") + program_dirs(*_listed("VULKAN_SDK"))


def files_in(folders: Iterable[Path], *names: str) -> list[Path]:
    """The first of the names that each folder has. All count: one may be for another processor."""
    found: dict[str, Path] = {}
    for folder in folders:
        # Unlike Path.is_file, this takes a folder that cannot be entered for an empty one.
        if path := next(filter(os.path.isfile, (f"{folder}{os.sep}{n}" for n in names)), None):
            found.setdefault(os.path.realpath(path), Path(path).absolute())
    return list(found.values())


def _listed(variable: str) -> list[Path]:
    return [Path(folder) for folder in os.environ.get(variable, "").split(os.pathsep) if folder]
