"""The results in Markdown: a row for each piece of work, and a column for each peer."""

from collections import defaultdict
from typing import Any

import numpy as np

from tools.benchmark.results import Results

Row = dict[str, Any]  # One of the results' comparisons.
_NO_RESULT = "no result"


def markdown(results: Results) -> str:
    failures = (f"{job}: {why}" for job, why in results["failures"].items())
    notes = "\n".join(f"- {note}" for note in (*results["remarks"], *failures))
    return "\n\n".join(
        filter(None, (*map(_table, _by_table(results)), notes, _conditions(results)))
    )


def _by_table(results: Results) -> list[list[Row]]:
    tables = defaultdict(list)
    for row in results["comparisons"]:
        tables[row["table"]].append(row)
    return list(tables.values())


def three_digits(value: float) -> str:
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def _table(rows: list[Row]) -> str:
    peers = [peer for peer in dict.fromkeys(row["peer"] for row in rows) if peer]
    ours = {row["work"]: row for row in rows}
    theirs = {(row["work"], row["peer"]): _their_cell(row) for row in rows}
    lines = [
        (rows[0]["table"], "gpurt", "Error", *peers),
        ("---", *["---:"] * (2 + len(peers))),
        *(
            (work, *_our_cells(row), *(theirs.get((work, peer), "") for peer in peers))
            for work, row in ours.items()
        ),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _our_cells(row: Row) -> tuple[str, str]:
    if not (ours := row["ours"]):
        return _NO_RESULT, ""
    figure = _figure(ours)
    if not row["peer"]:
        figure = _judged(figure, row, ours["unit"], signs="≤>", space=" ")
    return figure, f"{ours['error']:.1e}".replace("e-0", "e-") if ours["error"] else "0"


def _their_cell(row: Row) -> str:
    if not (theirs := row["theirs"]):
        return _NO_RESULT
    cell = _figure(theirs) + (" (float32)" if theirs.get("precision") == "float32" else "")
    if row["speed_up"]:
        cell += ", " + _judged(f"{three_digits(row['speed_up'])}x", row, "x", signs="≥<")
    return cell


def _figure(side: dict[str, Any]) -> str:
    return f"{three_digits(side['value'])} {side['unit']}"


def _judged(text: str, row: Row, unit: str, signs: str, space: str = "") -> str:
    """With its target, if it has one. `signs` are those for a target that is met, and missed."""
    if row["met"] is None:
        return text
    text = f"{text} {signs[not row['met']]} {three_digits(row['target'])}{space}{unit}"
    return text if row["met"] else f"**{text}**"


def _conditions(results: Results) -> str:
    device, budget = results["device"], results["tuning_seconds"]
    lines = [
        f"{device['name']}, {device['driver_version']}, `{device['driver']}` driver; "
        f"{results['host']}.",
        results["versions"] and f"{'; '.join(results['versions'])}.",
        "A peer's cell has its figure, then how many times better gpurt's is, then the target. "
        "A missed target is bold.",
        budget and f"`gpurt tune` had {budget:g} s for each row; all else is untuned.",
        results["small"] and "These are small sizes: they test the benchmark, not speed.",
    ]
    return "\n".join(filter(None, lines))
