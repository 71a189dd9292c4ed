"""The ways to divide a GEMM among workgroups, and whether a device has room for each."""

from collections.abc import Collection
from typing import Literal, NamedTuple, get_args

from gpurt._core.capabilities import Capabilities, Triple
from gpurt._core.errors import ArgumentError
from gpurt._core.spec import ceil_div, round_up
from gpurt._ops.plan import most_threads

Algorithm = Literal["portable", "tiled", "cooperative"]
ALGORITHMS: tuple[Algorithm, ...] = get_args(Algorithm)


class Problem(NamedTuple):
    batches: int
    rows: int
    columns: int
    channels: int
    taps: int = 1  # Each output sums over taps x channels products.


class Tiling(NamedTuple):
    """A workgroup sums m x n outputs, k deep a step; an invocation or subgroup, each_m x each_n.

    Long sums are shared among `slices` of those in a workgroup, and among `splits` workgroups.
    """

    algorithm: Algorithm
    m: int
    n: int
    k: int
    each_m: int
    each_n: int
    slices: int = 1
    splits: int = 1
    fragments: bool = False  # Whether `b` is first rewritten by `gemm/fragments.comp`.

    @property
    def kernel(self) -> str:
        return "fragments" if self.fragments else self.algorithm

    @property
    def width(self) -> int:
        """Elements in the vectors that operands are read in."""
        return 8 if self.algorithm == "cooperative" else 4

    def threads(self, caps: Capabilities) -> int:
        owners = (self.m // self.each_m) * (self.n // self.each_n) * self.slices
        return owners * caps.subgroup_size if self.algorithm == "cooperative" else owners

    def sums_each(self, caps: Capabilities) -> int:
        """How many registers an invocation keeps sums in."""
        return self.m * self.n * self.slices // self.threads(caps)

    def depth(self, problem: Problem) -> int:
        """The length of the sums, once channels are padded to whole vectors."""
        return problem.taps * round_up(problem.channels, self.width)

    def split_depth(self, problem: Problem) -> int:
        return round_up(max(ceil_div(self.depth(problem), self.splits), 1), self.k)

    def workgroups(self, problem: Problem) -> int:
        tiles = ceil_div(problem.rows, self.m) * ceil_div(problem.columns, self.n)
        return tiles * problem.batches * self.splits


def _family(algorithm: Algorithm, *rows: tuple[int, ...], fragments: bool = False) -> list[Tiling]:
    return [
        Tiling(algorithm, m, n, k, each_m, each_n, slices, fragments=fragments)
        for m, n, k, each_m, each_n, slices in rows
    ]


# Rows are m, n, k, each_m, each_n and slices. These fit any device that has their kind of kernel.
TRIVIAL = (
    *_family("portable", (32, 32, 4, 4, 4, 1)),
    *_family("tiled", (32, 64, 16, 4, 4, 1)),
    *_family("cooperative", (32, 32, 32, 16, 16, 1)),
    *_family("cooperative", (32, 32, 32, 16, 16, 1), fragments=True),
)
# All invocations have the same rows. A CPU loads those once, and any other value lane by lane.
FOR_CPUS = _family("portable", (16, 32, 4, 16, 4, 1), (4, 32, 4, 4, 4, 1), (1, 256, 4, 1, 4, 1))
TILINGS = (
    *TRIVIAL,
    *FOR_CPUS,
    *_family(
        "portable",
        (1, 8, 512, 1, 4, 128),
        (1, 32, 128, 1, 4, 16),
        (1, 128, 128, 1, 4, 8),
        (8, 16, 128, 4, 4, 32),
        (8, 32, 64, 4, 4, 16),
        (16, 32, 32, 4, 4, 8),
    ),
    *_family(
        "tiled",
        (64, 32, 16, 4, 4, 1),
        (64, 64, 16, 8, 4, 1),
        (64, 128, 8, 8, 8, 1),
        (128, 128, 8, 8, 16, 1),
    ),
    *_family(
        "cooperative",
        (16, 16, 128, 16, 16, 4),
        (16, 16, 512, 16, 16, 8),
        (32, 16, 256, 16, 16, 4),
        (32, 32, 128, 16, 16, 2),
        (32, 32, 256, 16, 16, 2),
        (32, 64, 128, 16, 32, 2),
        (64, 16, 64, 16, 16, 1),
        (64, 32, 32, 16, 32, 1),
        (64, 64, 32, 32, 32, 1),
        (64, 64, 64, 32, 32, 1),
        (64, 64, 128, 32, 32, 2),
        (128, 64, 64, 64, 32, 1),
        (128, 128, 64, 64, 32, 1),
    ),
    *_family(
        "cooperative",
        (16, 16, 512, 16, 16, 8),
        (16, 32, 256, 16, 16, 4),
        (32, 32, 64, 16, 16, 1),
        (32, 64, 64, 32, 16, 1),
        (32, 64, 128, 32, 16, 2),
        (32, 128, 64, 32, 32, 1),
        (32, 128, 128, 32, 16, 1),
        (48, 128, 64, 48, 32, 1),
        (64, 64, 32, 32, 32, 1),
        (64, 128, 32, 64, 32, 1),
        (64, 256, 64, 64, 32, 1),
        (128, 256, 64, 128, 32, 1),
        fragments=True,
    ),
)
# Fragment products in one step. They are unrolled, so more take too long to compile.
_MOST_FRAGMENT_PRODUCTS = 64


def fragment_shape(caps: Capabilities, tiling: Tiling) -> Triple | None:
    """The largest of the device's cooperative matrices that divides the tiling."""
    usable = (
        (m, n, k)
        for m, n, k in caps.matrix_shapes
        if not (
            tiling.each_m % m
            or tiling.each_n % n
            or tiling.k % (k * tiling.slices)
            or n % 8
            or k % 8
        )
        and caps.subgroup_size % (tiling.each_n // 8) == 0
        and (
            not tiling.fragments or (caps.holds_fragments_once and n * k == 8 * caps.subgroup_size)
        )
        and tiling.each_m * tiling.each_n * tiling.k // tiling.slices
        <= _MOST_FRAGMENT_PRODUCTS * m * n * k
    )
    return max(usable, key=lambda shape: shape[0] * shape[1] * shape[2], default=None)


def fits(caps: Capabilities, tiling: Tiling) -> bool:
    threads = tiling.threads(caps)
    if threads > most_threads(caps):
        return False
    if tiling.sums_each(caps) > (128 if caps.kind == "discrete" else 64):
        return False  # Smaller GPUs have fewer registers.
    if tiling.algorithm == "portable":
        return shared_bytes(caps, tiling) <= caps.max_shared_bytes
    if tiling.algorithm == "cooperative" and not fragment_shape(caps, tiling):
        return False
    m, n, k, width = tiling.m, tiling.n, tiling.k, tiling.width
    staged = (m,) if tiling.fragments else (m, n)
    whole_lines = all(threads % (length // width) == 0 for length in (k, *staged[1:]))
    even_shares = all(lines * k // width % threads == 0 for lines in staged)
    return whole_lines and even_shares and shared_bytes(caps, tiling) <= caps.max_shared_bytes


def shared_bytes(caps: Capabilities, tiling: Tiling) -> int:
    """What the templates declare, for the larger of the layouts of `b`."""
    m, n, k = tiling.m, tiling.n, tiling.k
    if tiling.algorithm == "tiled":
        return 2 * k * (m + n + 8) * 4
    if tiling.algorithm == "cooperative" and (fragment := fragment_shape(caps, tiling)):
        staged = (m * (k + 8) + (m * (k + 8) if tiling.fragments else n * k + 8 * max(n, k))) * 2
        subgroups = tiling.threads(caps) // caps.subgroup_size
        return max(staged, subgroups * fragment[0] * (tiling.each_n + 8) * 4)
    return 4 * m * n * tiling.slices if tiling.slices > 1 else 0


def check_algorithm(op: str, algorithm: object, names: Collection[str]) -> None:
    if algorithm is not None and not (isinstance(algorithm, str) and algorithm in names):
        raise ArgumentError(
            f"{op}: there is no algorithm {algorithm!r}. Use {', '.join(names)} or None."
        )
