"""The steps of `gpurt run`, each with what it prints. Importing this is slow."""

import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from gpurt._api.hardware import device
from gpurt._cli.output import duration, say
from gpurt._runtime.profiling import profiling
from gpurt._session import InferenceSession
from gpurt._workflows.array_files import Array, Value, write_arrays
from gpurt._workflows.comparison import Comparison
from gpurt._workflows.model_inputs import Values, feeds_for, first_run
from gpurt._workflows.profiles import Cost, costs, require_timestamps, write_trace

_MOST_COSTS = 10
_MOST_VALUES_SHOWN = 4


def load(model: Path, precision: str | None, *, needs_timestamps: bool) -> InferenceSession:
    opened = device()
    if needs_timestamps:
        require_timestamps(opened)
    say(f"device: {opened.name} ({opened.driver} driver){f', in {precision}' if precision else ''}")
    start = time.perf_counter()
    session = InferenceSession(model, device=opened, precision=precision)
    opened.synchronize()
    say(f"load: {_since(start)}")
    return session


def gather_feeds(
    model: Path,
    session: InferenceSession,
    arguments: Iterable[str],
    sizes: Mapping[str, int],
    seed: int,
) -> tuple[Values, bool]:
    """The feeds, and whether any of them is random."""
    given, made = feeds_for(model, session, arguments, sizes, seed)
    remark = f" (those not given are random, with seed {seed})" if made else ""
    say(f"inputs{remark}:" if given or made else "inputs: none")
    rows = [(*_kind(name, value), _summary(value)) for name, value in given.items()]
    rows += [(*_kind(name, value), f"not given: {how}") for name, (value, how) in made.items()]
    _table(rows)
    return given | {name: each.value for name, each in made.items()}, bool(made)


def infer(session: InferenceSession, feeds: Values, *, some_random: bool) -> Values:
    start = time.perf_counter()
    results = first_run(session, feeds, some_random=some_random)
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


def say_verdicts(outputs: Values, found: Mapping[str, Comparison]) -> None:
    _table([(repr(name), _verdict(found.get(name))) for name in outputs])


def _verdict(found: Comparison | None) -> str:
    if found is None:
        return "random, so not compared"
    error = f"largest error {found.largest_error:.2g}"
    return f"DIFFERS, {error}: {found.fault}" if found.fault else f"matches, {error}"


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
    return duration(time.perf_counter() - start)
