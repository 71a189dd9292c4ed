"""The steps of `gpurt tune`, each with what it prints. Importing this is slow."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from gpurt._api.hardware import Device
from gpurt._cli import run_steps
from gpurt._cli.output import say, warn
from gpurt._core.errors import ArgumentError
from gpurt._graph.workload import Case, collecting
from gpurt._tune.tuner import Demand, Summary, Tuner
from gpurt._workflows.model_inputs import first_run
from gpurt._workflows.shape_files import Shapes, read_shapes
from gpurt._workflows.shape_workload import demands_of, is_usable

_MOST_LISTED = 10


def of_model(
    model: Path, precision: str | None, inputs: Iterable[str], sizes: Mapping[str, int], seed: int
) -> Mapping[Case, int]:
    session = run_steps.load(model, precision, needs_timestamps=False)
    feeds, some_random = run_steps.gather_feeds(model, session, inputs, sizes, seed)
    with collecting() as cases:
        first_run(session, feeds, some_random=some_random)
    return cases


def read(path: Path, precision: str) -> Shapes:
    shapes = read_shapes(path, np.dtype(precision))
    _warn_of([f"{path}: {fault}." for fault in shapes.faults])
    if not shapes.rows:
        raise ArgumentError(f"--shapes: {path} has no row with a matrix product to tune.")
    return shapes


def of_shapes(tuner: Tuner, on: Device, shapes: Shapes, rights: Collection[str]) -> list[Demand]:
    say(f"device: {on.name} ({on.driver} driver)")
    demands = demands_of(tuner, shapes, rights, on.capabilities)
    kind = "an Arm Compute Library tuner file" if shapes.is_from_arm else "a CSV"
    distinct = len({product for product, _ in shapes.rows})
    say(f"read {shapes.row_count:,} rows of {kind}:")
    _count(len(shapes.rows), f"used, as {distinct:,} distinct GEMM shapes")
    if shapes.is_from_arm:
        unusable = [
            size for _, size in shapes.rows if size and not is_usable(size, on.capabilities)
        ]
        zero = sum(0 in size for size in unusable)
        _count(len(shapes.rows) - len(unusable), "whose workgroup size is tried first", depth=2)
        _count(zero, "for the shape alone, as a workgroup size of 0 is no size", depth=2)
        _count(len(unusable) - zero, "for the shape alone: the workgroup is too large", depth=2)
    _count(shapes.other_kernels.total(), "not used, as their kernels are not matrix products")
    for family, count in shapes.other_kernels.most_common():
        _count(count, family, depth=2)
    _count(len(shapes.faults), "not used, as they cannot be read")
    say(f"that makes {len(demands):,} products, with the right operand {' or '.join(rights)}")
    return demands


def conclude(summary: Summary, on: Device, what: str, seconds: float, *, interrupted: bool) -> None:
    shapes = (
        (" and ".join(str(x.shape) for x in case.specs[1:3]), why) for case, why in summary.refused
    )
    _warn_of([f"cannot tune for {operands}: {why}" for operands, why in shapes])
    gains = [each.default_seconds / each.seconds for each in summary.outcomes.values()]
    say(f"{'interrupted; ' * interrupted}configurations tuned in {seconds:.1f} s: {len(gains):,}")
    if faster := [gain for gain in gains if gain > 1]:
        say(
            f"faster than the default: {len(faster):,}, by {geometric_mean(faster):.2f}x in the "
            f"geometric mean and {max(faster):.2f}x at most"
        )
    total = summary.finished + summary.unfinished + len(summary.refused)
    say(f"{what} with nothing left to try: {summary.finished:,} of {total:,}")
    if summary.unfinished:
        say(
            "To go on, run it again."
            if gains or interrupted
            else "To go on, give it a larger --budget."
        )
    say(f"tuning file: {on._context.tuning.path}")


def _count(count: int, what: str, depth: int = 1) -> None:
    if count:
        say(f"{count:>{7 * depth},} {what}")


def _warn_of(troubles: Sequence[str]) -> None:
    for trouble in troubles[:_MOST_LISTED]:
        warn(trouble)
    if troubles[_MOST_LISTED:]:
        warn(f"and {len(troubles) - _MOST_LISTED:,} more like those.")
