"""Picks a GEMM's kernel, tile and split, and offers the others to the tuner."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from gpurt._core.capabilities import Capabilities
from gpurt._core.dtypes import DType, float16
from gpurt._core.errors import UnsupportedError
from gpurt._core.spec import ceil_div, round_up
from gpurt._ops.plan import Choice, Plan, dtype_label, shape_label
from gpurt._ops.tile_costs import Layout, estimated_time
from gpurt._ops.tiling import FOR_CPUS, TILINGS, TRIVIAL, Algorithm, Problem, Tiling, fits

# Rounding errors pile up along one running sum. This many terms keep them under 1e-4 of it.
DEEPEST_SUM = 8192
_FEWEST_STEPS = 6  # Splitting a shorter loop cannot repay the second dispatch.
_TRIVIAL_SIZE = 64
_TALL_FROM = 1 << 20  # Products, from which a CPU's tall tile repays its longer compile.
_FRAGMENT_PADDING = 32  # At most, along either axis.


def choose_tiling(
    plan: Plan, problem: Problem, dtype: DType, layout: Layout, wanted: Algorithm | Tiling | None
) -> Tiling:
    caps = plan.caps
    if isinstance(wanted, Tiling):
        return with_splits(wanted, wanted.splits, problem)
    # A CPU runs a workgroup's invocations in turns, which makes barriers and sharing a pure cost.
    algorithm = wanted or ("portable" if caps.kind == "cpu" else None)
    usable = usable_tilings(caps, dtype, algorithm)
    if not usable:
        raise UnsupportedError(
            f"{plan.op}: algorithm {wanted!r} needs float16 tensors and a device with float16 "
            f"cooperative matrices (CooperativeMatrixKHR); got {dtype} on a device with "
            f"{len(caps.matrix_shapes)} such shapes. Leave algorithm= out."
        )
    if _fragment_bytes(problem) > caps.max_binding_bytes:
        usable = [tiling for tiling in usable if not tiling.fragments]
    default = fastest(caps, problem, layout, _likely(caps, problem, layout, usable))
    if wanted:
        return default
    config_id = configuration(dtype_label(dtype), layout, problem)
    return tuned(plan, config_id, problem, layout, default, usable)


def fastest(
    caps: Capabilities, problem: Problem, layout: Layout, tilings: Iterable[Tiling]
) -> Tiling:
    return _ranked(caps, problem, layout, tilings)[0]


def configuration(types: str, layout: Layout, problem: Problem) -> str:
    """Its id in a tuning file, such as gemm_f16_nt_197x768x768."""
    batches, rows, columns, channels, taps = problem
    sizes = shape_label((rows, columns, channels, batches)[: 3 if batches == 1 else 4])
    return f"gemm_{types}_{layout}_{sizes}" + (f"_taps{taps}" if taps > 1 else "")


def tuned(
    plan: Plan,
    config_id: str,
    problem: Problem,
    layout: Layout,
    default: Tiling,
    tilings: Sequence[Tiling],
) -> Tiling:
    """The default, unless tuning found one of `tilings` faster."""
    caps = plan.caps

    def candidates() -> dict[Choice, Tiling]:
        return {_as_choice(caps, x): x for x in _ranked(caps, problem, layout, tilings)}

    usual = _as_choice(caps, default)
    chosen = plan.choose(config_id, usual, candidates)
    return default if chosen == usual else candidates()[chosen]


@lru_cache(maxsize=64)
def usable_tilings(caps: Capabilities, dtype: DType, algorithm: Algorithm | None) -> list[Tiling]:
    return [
        tiling
        for tiling in TILINGS
        if algorithm in (None, tiling.algorithm)
        and (dtype == float16 or tiling.algorithm != "cooperative")
        and (caps.kind == "cpu" or tiling not in FOR_CPUS)
        and fits(caps, tiling)
    ]


def with_splits(tiling: Tiling, splits: int, problem: Problem) -> Tiling:
    """Drops splits that rounding would leave empty."""
    depth = tiling._replace(splits=splits).split_depth(problem)
    return tiling._replace(splits=max(ceil_div(tiling.depth(problem), depth), 1))


def _likely(
    caps: Capabilities, problem: Problem, layout: Layout, usable: list[Tiling]
) -> list[Tiling]:
    """The tilings among which estimates decide."""
    batches, rows, columns, channels, taps = problem
    if caps.kind == "cpu" and (tall := [x for x in usable if x in FOR_CPUS]):
        if batches * rows * columns * channels * taps < _TALL_FROM:
            return [TRIVIAL[0]]
        return [min(tall, key=lambda x: ceil_div(rows, x.m) * (x.m + x.each_n))]
    # Any kernel is done with small matrices at once, so that those of all sizes share a pipeline.
    # A CPU only emulates the kernels that are left, and is slow to compile their larger tiles.
    trivial = [x for x in usable if x in TRIVIAL and (layout == "nc" or not x.fragments)]
    small = batches <= caps.compute_units and max(rows, columns, channels * taps) <= _TRIVIAL_SIZE
    if small or caps.kind == "cpu":
        return trivial[-1:] or usable
    if layout == "nc" and any(x.fragments for x in usable):  # They seldom lose, once they are free.
        return [x for x in usable if x.kernel != "cooperative"]
    return usable


def _fragment_bytes(problem: Problem) -> int:
    depth = problem.taps * round_up(problem.channels, 8) + _FRAGMENT_PADDING
    return 2 * problem.batches * (problem.columns + _FRAGMENT_PADDING) * depth


def _ranked(
    caps: Capabilities, problem: Problem, layout: Layout, tilings: Iterable[Tiling]
) -> list[Tiling]:
    """Each tiling with each number of splits that is worth trying, the most promising first."""
    splits = (split for tiling in tilings for split in _splits(caps, tiling, problem))
    return sorted(splits, key=lambda tiling: estimated_time(caps, tiling, problem, layout))


def _as_choice(caps: Capabilities, tiling: Tiling) -> Choice:
    options: dict[str, int | str] = {
        "kernel": tiling.kernel,
        "tile": shape_label((tiling.m, tiling.n, tiling.k)),
        "each": shape_label((tiling.each_m, tiling.each_n)),
        "slices": tiling.slices,
        "splits": tiling.splits,
    }
    return Choice((tiling.threads(caps), 1, 1), tuple(options.items()))


def _splits(caps: Capabilities, tiling: Tiling, problem: Problem) -> Iterator[Tiling]:
    depth = tiling.depth(problem)
    partial_bytes = 4 * problem.batches * problem.rows * round_up(problem.columns, 4)
    splits = max(min(ceil_div(depth, DEEPEST_SUM), caps.max_binding_bytes // partial_bytes), 1)
    if caps.max_loop_iterations:  # Inner loops count too, if the compiler does not unroll them.
        splits = max(splits, ceil_div(depth, caps.max_loop_iterations // 4))
    yield with_splits(tiling, splits, problem)
    while (
        splits < 512
        and depth > _FEWEST_STEPS * splits * tiling.k
        and splits * tiling.workgroups(problem) < 2 * caps.compute_units
        and 2 * splits * partial_bytes <= caps.max_binding_bytes
    ):
        splits += max(splits * 2 // 3, 1)
        yield with_splits(tiling, splits, problem)
