"""Estimates a GEMM's time from its sizes and the device's capabilities."""

from math import hypot
from typing import Literal, NamedTuple

from gpurt._core.capabilities import Capabilities
from gpurt._core.spec import ceil_div
from gpurt._ops.tiling import Problem, Tiling

# How the right operand comes: along its columns, along k, or constant, so that packing it is free.
Layout = Literal["nn", "nt", "nc"]


class _Costs(NamedTuple):
    """Microseconds of one compute unit, fitted to an H100's timings from `tools/sweep.py`."""

    multiply_add: float
    loaded: float  # For each element that a workgroup loads,
    reread: float  # and each that an invocation or a subgroup reads.
    stored: float
    step_latency: float  # What a step takes at least, while it waits for memory,
    serial_product: float  # and for each of an invocation's products.


_COSTS = {
    "portable": _Costs(8.9e-8, 3.2e-5, 6.9e-6, 2.9e-6, 0.32, 9.3e-4),
    "tiled": _Costs(1.5e-6, 4.2e-5, 9.9e-6, 1.7e-4, 0.11, 3.3e-4),
    "cooperative": _Costs(2.8e-7, 3.5e-5, 4.9e-6, 8.6e-5, 0.29, 2.5e-7),
    "fragments": _Costs(9.3e-8, 1.45e-5, 5.6e-6, 1.4e-4, 0.22, 4.7e-5),
}
_INVOCATION_STARTED, _SUM_FINISHED = 7.3e-4, 2.5e-2
_EXTRA_DISPATCH, _PARTIAL_SUM, _ELEMENT_PACKED = 4.2, 1.9e-4, 6e-5
_SHORTEST_RUN = 32  # Reading fewer neighbouring columns takes as long.
_RESIDENT_INVOCATIONS, _FEW_SUMS = 512, 64  # With more sums each, half as many run at once.


def estimated_time(caps: Capabilities, tiling: Tiling, problem: Problem, layout: Layout) -> float:
    """A unit is either busy throughout, or waits on the few workgroups that it holds at once."""
    costs, (_, m, n, k, each_m, each_n, slices, splits, _) = _COSTS[tiling.kernel], tiling
    steps, threads = tiling.split_depth(problem) // k, tiling.threads(caps)
    sums, units = tiling.sums_each(caps), caps.compute_units
    each_unit = ceil_div(tiling.workgroups(problem), units)

    loaded = m + (max(n, _SHORTEST_RUN) if layout == "nn" else n)
    product = costs.multiply_add + costs.reread * (1 / each_m + 1 / each_n)
    busy = steps * k * (m * n * product + loaded * costs.loaded)
    busy += m * n * slices * costs.stored + threads * _INVOCATION_STARTED
    waiting = steps * (costs.step_latency + k * m * n / threads * costs.serial_product)
    waiting += sums * _SUM_FINISHED
    at_once = max(_RESIDENT_INVOCATIONS // (2 if sums > _FEW_SUMS else 1) // threads, 1)
    time = hypot(each_unit * busy, ceil_div(each_unit, at_once) * waiting)

    all_columns = problem.batches * problem.columns
    if splits > 1:
        time += _EXTRA_DISPATCH + splits * problem.rows * all_columns * _PARTIAL_SUM / units
    if tiling.fragments and layout != "nc":
        time += _EXTRA_DISPATCH + tiling.depth(problem) * all_columns * _ELEMENT_PACKED / units
    return time
