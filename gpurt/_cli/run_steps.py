"""The steps of `gpurt run`, each with what it prints. Importing this is slow, and needs `onnx`."""

import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from gpurt._api.hardware import Device, device
from gpurt._cli.output import complain, say
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._onnx.files import parse
from gpurt._onnx.ordering import name_of
from gpurt._runtime.profiling import profiling
from gpurt._session import InferenceSession
from gpurt._workflows.array_files import Array, Value, write_arrays
from gpurt._workflows.check import Check, Culprit, default_tolerance
from gpurt._workflows.comparison import Comparison
from gpurt._workflows.feeds import read_feeds
from gpurt._workflows.profiles import Cost, costs, require_timestamps, write_trace
from gpurt._workflows.random_feeds import make_feeds

Values = Mapping[str, Value]

_MOST_COSTS = 10
_MOST_VALUES_SHOWN = 4


def load(model: Path, precision: str, *, needs_timestamps: bool) -> InferenceSession:
    opened = device()
    if needs_timestamps:
        require_timestamps(opened)
    say(f"device: {opened.name} ({opened.driver} driver), in {precision}")
    start = time.perf_counter()
    session = InferenceSession(model, device=opened, precision=precision)
    opened.synchronize()
    say(f"load: {_since(start)}")
    return session


def gather_feeds(
    model: Path, arguments: Iterable[str], sizes: Mapping[str, int], seed: int
) -> tuple[Values, bool]:
    """The feeds, and whether any of them is random."""
    graph = parse(model)[0].graph
    given = read_feeds(graph, arguments)
    made = make_feeds(graph, given, sizes, seed)
    remark = f" (those not given are random, with seed {seed})" if made else ""
    say(f"inputs{remark}:" if given or made else "inputs: none")
    rows = [(*_kind(name, value), _summary(value)) for name, value in given.items()]
    rows += [(*_kind(name, value), f"not given: {how}") for name, (value, how) in made.items()]
    _table(rows)
    return given | {name: each.value for name, each in made.items()}, bool(made)


def infer(session: InferenceSession, feeds: Values, *, some_random: bool) -> Values:
    start = time.perf_counter()
    try:
        results = session.run(None, feeds)
    except (ArgumentError, ShapeError) as error:
        if some_random:
            error.args = (f"{error}\nIf the random inputs do not suit, use --input or --dim.",)
        raise
    first = _since(start)
    outputs = dict(zip((each.name for each in session.get_outputs()), results, strict=True))
    say("outputs:")
    _table([(*_kind(name, value), _summary(value)) for name, value in outputs.items()])
    say(f"first run: {first}")
    start = time.perf_counter()
    session.run(None, feeds)
    say(f"later run: {_since(start)}")
    return outputs


def save(path: Path, outputs: Values) -> None:
    write_arrays(path, outputs)
    say(f"wrote the outputs to {path}")


def profile(path: Path, session: InferenceSession, feeds: Values) -> None:
    with profiling(session.device._context) as recorded:
        session.run(None, feeds)
    events = recorded.events
    total = sum(event.duration_ns or 0 for event in events)
    say(f"\nprofile: {total / 1e6:,.3f} ms in {len(events):,} dispatches, run one at a time")
    if events:
        _costs("kernel", costs(events, lambda event: event.kernel), total)
        _costs("node", costs(events, lambda event: event.origin or "(no node)"), total)
    write_trace(path, events, session.device.name)
    say(f"\nwrote the trace to {path}; open it at https://ui.perfetto.dev")


def check(
    model: Path, feeds: Values, outputs: Values, on: Device, precision: str, tolerance: float | None
) -> bool:
    proto, _ = parse(model)
    if tolerance is None:
        tolerance = default_tolerance(proto, precision)
    checking = Check(proto, model.absolute(), feeds, on, precision, tolerance)
    found = checking.compare_outputs(outputs)
    say(f"\ncheck against {checking.reference}, with a tolerance of {tolerance:g}:")
    if excuse := checking.reference.excuse:
        say(f"  ({excuse})")
    if nodes := checking.random_nodes:
        names = ", ".join(f"{name_of(node)!r} ({node.op_type})" for node in nodes)
        say(f"  Random numbers differ between runtimes, so these nodes are not checked: {names}.")
        say("  The rest of the model is checked, with both sides given the same draws.")
    _table([(repr(name), _verdict(found.get(name))) for name in outputs])
    differing = {name: each for name, each in found.items() if each.fault}
    if differing:
        complain(_blame(checking.culprits(differing), precision))
    else:
        say("check passed" if found else "nothing could be checked")
    return not differing


def _verdict(found: Comparison | None) -> str:
    if found is None:
        return "random, so not compared"
    error = f"largest error {found.largest_error:.2g}"
    return f"DIFFERS, {error}: {found.fault}" if found.fault else f"matches, {error}"


def _blame(culprits: Sequence[Culprit], precision: str) -> str:
    if not culprits:
        return (
            "check failed, but every node matches when its output is fetched: the results differ "
            "only when nodes are fused."
        )
    openings = "check failed. The first node that differs", "The first that differs gravely"
    lines = []
    for opening, (node, output, found, fused, _) in zip(openings, culprits, strict=False):
        lines.append(
            f"{opening} is {name_of(node)!r} ({node.op_type}), in its output {output!r}, with an "
            f"error of {found.largest_error:.2g}: {found.fault}."
        )
        if fused:
            lines.append("It differs only when fused with the nodes before it.")
    if culprits[-1].overflows:
        lines.append("Its values overflow float16, which ends at 65,504. Use --precision float32.")
    elif precision == "float16":
        lines.append("If the check passes with --precision float32, suspect float16's rounding.")
    return "\n  ".join(lines)


def _costs(what: str, ranked: Sequence[Cost], total: int) -> None:
    shown, rest = list(ranked[:_MOST_COSTS]), ranked[_MOST_COSTS:]
    if rest:
        sums = sum(each.nanoseconds for each in rest), sum(each.dispatches for each in rest)
        shown.append(Cost(f"({len(rest):,} more)", *sums))
    say(f"\n{'ms':>12} {'share':>7} {'count':>7}  {what}")
    for name, nanoseconds, count in shown:
        say(f"{nanoseconds / 1e6:>12,.3f} {nanoseconds / (total or 1):>7.1%} {count:>7,}  {name}")


def _table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


def _kind(name: str, value: Value) -> tuple[str, str, str]:
    if isinstance(value, np.ndarray):
        return repr(name), str(value.dtype), str(value.shape)
    if value is None:
        return repr(name), "optional", "absent"
    return repr(name), "sequence", f"of {len(value):,}"


def _summary(value: Value) -> str:
    if isinstance(value, list):
        items = [f"{item.dtype} {item.shape}" for item in value[:_MOST_VALUES_SHOWN]]
        return ", ".join(items + ["..."] * (len(value) > len(items)))
    return _numbers(value) if value is not None and value.dtype.kind in "biuf" else ""


def _numbers(array: Array) -> str:
    style = ".4g" if array.dtype.kind == "f" else ""
    if array.size <= _MOST_VALUES_SHOWN:
        return ", ".join(format(number, style) for number in array.ravel().tolist())
    if array.dtype.kind == "b":
        return f"{np.count_nonzero(array):,} of {array.size:,} true"
    parts = []
    if (finite := array[np.isfinite(array)]).size:
        low, high, mean = finite.min().item(), finite.max().item(), finite.mean(dtype=np.float64)
        parts.append(f"min {low:{style}}, max {high:{style}}, mean {mean:.4g}")
    counts = {"NaN": np.isnan(array).sum(), "infinite": np.isinf(array).sum()}
    return ", ".join(parts + [f"{count:,} {what}" for what, count in counts.items() if count])


def _since(start: float) -> str:
    seconds = time.perf_counter() - start
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.2f} ms"
