"""Source files and the graph of their includes.

GLSL does not expand macros in `#include`, so a scan finds every file that a shader may include
without running the preprocessor.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gpurt._core.errors import CompileError
from gpurt._core.text import NOT_UTF8, UNREADABLE, read_text

MAX_INCLUDES = 4096

COMMENT = r"//(?:\\\n|[^\n])*+|/\*(?s:.*?)(?:\*/|\Z)"
STRING = r'"[^"\n]*+"'
_GAP = r"(?:[ \t]|\\\n|/\*(?s:.*?)(?:\*/|\Z))*+"
# Comments and strings are matched only so that what they hold is passed over.
INCLUDE = re.compile(rf"{COMMENT}|{STRING}|#{_GAP}include{_GAP}(?P<header>{STRING}|<[^<>\n]*+>)")


def digest(*parts: object) -> str:
    """A key for plain data, whose `repr` says all there is to it."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


class Source:
    def __init__(self, name: str, text: str, folder: Path | None) -> None:
        self.name = name
        self.text = text
        self.folder = folder

    @cached_property
    def digest(self) -> str:
        return digest(self.text)

    @cached_property
    def headers(self) -> tuple[str, ...]:
        """What it includes, with the quotes or angle brackets."""
        return tuple(dict.fromkeys(filter(None, INCLUDE.findall(self.text))))

    @cached_property
    def words(self) -> frozenset[str]:
        """The identifiers outside its comments."""
        return frozenset(re.findall(rf"{COMMENT}|(\w+)", self.text))


class Includes(NamedTuple):
    """Every file that a shader may include, directly or not."""

    files: tuple[Source, ...]
    # For the shader and then each file, where in `files` its headers are; None if nowhere.
    links: tuple[dict[str, int | None], ...]
    digest: str


class SourceTree:
    """A snapshot of the files that shaders are built from: each is read once, when first needed."""

    def __init__(self, include_dirs: Iterable[Path]) -> None:
        self.include_dirs = tuple(dict.fromkeys(include_dirs))
        self._files: dict[tuple[str, str], Source] = {}
        self._found: dict[tuple[Path | None, str], Source | None] = {}
        self._includes: dict[tuple[Path | None, tuple[str, ...]], Includes] = {}

    def read(self, path: Path) -> Source:
        # A linked file is not resolved: its own includes are looked for beside the link.
        key = (os.path.realpath(path.parent), path.name)
        if key not in self._files:
            source = Source(os.path.normpath(path), read_text(path), path.parent)
            # In Shift JIS, GBK and Big5, a character's second byte may be that of a backslash.
            if f"{UNREADABLE}\\\n" in source.text:
                raise CompileError(f"{source.name} may hide a line in a comment, as it {NOT_UTF8}")
            self._files.setdefault(key, source)
        return self._files[key]

    def has_read(self, path: Path) -> bool:
        return (os.path.realpath(path.parent), path.name) in self._files

    def search_path(self, folder: Path | None, header: str) -> tuple[Path, ...]:
        beside = (folder,) if folder and header.startswith('"') else ()
        return tuple(dict.fromkeys(beside + self.include_dirs))

    def includes(self, folder: Path | None, headers: Sequence[str]) -> Includes:
        key = (folder, tuple(headers))
        if key not in self._includes:
            self._includes[key] = self._follow(*key)
        return self._includes[key]

    def _follow(self, folder: Path | None, headers: tuple[str, ...]) -> Includes:
        positions: dict[Source, int] = {}
        links: list[dict[str, int | None]] = []
        queue = [(folder, headers)]
        for folder, headers in queue:
            links.append({})
            for header in headers:
                file = self._find(folder, header)
                if file and file not in positions:
                    positions[file] = len(positions)
                    queue.append((file.folder, file.headers))
                links[-1][header] = positions[file] if file else None
            if len(positions) > MAX_INCLUDES:
                raise CompileError(f"a shader may include at most {MAX_INCLUDES:,} files.")
        contents = [file.digest for file in positions]
        return Includes(tuple(positions), tuple(links), digest(contents, links))

    def _find(self, folder: Path | None, header: str) -> Source | None:
        if (folder, header) not in self._found:
            name = header[1:-1].replace("\\", "/")
            paths = (place / name for place in self.search_path(folder, header))
            # Unlike Path.is_file, this takes an impossible name for a missing one.
            path = next(filter(os.path.isfile, paths), None)
            self._found[folder, header] = self.read(path) if path else None
        return self._found[folder, header]
