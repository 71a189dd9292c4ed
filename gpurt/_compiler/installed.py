"""Finds the installed shader compilers, and tells their versions apart, without loading any."""

import hashlib
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from gpurt._compiler import shipped
from gpurt._compiler.sources import digest
from gpurt._core import cache, prefixes
from gpurt._core.files import toolchain_dir

if sys.platform == "win32":
    _LIBRARIES = ("shaderc_shared.dll", "shaderc.dll")
    _DEPENDENCIES = ("glslang.dll", "SPIRV-Tools-shared.dll")
    _PROGRAM = "glslc.exe"
elif sys.platform == "darwin":
    _LIBRARIES = ("libshaderc.1.dylib", "libshaderc_shared.1.dylib", "libshaderc_shared.dylib")
    _DEPENDENCIES = ("libglslang.dylib", "libSPIRV-Tools-opt.dylib")
    _PROGRAM = "glslc"
else:
    _LIBRARIES = ("libshaderc.so.1", "libshaderc_shared.so.1", "libshaderc_shared.so")
    _DEPENDENCIES = ("libglslang.so", "libSPIRV-Tools-opt.so")
    _PROGRAM = "glslc"


class Candidate(NamedTuple):
    kind: Literal["library", "program"]
    path: Path


def candidates() -> tuple[Candidate, ...]:
    """Best first. The toolchain's glslc goes before the system's library, which may be older."""
    toolchain = toolchain_dir()
    found = [
        *_libraries([shipped.LIBRARIES, *prefixes.library_dirs(toolchain)]),
        *_programs(prefixes.program_dirs(toolchain)),
        *_libraries(prefixes.system_library_dirs()),
        *_programs(prefixes.system_program_dirs()),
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


def _libraries(folders: list[Path]) -> list[Candidate]:
    return [Candidate("library", path) for path in prefixes.files_in(folders, *_LIBRARIES)]


def _programs(folders: list[Path]) -> list[Candidate]:
    return [Candidate("program", path) for path in prefixes.files_in(folders, _PROGRAM)]
