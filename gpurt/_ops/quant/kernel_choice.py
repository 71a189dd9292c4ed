"""Picks the kernel and the tile of a quantized product. The thresholds were measured on an H200."""

from dataclasses import replace
from typing import Literal, NamedTuple

from gpurt._compiler.library import can_compile
from gpurt._core.capabilities import Capabilities
from gpurt._core.dtypes import DType, float16
from gpurt._core.errors import UnsupportedError
from gpurt._core.spec import Shape, round_up
from gpurt._ops.tile_choice import choose_tiling, fastest
from gpurt._ops.tiling import Problem, Tiling, fragment_shape

Algorithm = Literal["portable", "dot", "cooperative"]
INT4_WIDTH = 16  # Packed weights come with their last axis padded to a multiple of this.
_DOT_FEATURES = frozenset(["DotProduct", "DotProductInput4x8BitPacked"])
_LONGEST_SUM = 1 << 22
# Matrix units pay from these many channels, terms and columns on.
_FOR_MATRICES = 16, 128, 32
# For many rows: small networks have few columns, and a square tile would mostly idle.
_NARROWEST, _NARROW = Tiling("portable", 128, 8, 4, 4, 4), Tiling("portable", 128, 16, 4, 4, 8)
_LARGE, _LARGE_FROM = Tiling("portable", 128, 32, 4, 8, 8), 512


class Kernel(NamedTuple):
    algorithm: Algorithm
    tiling: Tiling
    problem: Problem  # Its channels are padded to `width`.
    width: int
    fragment: Shape = ()


def choose(
    op: str,
    caps: Capabilities,
    problem: Problem,
    dtype: DType,
    int4: bool,
    wanted: Algorithm | Tiling | None,
) -> Kernel:
    if (depth := problem.channels * problem.taps) > _LONGEST_SUM:
        raise UnsupportedError(
            f"{op}: sums at most {_LONGEST_SUM:,} products, but got {depth:,}. Split the layer."
        )
    algorithm = _algorithm(op, caps, problem, dtype, wanted)
    on_matrices = algorithm == "cooperative"
    width = 16 if on_matrices else INT4_WIDTH if int4 else 8
    problem = problem._replace(channels=round_up(problem.channels, width))
    # Two bytes move as one float16 does, so that is how tiles are fitted and their times estimated.
    fragments = {(m, n, max(k // 2, 8)): (m, n, k) for m, n, k in caps.int8_matrix_shapes}
    caps = replace(caps, matrix_shapes=(*fragments,))
    pairs = problem._replace(channels=problem.channels // 2)
    is_large = caps.kind == "discrete" and min(problem.rows, problem.columns, depth) >= _LARGE_FROM
    if isinstance(wanted, Tiling):
        tiling = choose_tiling(op, caps, pairs, float16, wanted)
    elif on_matrices:
        tiling = choose_tiling(op, caps, pairs, float16, "cooperative")
    elif problem.rows < _NARROW.m:
        tiling = choose_tiling(op, caps, pairs, float16, "portable")
    elif algorithm == "dot" and is_large:
        tiling = fastest(caps, pairs, [_LARGE])
    else:
        tiling = fastest(caps, pairs, [_NARROW if problem.columns > _NARROWEST.n else _NARROWEST])
    fragment = fragments[shape] if on_matrices and (shape := fragment_shape(caps, tiling)) else ()
    return Kernel(algorithm, tiling._replace(k=2 * tiling.k), problem, width, fragment)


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
