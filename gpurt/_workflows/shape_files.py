"""Reads matrix products' shapes from a CSV, or from a tuner file of Arm Compute Library."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain, dropwhile
from pathlib import Path
from typing import NamedTuple

from gpurt._core.capabilities import Triple
from gpurt._core.dtypes import DType, float16, float32
from gpurt._core.errors import ArgumentError, CompileError
from gpurt._core.text import NOT_UTF8, UNREADABLE, read_text

MAX_ROWS = 100_000

_DELIMITERS = ",;\t| "
_COLUMNS = {"m": "m", "n": "n", "k": "k", "batch": "batch", "dtype": "dtype"}
_COLUMNS |= {"b": "batch", "batches": "batch", "batchsize": "batch", "batchcount": "batch"}
_COLUMNS |= {"type": "dtype", "datatype": "dtype", "precision": "dtype"}
_DTYPES: dict[str, DType] = dict.fromkeys(("f16", "fp16", "float16", "half"), float16)
_DTYPES |= dict.fromkeys(("f32", "fp32", "float32", "float", "single"), float32)
# Spreadsheets group thousands, and add decimals or an exponent. 1.000 could be 1 or 1000.
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:[,' _][0-9]{3}){1,3}(?:\.0+)?")
_NUMBER = re.compile(r"\+?[0-9]{1,12}(?:[.,][0-9]{1,2}|(?:[.,][0-9]+)?[eE]\+?0?[0-9])?")
_REMARK = re.compile(r"```|#(?!N/A|NAME\?|[A-Z/0]+!|#+$)")  # Not a spreadsheet's #REF! or #####.
# A header may be a remark too, as numpy.savetxt writes it.
_BEFORE_HEADER = re.compile(r"^#(?=.*\bm\b)(?=.*\bn\b)(?=.*\bk\b)", re.IGNORECASE)
_SUPERSCRIPT = re.compile("(?=[¹²³⁰-⁹])")
_ARM_ID = re.compile(r"[A-Za-z][^\W_]*+_\S*")
_ARM_GEMM = re.compile(r"gemm_mm_.*?_?(f16|f32)_(\d{1,9})_(\d{1,9})_(\d{1,9})_(\d{1,9})(_|$)", re.I)

Row = tuple[int, list[str]]  # With its line's number.


class Product(NamedTuple):
    """[batch, m, k] @ [k, n], or @ [batch, k, n]."""

    m: int
    n: int
    k: int
    batch: int
    dtype: DType


@dataclass
class Shapes:
    is_from_arm: bool = False
    # Each row that names a product, with its workgroup's size if the file has those.
    rows: list[tuple[Product, Triple | None]] = field(default_factory=list)
    other_kernels: Counter[str] = field(default_factory=Counter)  # Rows, by family.
    faults: list[str] = field(default_factory=list)  # A row each.

    @property
    def row_count(self) -> int:
        return len(self.rows) + self.other_kernels.total() + len(self.faults)


def read_shapes(path: Path, dtype: DType) -> Shapes:
    """`dtype` is for a CSV without that column. Rows at fault are listed, and the rest are used."""
    try:
        lines = _lines(path)
        tables = [list(_rows(lines, delimiter)) for delimiter in _DELIMITERS]
        bare = {number: _BEFORE_HEADER.sub("", line) for number, line in lines.items()}
        for rows in chain(tables, (list(_rows(bare, delimiter)) for delimiter in _DELIMITERS)):
            if table := list(dropwhile(lambda row: not _is_header(row[1]), rows)):
                return _from_csv(path, table, dtype)
    except (CompileError, csv.Error) as error:
        raise ArgumentError(f"--shapes: {error}") from None
    rows = max(tables, key=lambda rows: sum(_is_arm_row(cells) for _, cells in rows))
    if any(_is_arm_row(cells) for _, cells in rows):  # A title or a header has no numbers.
        return _from_arm(dropwhile(lambda row: all(_whole(x) is None for x in row[1]), rows))
    raise ArgumentError(
        f"--shapes: {path} is neither a CSV with a header like m,n,k,batch,dtype nor a tuner file "
        "of Arm Compute Library, whose rows are config_id;x;y;z."
    )


def _lines(path: Path) -> dict[int, str]:
    """By number. Wide digits and odd spaces become plain ones, but 10³ does not become 103."""
    text = unicodedata.normalize("NFKC", _SUPERSCRIPT.sub("^", read_text(path)))
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    if len(lines) > MAX_ROWS:
        raise ArgumentError(f"--shapes: {path} has over {MAX_ROWS:,} rows, the limit. Split it.")
    return lines


def _rows(lines: Mapping[int, str], delimiter: str) -> Iterator[Row]:
    """Each line is read alone, so that a stray quote spoils no other."""
    for number, line in lines.items():
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        cells = [cell.strip().strip("\ufeff\u200b") for cell in cells]
        if any(cells) and not _REMARK.match(cells[0]):
            yield number, cells


def _names(cells: Sequence[str]) -> list[str | None]:
    return [_COLUMNS.get(re.sub(r"[\s_-]", "", cell.casefold())) for cell in cells]


def _is_header(cells: Sequence[str]) -> bool:
    return {"m", "n", "k"} <= {*_names(cells)}


def _from_csv(path: Path, rows: Sequence[Row], dtype: DType) -> Shapes:
    """The first row is a header. Files that were joined have more, each for the rows below it."""
    shapes = Shapes()
    for number, cells in rows:
        if _is_header(cells):
            names = _names(cells)
            if twice := [name for name, count in Counter(names).items() if name and count > 1]:
                raise ArgumentError(f"--shapes: {path} has two columns for {twice[0]}. Remove one.")
            width = max(at for at, name in enumerate(names, 1) if name)
            continue
        given = {"batch": "1", "dtype": dtype.name} | dict(zip(names, cells, strict=False))
        try:
            if len(cells) < width or any(cells[len(names) :]):
                raise ValueError(f"has {len(cells)} fields, but the header has {len(names)}")
            m, n, k, batch = (_size(name, given[name]) for name in ("m", "n", "k", "batch"))
            if (found := _DTYPES.get(given["dtype"].casefold())) is None:
                raise ValueError(f"has dtype {given['dtype']!r}, not f16 or f32")
            shapes.rows.append((Product(m, n, k, batch, found), None))
        except ValueError as error:
            shapes.faults.append(f"line {number} {error}")
    return shapes


def _from_arm(rows: Iterable[Row]) -> Shapes:
    shapes = Shapes(is_from_arm=True)
    for number, cells in rows:
        if not _is_arm_row(cells):
            shapes.faults.append(f"line {number} is not config_id;x;y;z")
            continue
        config_id, *size = filter(None, cells)
        if not config_id.casefold().startswith("gemm_mm_"):
            shapes.other_kernels[_family(config_id)] += 1
        elif (found := _ARM_GEMM.match(config_id)) and all(map(int, found.group(2, 3, 4, 5))):
            m, n, k, batch = map(int, found.group(2, 3, 4, 5))
            x, y, z = (_whole(text) or 0 for text in size[:3])
            shapes.rows.append((Product(m, n, k, batch, _DTYPES[found[1].casefold()]), (x, y, z)))
        else:
            shapes.faults.append(f"line {number} has no f16 or f32 and four sizes in its id")
    return shapes


def _is_arm_row(cells: Sequence[str]) -> bool:
    """Later releases add a fifth field, which gpurt has no use for."""
    config_id, *size = filter(None, cells)
    is_sized = len(size) in (3, 4) and None not in map(_whole, size[:3])
    return is_sized and _ARM_ID.fullmatch(config_id) is not None


def _family(config_id: str) -> str:
    """The id's first words, up to a type, a size or a variant in capitals."""
    found = re.match(r"(?:[a-z][a-z2]*[a-z]_){1,3}", config_id)
    return found[0][:-1] if found else re.split(r"_|(?<=col)", config_id)[0]


def _size(name: str, text: str) -> int:
    if UNREADABLE in text:
        raise ValueError(NOT_UTF8.rstrip("."))
    if not (size := _whole(text)):
        raise ValueError(f"has {name} {text!r}, not a whole number from 1 up, written like 1024")
    return size


def _whole(text: str) -> int | None:
    if _GROUPED.fullmatch(text):
        return int(re.sub(r"\D", "", text.partition(".")[0]))
    number = Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None
    return int(number) if number is not None and number == int(number) else None
