"""Writes docs/onnx-operators.md from the definitions: python -m tools.onnx_operators"""

from collections import defaultdict
from functools import cache
from pathlib import Path

import onnx
from onnx import defs

from gpurt._onnx import functions, support
from gpurt._onnx.definition import OPERATORS

PAGE = Path(__file__).parents[1] / "docs" / "onnx-operators.md"
_EXPANDED, _LACKING = "Expanded from ONNX's functions", "**Not supported**"


@cache
def lacking_operators() -> list[str]:
    return _rows()[_LACKING]


def _row_and_entry(name: str) -> tuple[str, str]:
    if name == "Constant":
        return "Shapes", name
    if name not in OPERATORS:
        expands = functions.is_function(defs.get_schema(name))
        return _EXPANDED if expands else _LACKING, name
    oldest = OPERATORS[name][-1]
    earlier = (
        support.schema_of(name, oldest.since - 1) if oldest.since > support.OLDEST_OPSET else None
    )
    marks = "†" * oldest.eager + (f" (from opset {oldest.since})" if earlier else "")
    return oldest.family.replace("_", " ").capitalize(), name + marks


def _rows() -> dict[str, list[str]]:
    rows = defaultdict(list)
    for name in sorted({schema.name for schema in defs.get_all_schemas() if not schema.domain}):
        row, entry = _row_and_entry(name)
        rows[row].append(entry)
    return rows


def page() -> str:
    rows = _rows()
    order = [*sorted(rows.keys() - {_EXPANDED, _LACKING}), _EXPANDED, _LACKING]
    table = "\n".join(f"| {row} | {', '.join(rows[row])} |" for row in order)
    version = ".".join(onnx.__version__.split(".")[:2])
    opsets = f"{support.OLDEST_OPSET} to {defs.onnx_opset_version()}"
    return f"""# ONNX operators

The default domain of onnx {version}, in opsets {opsets}. Other domains are not supported, unless
the model defines their operators as functions. `python -m tools.onnx_operators` writes this page
from the code.

| Family | Operators |
|---|---|
{table}

† Runs between [compiled stretches](onnx.md#shapes).
"""


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
