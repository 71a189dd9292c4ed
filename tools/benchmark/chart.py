"""Draws gpurt's speed-up over each other library, wherever there is a target."""

from collections import defaultdict
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from tools.benchmark.bench import BenchmarkError
from tools.benchmark.plan import PEERS
from tools.benchmark.results import Results
from tools.benchmark.tables import Row, three_digits

# Mid-tones, which show on a light page and on a dark one, and to the colour-blind.
_INK, _FASTER, _SLOWER = "#747c86", "#2f81f7", "#e0700d"
_STYLE = {
    "svg.fonttype": "none",  # Text stays text, which keeps the file small.
    "svg.hashsalt": "gpurt",  # The same results give the same file.
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9,
    "text.parse_math": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
}
_ROW_INCHES = 0.23
_MARGIN = 1.8  # Room for a bar's label, as a factor on the logarithmic axis.


def draw(results: Results, path: Path) -> None:
    by_peer: dict[str, list[Row]] = defaultdict(list)
    for row in results["comparisons"]:
        if row["speed_up"] and row["target"] and row["theirs"]["contender"] in PEERS:
            by_peer[row["peer"]].append(row)
    if not by_peer:
        raise BenchmarkError("there is no chart, as no result against a peer has a target")
    lines = [x for peer, rows in by_peer.items() for x in (f"Against {peer}", *rows)]
    with mpl.rc_context(_STYLE):
        figure = Figure((8, 0.9 + _ROW_INCHES * len(lines)), layout="constrained")
        axes = figure.subplots()
        for at, line in enumerate(lines):
            if not isinstance(line, str):
                _bar(axes, at, line)
        _frame(axes, lines)
        figure.suptitle(f"gpurt on {results['device']['name']}", weight="bold")
        figure.savefig(path, format="svg", transparent=True, metadata={"Date": None})


def _bar(axes: Axes, at: int, row: Row) -> None:
    speed_up, target = row["speed_up"], row["target"]
    colour = _FASTER if speed_up >= 1 else _SLOWER
    axes.barh(at, speed_up - 1, height=0.62, left=1, color=colour)
    axes.vlines(target, at - 0.46, at + 0.46, color=_INK, linewidth=2)
    label = f"  {three_digits(speed_up)}x{'' if row['met'] else ', target missed'}"
    axes.text(max(speed_up, target, 1), at, label, va="center", color=colour, weight="bold")


def _frame(axes: Axes, lines: list[str | Row]) -> None:
    marks = [x[key] for x in lines if not isinstance(x, str) for key in ("speed_up", "target")]
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(*marks, 1) / 1.2, max(*marks, 2) * _MARGIN)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}x"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel("Speed-up: gpurt is behind to the left of 1x. A grey mark is the target.")
    names = [x if isinstance(x, str) else x["work"].replace("`", "") for x in lines]
    axes.set_yticks(range(len(lines)), names)
    axes.set_ylim(len(lines) - 0.4, -0.6)
    for label, line in zip(axes.get_yticklabels(), lines, strict=True):
        label.set_weight("bold" if isinstance(line, str) else "normal")
    axes.axvline(1, color=_INK, linewidth=1)
    axes.grid(axis="x", color=_INK, alpha=0.2)
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
