"""The text of a tuning file. It is its user's: what is not understood is kept as it is.

    # gpurt tuning file, version 1

    [NVIDIA H200 | NVIDIA 580.95.05 | vulkan]
    gemm_f16_nt_197x768x768;128;1;1;m=64;n=64;# 9.1 us, default 11.3 us, tried 24 of 80

A heading names a device, the version of its driver, and gpurt's driver. Under it, a line holds a
configuration's id, a workgroup's size and the other choices. `#` starts a remark.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

VERSION = 1
HEADER = f"# gpurt tuning file, version {VERSION}"

_HEADER = re.compile(r"#\s*gpurt\s+tuning\s+file\W+version\s+(\d{1,9})", re.IGNORECASE)
_HEADING = re.compile(r"\[([^|]*)\|([^|]*)\|([^|]*)\]")
_ENTRY = re.compile(r"([^;=]+)((?:;[0-9]+){3}(?:;[^;=]+=[^;=]+)*)")
# A spreadsheet quotes cells, pads rows with empty ones, and has its own idea of a separator.
_PADDING = '\ufeff"\t ;,'
_SEPARATOR = re.compile(r"[\t;,][\s;,]*")
_LINE_END = re.compile(r"\r\n?|\n")


class Heading(NamedTuple):
    device: str
    driver_version: str
    driver: str

    @classmethod
    def of(cls, *names: str) -> "Heading":
        return cls(*(" ".join(re.sub(r"[|#]", " ", name).split()) for name in names))

    def __str__(self) -> str:
        return f"[{' | '.join(self)}]"


class Entry(NamedTuple):
    fields: tuple[str, ...]  # x, y, z, then each name=value.
    remark: str = ""


class Line(NamedTuple):
    text: str
    heading: Heading | None  # The one that it is under.
    config_id: str | None = None
    entry: Entry | None = None
    is_unknown: bool = False


def version_of(text: str) -> int | None:
    """None if it is no tuning file. Files may be joined end to end, so the latest counts."""
    return max(map(int, _HEADER.findall(text)), default=None if text.strip() else VERSION)


def lines_of(text: str, own: Heading) -> Iterator[Line]:
    """Letter case means nothing: entries come in lower case, and `own` as it is given."""
    heading = None
    for line in _LINE_END.split(text.rstrip()):
        content, _, remark = line.partition("#")
        content = content.strip().strip(_PADDING).strip()
        if content.startswith("["):
            names = _HEADING.fullmatch(content)
            heading = Heading.of(*names.groups()) if names else None
            if heading and [*map(_words, heading)] == [*map(_words, own)]:
                heading = own
            yield Line(line, heading, is_unknown=not names)
        elif heading and (found := _ENTRY.fullmatch(_plain(content))):
            entry = Entry(tuple(found[2][1:].split(";")), remark.strip())
            yield Line(line, heading, found[1], entry)
        else:
            yield Line(line, heading, is_unknown=bool(content))


def merged(text: str, heading: Heading, entries: Mapping[str, Entry]) -> str:
    """`text`, with these entries in the place of those that it has for the same configurations."""
    fresh = {
        config_id: ";".join([config_id, *fields, *([f"# {remark}"] if remark else [])])
        for config_id, (fields, remark) in entries.items()
    }
    lines: list[str] = []
    end = None  # Of what is under the heading.
    if not _HEADER.match(text):  # Other first bytes could be taken for those of UTF-16.
        text = f"{HEADER}\n{text}"
    for line in lines_of(text, heading):
        if line.heading != heading or line.config_id not in entries:
            lines.append(line.text)
        elif line.config_id in fresh:
            lines.append(fresh.pop(line.config_id))
        if line.heading == heading and line.text.strip() and not _HEADER.search(line.text):
            end = len(lines)
    if end is None and fresh:
        lines += ["", str(heading)]
    at = end or len(lines)
    lines[at:at] = fresh.values()
    return "\n".join(lines) + "\n"


def _plain(entry: str) -> str:
    return "".join(_SEPARATOR.sub(";", entry.replace('"', "")).split()).lower()


def _words(name: str) -> list[str]:
    """A spreadsheet takes a comma in a device's name for a separator."""
    return re.findall(r"\w+", name.casefold())
