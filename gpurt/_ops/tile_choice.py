"""Picks a GEMM's kernel, tile and split from its sizes and the device's capabilities."""

from collections.abc import Iterable, Iterator
from math import hypot
from typing import NamedTuple

from gpurt._core.capabilities import Capabilities
from gpurt._core.dtypes import DType, float16
from gpurt._core.errors import UnsupportedError
from gpurt._core.spec import ceil_div, round_up
from gpurt._ops.tiling import TILINGS, Algorithm, Problem, Tiling, fits


class _Costs(NamedTuple):
    """Microseconds of one compute unit, fitted on an H200 to `tools/sweep_tilings.py`."""

    multiply_add: float
    element_loaded: float
    step_latency: float  # What a step takes at least, while it waits for memory.


_COSTS = {
    "portable": _Costs(2.8e-5, 1.1e-4, 0.3),
    "tiled": _Costs(4.8e-6, 9.5e-5, 0.24),
    "cooperative": _Costs(1e-7, 4e-5, 0.2),
}
_ELEMENT_STORED = 1.3e-4
_EXTRA_DISPATCH = 3.0
# Any kernel is done with such matrices at once, so they take the one that small ones take anyway.
_TRIVIAL_SIZE = 32
# Rounding errors pile up along one running sum. This many terms keep them under 1e-4 of it.
DEEPEST_SUM = 8192


def choose_tiling(
    op: str, caps: Capabilities, problem: Problem, dtype: DType, wanted: Algorithm | Tiling | None
) -> Tiling:
    if isinstance(wanted, Tiling):
        return _with_splits(wanted, wanted.splits, problem)
    # A CPU runs a workgroup's invocations in turns, which makes barriers and sharing a pure cost.
    algorithm = wanted or ("portable" if caps.kind == "cpu" else None)
    usable = usable_tilings(caps, dtype, algorithm)
    if not usable:
        raise UnsupportedError(
            f"{op}: algorithm {wanted!r} needs float16 tensors and a device with float16 "
            f"cooperative matrices (CooperativeMatrixKHR); got {dtype} on a device with "
            f"{len(caps.matrix_shapes)} such shapes. Leave algorithm= out."
        )
    batches, rows, columns, channels, taps = problem
    if batches <= caps.compute_units and max(rows, columns, channels * taps) <= _TRIVIAL_SIZE:
        usable = [tiling for tiling in usable if tiling.m == _TRIVIAL_SIZE][-1:] or usable
    return fastest(caps, problem, usable)


def fastest(caps: Capabilities, problem: Problem, tilings: Iterable[Tiling]) -> Tiling:
    return min(candidates(caps, problem, tilings), key=lambda t: _estimated_time(caps, t, problem))


def usable_tilings(caps: Capabilities, dtype: DType, algorithm: Algorithm | None) -> list[Tiling]:
    return [
        tiling
        for tiling in TILINGS
        if algorithm in (None, tiling.algorithm)
        and (dtype == float16 or tiling.algorithm != "cooperative")
        and fits(caps, tiling)
    ]


def candidates(caps: Capabilities, problem: Problem, tilings: Iterable[Tiling]) -> list[Tiling]:
    """Each tiling with each number of splits that is worth trying."""
    return [split for tiling in tilings for split in _splits(caps, tiling, problem)]


def _with_splits(tiling: Tiling, splits: int, problem: Problem) -> Tiling:
    """Drops splits that rounding would leave empty."""
    depth = tiling._replace(splits=splits).split_depth(problem)
    return tiling._replace(splits=max(ceil_div(tiling.depth(problem), depth), 1))


def _splits(caps: Capabilities, tiling: Tiling, problem: Problem) -> Iterator[Tiling]:
    depth = tiling.depth(problem)
    partial_bytes = 4 * problem.batches * problem.rows * round_up(problem.columns, 4)
    splits = max(min(ceil_div(depth, DEEPEST_SUM), caps.max_binding_bytes // partial_bytes), 1)
    if caps.max_loop_iterations:  # Inner loops count too, if the compiler does not unroll them.
        splits = max(splits, ceil_div(depth, caps.max_loop_iterations // 4))
    yield _with_splits(tiling, splits, problem)
    while (
        splits < 512
        and depth > 2 * splits * tiling.k
        and splits * tiling.workgroups(problem) < 2 * caps.compute_units
    ):
        splits += max(splits * 2 // 3, 1)
        yield _with_splits(tiling, splits, problem)


def _estimated_time(caps: Capabilities, tiling: Tiling, problem: Problem) -> float:
    costs, (_, m, n, k, *_) = _COSTS[tiling.algorithm], tiling
    steps = tiling.split_depth(problem) / k
    step = k * (m * n * costs.multiply_add + (m + n) * costs.element_loaded)
    # With very many sums in each invocation, too few run at once to hide the stores.
    store = m * n * _ELEMENT_STORED * max(tiling.sums_each(caps) / 64, 1) ** 2
    busy = ceil_div(tiling.workgroups(problem), caps.compute_units) * (steps * step + store)
    time = hypot(busy, steps * costs.step_latency)
    if tiling.splits > 1:
        partials = tiling.splits * problem.batches * problem.rows * problem.columns
        time += _EXTRA_DISPATCH + partials * _ELEMENT_STORED / caps.compute_units
    return time
