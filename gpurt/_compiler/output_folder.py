"""A build's output folder, and `index.json`, which says what in it is the build's own."""

import hashlib
import json
import os
import posixpath
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from gpurt._compiler.options import MacroValue
from gpurt._compiler.portable_paths import path_fault
from gpurt._core.errors import ArgumentError
from gpurt._core.files import remove_partial_files, write_atomically

INDEX_NAME = "index.json"
INDEX_VERSION = 1
SUFFIXES = {"spv": ".spv", "glsl": ".glsl", "c": ".h"}

BANNER = "/* Written by `gpurt build`. Edit the template, not this file. */"

_CHECKSUM_KEY = b',\n  "checksum": '


class Record(TypedDict):
    """One variant in the index."""

    template: str
    labels: list[str]
    macros: dict[str, MacroValue]
    unread_macros: list[str]
    target_env: str
    capabilities: list[str]
    reflection: dict[str, Any]
    includes: list[str]
    fingerprint: str
    stale: bool  # The last build failed on it or skipped it, so its files are from an earlier one.
    files: dict[str, str]  # From a path in the folder to its SHA-256.


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        index = path / INDEX_NAME
        is_special = index.exists() and not index.is_file()  # Reading a pipe would block.
        saved = None if is_special else _read_index(index)
        if is_special or (saved is None and _is_other_json(index)):
            raise ArgumentError(
                f"{index} is not gpurt's, and would be lost. Use another -o folder."
            )
        self.records: dict[str, Record] = saved or {}
        self._index_is_current = saved is not None

    def intact_files(self, name: str) -> set[str]:
        """The variant's files that are still as they were written."""
        files = self._files(name)
        return {file for file, checksum in files.items() if self._checksum(file) == checksum}

    def is_foreign(self, name: str, file: str) -> bool:
        """Whether a text file that no build wrote is in the way."""
        path = self.path / file
        if file in self._files(name) or file.endswith(SUFFIXES["spv"]) or not path.is_file():
            return False
        return BANNER.encode() not in path.read_bytes()

    def leads_outside(self, file: str) -> bool:
        """Whether a link on the way to the file does."""
        folder = Path(os.path.realpath((self.path / file).parent))
        return not folder.is_relative_to(os.path.realpath(self.path))

    def mark_stale(self, name: str) -> None:
        if name in self.records and not self.records[name]["stale"]:
            self.records[name]["stale"] = True
            self._index_is_current = False

    def add(self, name: str, record: Record, contents: Mapping[str, bytes]) -> None:
        files = {file: _sha256(data) for file, data in sorted(contents.items())}
        self.records[name] = {**record, "files": files}
        self._index_is_current = False
        for file, data in contents.items():
            if self._checksum(file) != files[file]:  # Spare `make` a new time stamp.
                write_atomically(self.path / file, data)

    def remove(self, name: str) -> None:
        """Forgets a variant and deletes its files, unless someone has changed them since."""
        for file in self.intact_files(name):
            if not self.leads_outside(file):
                (self.path / file).unlink(missing_ok=True)
                with suppress(OSError):
                    for folder in Path(file).parents[:-1]:
                        (self.path / folder).rmdir()
        if self.records.pop(name, None):
            self._index_is_current = False

    def save_index(self) -> None:
        if self._index_is_current or not (self.records or self.path.exists()):
            return
        index = {"version": INDEX_VERSION, "variants": dict(sorted(self.records.items()))}
        body = json.dumps(index, indent=2).removesuffix("\n}").encode()
        write_atomically(self.path / INDEX_NAME, _with_checksum(body))
        self._index_is_current = True
        for folder in {"", *map(posixpath.dirname, self.records)}:
            if not self.leads_outside(posixpath.join(folder, INDEX_NAME)):
                remove_partial_files(self.path / folder)

    def _files(self, name: str) -> dict[str, str]:
        return self.records[name]["files"] if name in self.records else {}

    def _checksum(self, file: str) -> str | None:
        path = f"{self.path}{os.sep}{file}"  # On every rebuild's path, where pathlib is too slow.
        with suppress(OSError):
            if os.path.isfile(path):  # noqa: PTH113
                with open(path, "rb", buffering=0) as stream:  # noqa: PTH123
                    return _sha256(stream.read())
        return None


def _read_index(path: Path) -> dict[str, Record] | None:
    """None unless the index is as a build left it: one that was edited vouches for no file."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        data = path.read_bytes()
        if data == _with_checksum(data.rpartition(_CHECKSUM_KEY)[0]):
            index = json.loads(data)
            records: dict[str, Record] = index["variants"]
            if index["version"] == INDEX_VERSION and all(map(_is_sound, records.items())):
                return records
    return None


def _is_other_json(path: Path) -> bool:
    """As opposed to nothing, or an index that is damaged."""
    with suppress(OSError, ValueError, RecursionError):
        data = json.loads(path.read_bytes())
        ours = isinstance(data, dict) and ("variants" in data or type(data.get("version")) is int)
        return bool(data) and not ours
    return False


def _is_sound(item: tuple[str, Record]) -> bool:
    name, record = item
    return (
        not path_fault(name)
        and record.keys() == Record.__required_keys__
        and record["files"].keys() <= {name + suffix for suffix in SUFFIXES.values()}
        and isinstance(record["macros"], dict)
        and isinstance(record["includes"], list)
        and all(isinstance(text, str) for text in record["includes"] + record["unread_macros"])
    )


def _with_checksum(body: bytes) -> bytes:
    return b'%b%b"%b"\n}\n' % (body, _CHECKSUM_KEY, _sha256(body).encode())


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
