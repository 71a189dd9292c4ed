"""The ways to divide a fused attention among workgroups, and the choice among them."""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import NamedTuple

from gpurt._core.capabilities import Capabilities, Triple
from gpurt._core.dtypes import DType, float16
from gpurt._core.spec import ceil_div, round_up
from gpurt._ops.matrices import split_sums
from gpurt._ops.plan import Choice, Plan

# Wider values are taken in slices of this many columns, and each works the scores out again.
WIDEST_SLICE = 128
# As in the scalar shader.
_ACROSS, _KEYS, _SLICE = 8, 32, 16
# Fragment products in one block of keys. They are unrolled, so more take too long to compile.
_MOST_FRAGMENT_PRODUCTS = 160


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
    trick: int = 0

    @property
    def kernel(self) -> str:
        return "cooperative" if self.fragment else "stream"

    @property
    def choice(self) -> Choice:
        options = {"kernel": self.kernel, "queries": self.queries, "keys": self.keys}
        return Choice((self.threads, 1, 1), (*options.items(), ("splits", self.splits)))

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
        subgroups = self.threads // caps.subgroup_size
        return {
            "THREADS": self.threads,
            "SUBGROUPS": subgroups,
            "DOWN": self.queries // (subgroups * self.fragment[0]),
            "KEYS": self.keys,
            "DEPTH": self.depth(problem),
            "COLUMNS": self.columns(problem),
            "LOCKSTEP": caps.kind == "cpu",
            "TRICK": self.trick,
            **{f"FRAGMENT_{axis}": size for axis, size in zip("MNK", self.fragment, strict=True)},
        }


def scalar_loops(depth: int) -> int:
    """An upper bound on the turns of the scalar shader's loops for one block of keys."""
    return 128 * ceil_div(depth, _SLICE) + 24 * _KEYS


def has_cooperative_tiles(caps: Capabilities, problem: Problem) -> bool:
    return problem.columns > 0 and any(_cooperative(caps, problem))


def choose_tile(plan: Plan, problem: Problem) -> Tile:
    caps = plan.caps
    default = _with_splits(caps, problem, _default(caps, problem))
    tiles = {default.choice: default}

    def candidates() -> Iterator[Choice]:
        for tile in _candidates(caps, problem):
            tiles[tile.choice] = tile
            yield tile.choice

    sizes = "x".join(map(str, problem[:6]))
    kind = "_causal" * problem.causal + "_masked" * problem.masked
    config_id = f"attention_f{8 * problem.dtype.itemsize}{kind}_{sizes}"
    return tiles[plan.choose(config_id, default.choice, candidates)]


def _default(caps: Capabilities, problem: Problem) -> Tile:
    def distance(tile: Tile) -> tuple[int, ...]:
        return (
            abs(tile.threads - 4 * caps.subgroup_size),
            tile.queries,
            abs(tile.keys - (16 if caps.kind == "cpu" else 64)),
        )

    scalar = _scalar(32 if problem.queries <= 32 else 128)
    return min(_cooperative(caps, problem), key=distance, default=scalar)


def _candidates(caps: Capabilities, problem: Problem) -> Iterator[Tile]:
    for tile in [*_cooperative(caps, problem)] or map(_scalar, (32, 64, 128)):
        yield _with_splits(caps, problem, tile)


def _scalar(threads: int) -> Tile:
    return Tile(threads, 4 * threads // _ACROSS, _KEYS)


def _cooperative(caps: Capabilities, problem: Problem) -> Iterator[Tile]:
    shapes = [(m, n, k) for m, n, k in caps.matrix_shapes if n % 8 == k % 8 == 0]
    if problem.dtype != float16 or not shapes or "GroupNonUniformVote" not in caps.features:
        return
    m, n, k = fragment = max(shapes, key=lambda shape: (shape[1] == shape[2], prod(shape)))
    for subgroups, down, spans in product((2, 4, 8), (1, 2), (1, 2, 4, 8)):
        tile = Tile(
            subgroups * caps.subgroup_size, subgroups * down * m, spans * max(n, k), fragment
        )
        if _fits(caps, problem, tile, fragment):
            yield tile


def _fits(caps: Capabilities, problem: Problem, tile: Tile, fragment: Triple) -> bool:
    m, n, k = fragment
    depth, columns = tile.depth(problem), tile.columns(problem)
    subgroups = tile.threads // caps.subgroup_size
    rows = tile.queries // subgroups
    staged = 2 * max(tile.queries * (depth + 8), tile.keys * (depth + columns + 16))
    scratch = 6 * m * n + subgroups * m * (4 * (n + 4) + 2 * (max(n, k) + 8))
    kept = rows * (depth // 2 + columns + tile.keys + 2 * n) // caps.subgroup_size
    fetched = tile.keys * (depth + columns) // 2 // tile.threads
    return (
        tile.threads <= min(caps.max_invocations, caps.max_workgroup_size[0])
        and staged + scratch <= caps.max_shared_bytes
        and kept + fetched <= 240
        and rows * tile.keys * (depth + columns) <= _MOST_FRAGMENT_PRODUCTS * m * n * k
    )


def _loops(caps: Capabilities, problem: Problem, tile: Tile) -> int:
    """An upper bound on the turns of the shader's loops for one block of keys."""
    if not tile.fragment:
        return scalar_loops(problem.depth)
    each = tile.queries * (tile.keys + tile.columns(problem)) // tile.threads
    return 16 * each + 4 * _MOST_FRAGMENT_PRODUCTS


def _with_splits(caps: Capabilities, problem: Problem, tile: Tile) -> Tile:
    splits, _ = split_sums(
        caps,
        problem.seen_keys,
        invocations=tile.workgroups(problem) * tile.threads,
        part_bytes=4 * prod(problem[:3]) * problem.pitch,
        step=tile.keys,
        loops=_loops(caps, problem, tile),
    )
    return tile._replace(splits=splits)
