"""Picks the kernel and the tile of a quantized product. The thresholds were measured on an H200."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from gpurt._compiler.library import can_compile
from gpurt._core.capabilities import Capabilities
from gpurt._core.dtypes import DType
from gpurt._core.errors import UnsupportedError
from gpurt._core.spec import Shape, round_up
from gpurt._ops.plan import Plan, dtype_label
from gpurt._ops.tile_choice import configuration, fastest, tuned, with_splits
from gpurt._ops.tiling import Problem, Tiling, fits, fragment_shape

Algorithm = Literal["portable", "dot", "cooperative"]
INT4_WIDTH = 16  # Packed weights come with their last axis padded to a multiple of this.
_DOT_FEATURES = frozenset(["DotProduct", "DotProductInput4x8BitPacked"])
_LONGEST_SUM = 1 << 22
# Matrix units pay from these many channels, terms and columns on.
_FOR_MATRICES = 16, 128, 32
# For many rows: small networks have few columns, and a square tile would mostly idle.
_NARROWEST, _NARROW = Tiling("portable", 128, 8, 4, 4, 4), Tiling("portable", 128, 16, 4, 4, 8)
_LARGE, _LARGE_FROM = Tiling("portable", 128, 32, 4, 8, 8), 512
_FOR_FEW_ROWS = Tiling("portable", 32, 32, 4, 4, 4), Tiling("portable", 1, 256, 4, 1, 4)
_IN_REGISTERS = (*_FOR_FEW_ROWS, _NARROWEST, _NARROW, _LARGE)
ON_MATRICES = (
    Tiling("cooperative", 128, 128, 64, 64, 32),
    Tiling("cooperative", 128, 64, 64, 64, 32),
    Tiling("cooperative", 64, 64, 64, 32, 32),
    Tiling("cooperative", 32, 64, 128, 32, 16),
    Tiling("cooperative", 32, 32, 128, 16, 16),
    Tiling("cooperative", 32, 32, 16, 16, 16),
)


class Kernel(NamedTuple):
    algorithm: Algorithm
    tiling: Tiling
    problem: Problem  # Its channels are padded to `width`.
    width: int
    fragment: Shape = ()


def choose(
    op: str,
    plan: Plan,
    problem: Problem,
    dtype: DType,
    int4: bool,
    wanted: Algorithm | Tiling | None,
) -> Kernel:
    if (depth := problem.channels * problem.taps) > _LONGEST_SUM:
        raise UnsupportedError(
            f"{op}: sums at most {_LONGEST_SUM:,} products, but got {depth:,}. Split the layer."
        )
    caps = plan.caps
    algorithm = _algorithm(op, caps, problem, dtype, wanted)
    on_matrices = algorithm == "cooperative"
    width = 16 if on_matrices else INT4_WIDTH if int4 else 8
    problem = problem._replace(channels=round_up(problem.channels, width))
    # Two bytes move as one float16 does, so that is how tiles are fitted and their times estimated.
    fragments = {(m, n, max(k // 2, 8)): (m, n, k) for m, n, k in caps.int8_matrix_shapes}
    caps = replace(caps, matrix_shapes=(*fragments,))
    pairs = problem._replace(channels=problem.channels // 2)
    tilings = [x for x in (ON_MATRICES if on_matrices else _IN_REGISTERS) if fits(caps, x)]
    if isinstance(wanted, Tiling):
        tiling = with_splits(wanted, wanted.splits, pairs)
    else:
        tiling = fastest(caps, pairs, "nt", _likely(caps, problem, algorithm, tilings))
    if not wanted:
        types = f"{dtype_label(dtype)}{'_i4' * int4}_{algorithm}"
        tiling = tuned(plan, configuration(types, "nt", problem), pairs, "nt", tiling, tilings)
    fragment = fragments[shape] if on_matrices and (shape := fragment_shape(caps, tiling)) else ()
    return Kernel(algorithm, tiling._replace(k=2 * tiling.k), problem, width, fragment)


def _likely(
    caps: Capabilities, problem: Problem, algorithm: Algorithm, usable: Sequence[Tiling]
) -> Sequence[Tiling]:
    if algorithm == "cooperative":  # A CPU takes ten times as long to compile the deeper tiles.
        return usable[-1:] if caps.kind == "cpu" else usable
    _, rows, columns, channels, taps = problem
    if rows < _NARROW.m:
        return _FOR_FEW_ROWS
    is_large = caps.kind == "discrete" and min(rows, columns, channels * taps) >= _LARGE_FROM
    if algorithm == "dot" and is_large:
        return [_LARGE]
    return [_NARROW if columns > _NARROWEST.n else _NARROWEST]


def _algorithm(
    op: str, caps: Capabilities, problem: Problem, dtype: DType, wanted: Algorithm | Tiling | None
) -> Algorithm:
    has_bytes = dtype.itemsize == 1
    has_dot = has_bytes and caps.features >= _DOT_FEATURES and can_compile("DotProduct")
    has_matrices = has_bytes and bool(caps.int8_matrix_shapes)
    if isinstance(wanted, Tiling):
        return "cooperative" if wanted.algorithm == "cooperative" else "dot"
    if (wanted == "dot" and not has_dot) or (wanted == "cooperative" and not has_matrices):
        needs = "DotProduct" if wanted == "dot" else "8-bit CooperativeMatrixKHR"
        raise UnsupportedError(
            f"{op}: algorithm {wanted!r} needs int8 inputs and a device with {needs}; the inputs "
            f"are {dtype}. Leave algorithm= out."
        )
    if wanted or caps.kind == "cpu":  # A CPU only emulates the others.
        return wanted or "portable"
    sizes = problem.channels, problem.channels * problem.taps, problem.columns
    if has_matrices and all(n >= least for n, least in zip(sizes, _FOR_MATRICES, strict=True)):
        return "cooperative"
    return "dot" if has_dot else "portable"
