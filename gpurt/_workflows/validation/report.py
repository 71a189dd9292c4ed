"""Results as a table for people, and as CSV for programs."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from gpurt._core.errors import ArgumentError
from gpurt._workflows.validation.runner import Result


class _Column(NamedTuple):
    field: str  # Of a Result.
    csv_name: str
    csv_scale: int
    title: str
    scale: float
    format: str


_FIGURES = (
    _Column("largest_error", "largest_error", 1, "error", 1, ".1e"),
    _Column("compile_seconds", "compile_time_ms", 1000, "compile ms", 1000, ".1f"),
    _Column("host_bytes", "host_memory_bytes", 1, "host KiB", 1 / 1024, ",.1f"),
    _Column("device_bytes", "device_memory_bytes", 1, "device KiB", 1 / 1024, ",.1f"),
    _Column("dispatches", "dispatches", 1, "dispatches", 1, "d"),
    _Column("latency_seconds", "latency_ms", 1000, "latency ms", 1000, ".3f"),
    _Column("watts", "power_w", 1, "power W", 1, ".1f"),
    _Column("joules", "energy_j", 1, "energy mJ", 1000, ".2f"),
)


def table(results: Sequence[Result]) -> str:
    """Leaves out the columns in which nothing was measured."""
    columns = [
        _aligned(str.ljust, "operation", [result.id for result in results]),
        _aligned(str.ljust, "result", ["FAIL" if result.fault else "pass" for result in results]),
    ]
    for column in _FIGURES:
        values = [getattr(result, column.field) for result in results]
        cells = ["" if v is None else format(v * column.scale, column.format) for v in values]
        if any(cells):
            columns.append(_aligned(str.rjust, column.title, cells))
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _aligned(justify: Callable[[str, int], str], title: str, cells: list[str]) -> list[str]:
    width = max(map(len, [title, *cells]))
    return [justify(text, width) for text in [title, *cells]]


@contextmanager
def csv_writer(path: Path | None) -> Iterator[Callable[[Result], object]]:
    """Each row reaches the file as it is written, so that it outlasts a driver's crash."""
    if path is None:
        yield lambda _result: None
        return
    try:
        file = path.open("w", buffering=1, encoding="utf-8", newline="")
    except OSError as error:
        raise ArgumentError(f"cannot write the CSV file {path}: {error.strerror}.") from None
    with file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["operation", "result", *(column.csv_name for column in _FIGURES)])
        yield lambda result: writer.writerow(_csv_row(result))


def _csv_row(result: Result) -> Iterator[str]:
    yield from (result.id, "fail" if result.fault else "pass")
    for column in _FIGURES:
        value = getattr(result, column.field)
        style = "d" if isinstance(value, int) else ".6g"
        yield "" if value is None else format(value * column.csv_scale, style)
