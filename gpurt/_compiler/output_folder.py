"""A build's output folder, and `index.json`, which says what in it is the build's own."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from gpurt._compiler.manifest import stays_inside
from gpurt._compiler.options import MacroValue
from gpurt._core.errors import ArgumentError
from gpurt._core.files import write_atomically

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
        saved = _read_index(path / INDEX_NAME)
        if saved is None and _is_other_json(path / INDEX_NAME):
            raise ArgumentError(
                f"{path / INDEX_NAME} is not gpurt's, and would be lost. Use another -o folder."
            )
        self.records: dict[str, Record] = saved or {}
        self._index_is_current = saved is not None

    def intact_files(self, name: str) -> set[str]:
        """The variant's files that are still as they were written."""
        files = self.records[name]["files"] if name in self.records else {}
        return {file for file, checksum in files.items() if self._checksum(file) == checksum}

    def is_foreign(self, name: str, file: str) -> bool:
        """Whether a text file that no build wrote is in the way."""
        path, recorded = (
            self.path / file,
            self.records[name]["files"] if name in self.records else {},
        )
        if file in recorded or file.endswith(SUFFIXES["spv"]) or not path.is_file():
            return False
        return BANNER.encode() not in path.read_bytes()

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
        root = self.path.resolve()
        for file in self.intact_files(name):
            path = root / file
            if path.resolve() == path:  # A link may lead out of the folder.
                path.unlink(missing_ok=True)
                with suppress(OSError):
                    for folder in Path(file).parents[:-1]:
                        (root / folder).rmdir()
        if self.records.pop(name, None):
            self._index_is_current = False

    def save_index(self) -> None:
        if self._index_is_current or not (self.records or self.path.exists()):
            return
        index = {"version": INDEX_VERSION, "variants": dict(sorted(self.records.items()))}
        body = json.dumps(index, indent=2).removesuffix("\n}").encode()
        write_atomically(self.path / INDEX_NAME, _with_checksum(body))
        self._index_is_current = True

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
        stays_inside(name)
        and record.keys() == Record.__required_keys__
        and record["files"].keys() <= {name + suffix for suffix in SUFFIXES.values()}
        and all(isinstance(text, str) for text in record["includes"] + record["unread_macros"])
    )


def _with_checksum(body: bytes) -> bytes:
    return b'%b%b"%b"\n}\n' % (body, _CHECKSUM_KEY, _sha256(body).encode())


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
