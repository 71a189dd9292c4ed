"""The choices that the tuner made for one device, and the file that they are kept in."""

import os
import threading
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from gpurt._core.errors import ArgumentError
from gpurt._core.files import data_dir, remove_partial_files, with_home, write_atomically
from gpurt._core.text import MAX_TEXT_BYTES, decoded
from gpurt._runtime import tuning_file
from gpurt._runtime.tuning_file import VERSION, Entry, Heading
from gpurt._runtime.warning import warn

_VARIABLE = "GPURT_TUNING"
_ON, _OFF = ("", "on", "1", "yes", "true"), ("off", "0", "no", "false", "none")
_KEEP_BYTES = "surrogateescape"  # A remark in another encoding is written back as it was.
_LOCK_SECONDS = 30
_MOST_REJECTIONS_SHOWN = 5


class _UnreadableError(Exception):
    """Its text follows the file's name."""


class _ForeignError(_UnreadableError): ...


class Tuning:
    """The file is read when an op first asks. Nothing that it holds can make an op fail."""

    def __init__(self, heading: Heading) -> None:
        self._heading = heading
        chosen = os.environ.get(_VARIABLE, "")
        self._is_named = chosen.casefold() not in (*_ON, *_OFF)
        path = with_home(chosen).absolute() if self._is_named else data_dir() / "tuning.txt"
        self.path = None if chosen.casefold() in _OFF else path
        self.used: set[str] = set()  # The configurations whose entries ops have followed.
        self._entries: dict[str, Entry] | None = None
        self._rejected: set[str] = set()
        self._lock = threading.Lock()  # Ops are lowered side by side.

    @property
    def entries(self) -> dict[str, Entry]:
        with self._lock:
            if self._entries is None:
                self._entries = self._load()
            return self._entries

    def reject(self, config_id: str) -> None:
        """Says, once, that an entry is none of its configuration's candidates."""
        with self._lock:
            if config_id in self._rejected:
                return
            self._rejected.add(config_id)
            room = _MOST_REJECTIONS_SHOWN - len(self._rejected)
        if room >= 0:
            warn(
                f"{self.path}: ignoring the entry for {config_id}, which is stale or not valid for "
                f"this device. `gpurt tune` replaces it.{'' if room else ' No more are listed.'}",
                RuntimeWarning,
            )

    def save(self, entries: Mapping[str, Entry]) -> None:
        """Merges them with what the file holds now, which other processes may have added to."""
        from filelock import FileLock, Timeout

        if self.path is None:
            raise ArgumentError(f"tune: {_VARIABLE} turns tuning off. Unset it, or name a file.")
        try:
            path = Path(os.path.realpath(self.path))
            path.parent.mkdir(parents=True, exist_ok=True)
            self._writable_text(path, set_aside=False)  # Leaves no lock beside another's file.
            with FileLock(f"{path}.lock", timeout=_LOCK_SECONDS):
                text = tuning_file.merged(self._writable_text(path), self._heading, entries)
                write_atomically(path, text.encode(errors=_KEEP_BYTES), durable=True)
                remove_partial_files(path.parent)
        except Timeout:
            reason = f"stayed locked by another process for {_LOCK_SECONDS} s"
        except OSError as error:
            reason = f"cannot be written: {error.strerror}"
        except _UnreadableError as error:
            reason = f"{error}, so it is left as it is"
        else:
            self.entries.update(entries)
            return
        raise ArgumentError(f"tune: {self.path} {reason}. Name another file with {_VARIABLE}=FILE.")

    def _writable_text(self, path: Path, *, set_aside: bool = True) -> str:
        if path.exists() and not os.access(path, os.W_OK):
            raise _UnreadableError("is read-only")
        try:
            return _read(path)
        except FileNotFoundError:
            return ""
        except _ForeignError:
            if self._is_named:
                raise
        if set_aside:
            names = (Path(f"{path}.damaged-{number}") for number in count(1))
            kept = path.rename(next(name for name in names if not name.exists()))
            warn(f"{path} was damaged, and is kept as {kept.name}.", RuntimeWarning)
        return ""

    def _load(self) -> dict[str, Entry]:
        if self.path is None:
            return {}
        try:
            return self._own_entries(_read(self.path))
        except (FileNotFoundError, NotADirectoryError):
            reason = f"does not exist, though {_VARIABLE} names it" if self._is_named else None
        except OSError as error:
            reason = f"cannot be read: {error.strerror}"
        except _UnreadableError as error:
            reason = str(error)
        if reason:
            warn(f"{self.path} {reason}. Running untuned.", RuntimeWarning)
        return {}

    def _own_entries(self, text: str) -> dict[str, Entry]:
        own, lines = self._heading, list(tuning_file.lines_of(text, self._heading))
        entries = {
            x.config_id: x.entry for x in lines if x.heading == own and x.config_id and x.entry
        }
        if unknown := [
            n for n, x in enumerate(lines, 1) if x.is_unknown and x.heading in (own, None)
        ]:
            more = f" and {len(unknown) - 1:,} more" if unknown[1:] else ""
            warn(
                f"{self.path}: ignoring line {unknown[0]}{more}, as an entry has the form "
                f"config_id;x;y;z;name=value and stands under a heading like {own}.",
                RuntimeWarning,
            )
        others = [] if entries else [x.heading for x in reversed(lines) if x.heading and x.entry]
        twins = [x for x in others if (x.device, x.driver) == (own.device, own.driver)]
        # The usual file serves all of a machine's devices, but a named one is meant for this.
        if twins or (others and self._is_named):
            raise _UnreadableError(
                f"has no entries for {own}, but for {str((twins or others)[0])!r}. Run `gpurt "
                "tune`, or adopt those by changing their heading"
            )
        return entries


def _read(path: Path) -> str:
    size = path.stat().st_size
    if not path.is_file():
        raise _UnreadableError("is not a file")
    if size > MAX_TEXT_BYTES:
        raise _UnreadableError(f"is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB")
    try:
        text = decoded(path.read_bytes(), _KEEP_BYTES)
    except UnicodeDecodeError as error:
        raise _ForeignError(f"is damaged, as {error.encoding} text: {error.reason}") from None
    if (version := tuning_file.version_of(text)) is None:
        raise _ForeignError(f"is damaged or no tuning file: it lacks {tuning_file.HEADER!r}")
    if version > VERSION:
        raise _UnreadableError(f"has version {version}, which takes a later gpurt to read")
    return text
