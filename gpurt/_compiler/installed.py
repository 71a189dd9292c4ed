"""Finds the installed shader compilers, and tells their versions apart, without loading any."""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from gpurt._compiler.sources import digest
from gpurt._core import cache
from gpurt._core.files import toolchain_dir

if sys.platform == "win32":
    _LIBRARIES = ("shaderc_shared.dll", "shaderc.dll")
    _DEPENDENCIES = ("glslang.dll", "SPIRV-Tools-shared.dll")
    _PROGRAM, _LIBRARY_PATH = "glslc.exe", "PATH"
elif sys.platform == "darwin":
    _LIBRARIES = ("libshaderc.1.dylib", "libshaderc_shared.1.dylib", "libshaderc_shared.dylib")
    _DEPENDENCIES = ("libglslang.dylib", "libSPIRV-Tools-opt.dylib")
    _PROGRAM, _LIBRARY_PATH = "glslc", "DYLD_LIBRARY_PATH"
else:
    _LIBRARIES = ("libshaderc.so.1", "libshaderc_shared.so.1", "libshaderc_shared.so")
    _DEPENDENCIES = ("libglslang.so", "libSPIRV-Tools-opt.so")
    _PROGRAM, _LIBRARY_PATH = "glslc", "LD_LIBRARY_PATH"


class Candidate(NamedTuple):
    kind: Literal["library", "program"]
    path: Path


def candidates() -> tuple[Candidate, ...]:
    """Best first. The toolchain's glslc goes before the system's library, which may be older."""
    toolchain = toolchain_dir()
    libraries = [toolchain / "lib", toolchain / "Library" / "bin"]
    programs = [toolchain / "bin", toolchain / "Library" / "bin"]
    found = [
        *_first("library", libraries, _LIBRARIES),
        *_first("program", programs, (_PROGRAM,)),
        *_first("library", _listed(_LIBRARY_PATH) + _system_library_dirs(), _LIBRARIES),
        *_first("program", _listed("PATH"), (_PROGRAM,)),
    ]
    return tuple(dict.fromkeys(found))


def compiler_digest() -> str:
    """Changes whenever a compiler does. shaderc reports no version, so its files stand for one."""
    stamps = {}
    for _, path in candidates():
        homes = (path.parent, path.parent.parent / "lib")
        for file in (path, *(home / name for home in homes for name in _DEPENDENCIES)):
            with suppress(OSError):
                status = file.stat()
                stamps[str(file)] = (status.st_size, status.st_mtime_ns)
    key = digest(stamps)
    if known := cache.load("compilers", key):
        return known.decode()
    contents = digest(sorted({_file_digest(Path(file)) for file in stamps}))
    cache.store("compilers", key, contents.encode())
    return contents


def _file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def _first(
    kind: Literal["library", "program"], folders: list[Path], names: tuple[str, ...]
) -> list[Candidate]:
    paths = (f"{folder}{os.sep}{name}" for folder in folders for name in names)
    found = next(filter(os.path.isfile, paths), None)
    return [Candidate(kind, Path(found).absolute())] if found else []


def _listed(variable: str) -> list[Path]:
    return [Path(folder) for folder in os.environ.get(variable, "").split(os.pathsep) if folder]


def _system_library_dirs() -> list[Path]:
    prefixes = [*_listed("VULKAN_SDK"), *map(Path, (sys.prefix, "/opt/homebrew", "/usr/local"))]
    multiarch = getattr(sys.implementation, "_multiarch", "")
    folders = (f"lib/{multiarch}", "lib64", "lib")
    return [prefix / folder for prefix in (*prefixes, Path("/usr")) for folder in folders]
