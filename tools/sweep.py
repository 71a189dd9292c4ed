"""Times every candidate of every configuration, to check or refit the untuned defaults.

    python -m tools.sweep MODEL.onnx [--dim batch=1] [--only 'gemm_*'] [--json FILE]

From Python, `sweep(cases_of(function, *tensors))` does so for any function of tensors.
"""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatch
from itertools import chain, zip_longest
from math import inf
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import gpurt
from gpurt._core.threads import parallel_map
from gpurt._graph.workload import Case, collecting
from gpurt._onnx.files import parse
from gpurt._ops.plan import Choice
from gpurt._ops.program import Program
from gpurt._tune.configurations import Configuration, configurations_of
from gpurt._tune.rig import Rig
from gpurt._tune.stopwatch import Stopwatch
from gpurt._workflows.onnx_feeds import make_feeds

Cases = Mapping[Case, int]  # With how often each runs.


class Sweep(NamedTuple):
    config_id: str
    runs: int
    microseconds: dict[Choice, float]  # The default's comes first.
    faults: dict[Choice, str]

    @property
    def default(self) -> float:
        return next(iter(self.microseconds.values()))

    def report(self, most: int = 5) -> str:
        times = self.microseconds
        shown = dict.fromkeys([next(iter(times)), *sorted(times, key=times.__getitem__)[:most]])
        lines = [
            f"{self.config_id} x{self.runs}: default {self.default:.2f} us, "
            f"best of {len(times)} {min(times.values()):.2f} us",
            *(f"  {times[choice]:10.2f}  {';'.join(choice.fields)}" for choice in shown),
            *(f"  FAULT {';'.join(choice.fields)}: {why}" for choice, why in self.faults.items()),
        ]
        return "\n".join(lines)


def cases_of(function: Callable[..., Any], *arguments: Any) -> Cases:
    """Weights that it closes over should be `gpurt.constant`, or packing them is timed too."""
    with collecting() as cases:
        gpurt.compile(function)(*arguments)
    return cases


def cases_of_model(path: Path | str, precision: str = "float16", **sizes: int) -> Cases:
    feeds = make_feeds(parse(Path(path)).graph, {}, sizes, 0)
    with collecting() as cases:
        session = gpurt.InferenceSession(path, precision=precision)
        session.run(None, {name: made.value for name, made in feeds.items()})
    return cases


def sweep(
    *workloads: Cases, only: str = "*", most: int | None = None, seconds: float = inf
) -> Iterator[Sweep]:
    """Times the first `most` choices of each. Making pipelines gets at most half of `seconds`."""
    context, start = gpurt.device()._context, perf_counter()
    found: dict[str, Configuration] = {}
    runs: dict[str, int] = {}
    for case, count in chain.from_iterable(cases.items() for cases in workloads):
        for each in configurations_of(context, case):
            if fnmatch(config_id := each.offer.config_id, only):
                found.setdefault(config_id, each)
                runs[config_id] = runs.get(config_id, 0) + count
    programs = _programs(found.values(), most, start + seconds / 2)
    stopwatch = Stopwatch(context)
    for config_id, each in found.items():
        if perf_counter() > start + seconds:
            return
        rig = Rig(stopwatch, each.case, each.program(each.offer.default))
        result = Sweep(config_id, runs[config_id], {}, {})
        stopwatch.raise_clock()
        rig.calibrate()
        for choice, program in programs[config_id].items():
            if isinstance(program, str):
                result.faults[choice] = program
                continue
            if not rig.is_right(program):
                result.faults[choice] = "wrong result"
            if choice == each.offer.default or choice not in result.faults:
                result.microseconds[choice] = 1e6 * rig.typical_seconds(program, rounds=3)
        yield result


def _programs(
    configurations: Iterable[Configuration], most: int | None, deadline: float
) -> dict[str, dict[Choice, Program | str]]:
    """Every configuration's first choice is made, then every second one, and so on."""
    rows = [[(each, choice) for choice in each.offer.choices()[:most]] for each in configurations]
    wanted = [*filter(None, chain.from_iterable(zip_longest(*rows)))]

    def make(pair: tuple[Configuration, Choice]) -> Program | str | None:
        each, choice = pair
        in_time = choice == each.offer.default or perf_counter() < deadline
        return each.program_or_fault(choice) if in_time else None

    programs: dict[str, dict[Choice, Program | str]] = {}
    for (each, choice), program in zip(wanted, parallel_map(make, wanted), strict=True):
        if program:
            programs.setdefault(each.offer.config_id, {})[choice] = program
    return programs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("--precision", default="float16")
    parser.add_argument("--dim", action="append", default=[], metavar="NAME=SIZE")
    parser.add_argument("--only", default="*", help="configurations to time, such as 'gemm_*'")
    parser.add_argument("--most", type=int, help="choices to time for each")
    parser.add_argument("--json", type=Path, help="write every time to this file")
    options = parser.parse_args()
    sizes = {name: int(size) for name, size in (text.split("=") for text in options.dim)}
    cases = cases_of_model(options.model, options.precision, **sizes)
    records = {}
    for each in sweep(cases, only=options.only, most=options.most):
        print(each.report(), flush=True)
        records[each.config_id] = {";".join(c.fields): us for c, us in each.microseconds.items()}
    if options.json:
        options.json.write_text(json.dumps(records, indent=1))


if __name__ == "__main__":
    main()
