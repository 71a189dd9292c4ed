"""The ways to divide a fused attention among workgroups, and the choice among them."""

from collections.abc import Iterator
from functools import partial
from math import prod
from sys import maxsize
from typing import NamedTuple

from gpurt._core.capabilities import Capabilities, Triple
from gpurt._core.dtypes import DType, float16
from gpurt._core.spec import ceil_div, round_up
from gpurt._ops.gemm import FRAGMENT
from gpurt._ops.matrices import split_sums
from gpurt._ops.plan import Choice, Plan, dtype_label, most_threads, shape_label

# Wider values are taken in slices of this many columns, and each works the scores out again.
WIDEST_SLICE = 128
# As in the scalar shader.
_ACROSS, _KEYS, _SLICE = 8, 32, 16
# Fragment products in one block of keys. They are unrolled, so more take too long to compile.
_MOST_FRAGMENT_PRODUCTS = 128
_MOST_REGISTERS = 208  # For an invocation's fragments and the loads that it has under way.
# Subgroups and spans of keys: for long sequences, and two for all else.
_LONG, _USUAL = (8, 4), ((4, 2), (4, 3))
_OTHERS = (7, 7), (4, 4), (8, 2), (7, 3), (8, 8), (4, 7), (2, 4), (2, 2), (4, 1), (1, 1)
_SHALLOW = 64  # A deeper head leaves no registers for more keys.
_STEP_COST = 0.75  # What a step costs beyond its spans, in spans.
# By kernel: invocations that keep a compute unit busy, and the fewest keys that repay a split.
_SPLITTING = {"stream": (512, 64), "cooperative": (128, 256)}


class Problem(NamedTuple):
    batches: int
    heads: int
    queries: int
    keys: int
    depth: int
    columns: int
    dtype: DType
    causal: bool = False
    masked: bool = False

    @property
    def pitch(self) -> int:
        """Of a row of partial results."""
        return round_up(self.columns, 4) + 4

    @property
    def seen_keys(self) -> int:
        return min(self.keys, self.queries) if self.causal else self.keys


class Tile(NamedTuple):
    """A workgroup takes `queries` queries and a part of the keys, `keys` of them a step."""

    threads: int
    queries: int
    keys: int
    fragment: Triple | None = None  # None for the scalar kernel.
    splits: int = 1

    @property
    def kernel(self) -> str:
        return "cooperative" if self.fragment else "stream"

    @property
    def choice(self) -> Choice:
        sizes = ("queries", self.queries), ("keys", self.keys), ("splits", self.splits)
        return Choice((self.threads, 1, 1), (("kernel", self.kernel), *sizes))

    def depth(self, problem: Problem) -> int:
        return round_up(max(problem.depth, 1), self.fragment[2] if self.fragment else _SLICE)

    def columns(self, problem: Problem) -> int:
        """Of a slice."""
        even = ceil_div(problem.columns, ceil_div(problem.columns, WIDEST_SLICE))
        return round_up(even, self.fragment[1] if self.fragment else 4 * _ACROSS)

    def split_keys(self, problem: Problem) -> int:
        return round_up(max(ceil_div(problem.seen_keys, self.splits), 1), self.keys)

    def workgroups(self, problem: Problem) -> int:
        slices = ceil_div(problem.columns, self.columns(problem))
        blocks = ceil_div(problem.queries, self.queries)
        return problem.batches * problem.heads * blocks * slices * self.splits

    def constants(self, caps: Capabilities, problem: Problem) -> dict[str, int]:
        if not self.fragment:
            return {"THREADS": self.threads, "QUADS_EACH": self.columns(problem) // (4 * _ACROSS)}
        m, n, k = self.fragment
        return {
            "THREADS": self.threads,
            "SUBGROUPS": self.queries // m,
            "KEYS": self.keys,
            "DEPTH": self.depth(problem),
            "COLUMNS": self.columns(problem),
            "MAY_BE_ALIKE": n == k,
            "LOCKSTEP": caps.kind == "cpu",
            **dict(zip(FRAGMENT, self.fragment, strict=True)),
        }


def scalar_loops(depth: int) -> int:
    """An upper bound on the turns of the scalar shader's loops for one block of keys."""
    return 128 * ceil_div(depth, _SLICE) + 24 * _KEYS


def has_cooperative_tiles(caps: Capabilities, problem: Problem) -> bool:
    return problem.columns > 0 and any(_cooperative(caps, problem))


def choose_tile(plan: Plan, problem: Problem) -> Tile:
    default = next(_candidates(plan.caps, problem))
    tiles = {default.choice: default}

    def choices() -> list[Choice]:
        tiles.update((tile.choice, tile) for tile in _candidates(plan.caps, problem))
        return list(tiles)

    kind = dtype_label(problem.dtype) + "_causal" * problem.causal + "_masked" * problem.masked
    config_id = f"attention_{kind}_{shape_label(problem[:6])}"
    return tiles[plan.choose(config_id, default.choice, choices)]


def _candidates(caps: Capabilities, problem: Problem) -> Iterator[Tile]:
    """The default comes first."""
    sizes = (32, 128, 64) if problem.queries <= 32 else (128, 64, 32)
    scalar = [Tile(threads, 4 * threads // _ACROSS, _KEYS) for threads in sizes]
    tiles = [*_cooperative(caps, problem)] or scalar
    for factor in (1, 2, 0.5, 4):
        yield from (_with_splits(caps, problem, tile, factor) for tile in tiles)


def _cooperative(caps: Capabilities, problem: Problem) -> Iterator[Tile]:
    """Those that fit, from the best down."""
    shapes = [(m, n, k) for m, n, k in caps.matrix_shapes if n % 8 == k % 8 == 0]
    if problem.dtype != float16 or not shapes or "GroupNonUniformVote" not in caps.features:
        return
    m, n, k = fragment = max(shapes, key=lambda shape: (shape[1] == shape[2], prod(shape)))
    span, blocks = max(n, k), ceil_div(problem.queries, _LONG[0] * m)

    def cost(shape: tuple[int, int]) -> float:
        return ceil_div(problem.seen_keys, shape[1] * span) * (shape[1] + _STEP_COST)

    best = list(_USUAL)
    if caps.kind != "cpu" and problem.depth <= _SHALLOW:  # A CPU is slow to compile more keys.
        is_long = blocks >= 4 and problem.batches * problem.heads * blocks >= caps.compute_units
        best = [_LONG] * is_long + sorted(best, key=cost)
    for subgroups, spans in dict.fromkeys([*best, _LONG, *_OTHERS]):
        tile = Tile(subgroups * caps.subgroup_size, subgroups * m, spans * span, fragment)
        if _fits(caps, problem, tile, fragment):
            yield tile


def _fits(caps: Capabilities, problem: Problem, tile: Tile, fragment: Triple) -> bool:
    m, n, k = fragment
    depth, columns = tile.depth(problem), tile.columns(problem)
    staged = 2 * max(tile.queries * (depth + 8), tile.keys * (depth + columns + 16))
    scratch = 6 * m * n + tile.queries * (4 * (n + 4) + 2 * (max(n, k) + 8))
    kept = m * (depth // 2 + columns + tile.keys + 2 * n) // caps.subgroup_size
    fetched = tile.keys * (depth + columns) // 2 // tile.threads
    return (
        tile.threads <= most_threads(caps)
        and staged + scratch <= caps.max_shared_bytes
        and kept + fetched <= _MOST_REGISTERS
        and tile.keys * (depth + columns) <= _MOST_FRAGMENT_PRODUCTS * n * k
    )


def _loops(problem: Problem, tile: Tile) -> int:
    """An upper bound on the turns of the shader's loops for one block of keys."""
    if not tile.fragment:
        return scalar_loops(problem.depth)
    return 8 * tile.queries * tile.keys // tile.threads + 4 * _MOST_FRAGMENT_PRODUCTS


def _with_splits(caps: Capabilities, problem: Problem, tile: Tile, factor: float) -> Tile:
    """As many as fill the device, times `factor`, within the limits on loops, errors and memory."""
    busy, shortest = _SPLITTING[tile.kernel]
    idle = busy * caps.compute_units // (tile.workgroups(problem) * tile.threads)
    wanted = int(max(min(idle, problem.seen_keys // shortest), 1) * factor)
    limits = partial(
        split_sums,
        caps,
        problem.seen_keys,
        part_bytes=4 * prod(problem[:3]) * problem.pitch,
        step=tile.keys,
        loops=_loops(problem, tile),
    )
    (fewest, _), (most, _) = limits(invocations=maxsize), limits(invocations=1)
    split_keys = tile._replace(splits=max(min(wanted, most), fewest)).split_keys(problem)
    return tile._replace(splits=max(ceil_div(problem.seen_keys, split_keys), 1))
