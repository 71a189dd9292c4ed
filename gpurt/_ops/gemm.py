"""Dispatches the GEMM kernels, for matrix products and convolutions alike."""

from collections.abc import Mapping
from math import prod
from operator import le
from typing import Any, NamedTuple

from gpurt._core.capabilities import Triple
from gpurt._core.dtypes import float32
from gpurt._core.spec import ceil_div, dense, round_up
from gpurt._ops.copying import packed
from gpurt._ops.epilogue import Epilogue, view_of
from gpurt._ops.plan import Operand, Plan, type_macro
from gpurt._ops.tiling import Problem, Tiling, fragment_shape
from gpurt._runtime.submissions import MATRIX_SPEED_UP

FRAGMENT = "FRAGMENT_M", "FRAGMENT_N", "FRAGMENT_K"


def in_vectors(plan: Plan, x: Operand, width: int) -> Operand:
    """`x` if its last axis comes in aligned vectors, else a copy that is padded until it does."""
    return x if x.spec.has_vectors(width) else packed(plan, x, width)


def reciprocals(*divisors: int) -> list[int]:
    """What `gr_divide` multiplies by."""
    return [ceil_div(1 << 31 + (n - 1).bit_length(), n) if n else 0 for n in divisors]


class Left(NamedTuple):
    """The left operand, and the macro that says how both are laid out; see `lib/gemm.glsl`."""

    macro: str | None
    a: Operand
    constants: Mapping[str, Any] = {}
    push: Mapping[str, Any] = {}


def dispatch_gemm(
    plan: Plan, tiling: Tiling, problem: Problem, left: Left, b: Operand, epilogue: Epilogue
) -> None:
    """A bare epilogue may have a float32 `y` for float16 operands, to keep the sums unrounded."""
    a = left.a
    batches, rows, columns = epilogue.y.spec.shape
    fragment = fragment_shape(plan.caps, tiling) if tiling.algorithm == "cooperative" else None
    if fragment and tiling.fragments:
        b = _in_fragments(plan, b, fragment, along_k=bool(left.macro))
        left = left._replace(macro=left.macro or "TRANSPOSE")
    first = epilogue
    macros = epilogue.macros if epilogue.y.spec.dtype == a.spec.dtype else ("PARTIAL",)
    if tiling.splits > 1:
        partials = dense((tiling.splits * batches, rows, round_up(columns, 4)), float32)
        first, macros = Epilogue(plan.temporary(partials)), ("PARTIAL",)
    constants, push = tile_arguments(plan, tiling, problem, left, b)
    constants |= {"A_RAGGED": _is_ragged(a, tiling), "B_RAGGED": _is_ragged(b, tiling)}
    grid = ceil_div(columns, tiling.n), ceil_div(rows, tiling.m)
    is_grid = batches == tiling.splits == 1 and all(map(le, grid, plan.caps.max_workgroups))
    if fragment:
        constants |= zip(FRAGMENT, fragment, strict=True)
        constants |= first.octet_constants
    plan.dispatch(
        f"gemm/{tiling.algorithm}.comp",
        (left.macro, *macros, type_macro(a.spec.dtype), "FRAGMENTS" if tiling.fragments else None),
        (first.y, a, b, *first.addends),
        workgroups=grid if is_grid else tiling.workgroups(problem),
        constants=constants | first.constants | {"GRID_OF_TILES": is_grid},
        push=first.push | push,
        work=prod(problem) // (MATRIX_SPEED_UP if fragment else 1),
    )
    if tiling.splits > 1:
        plan.dispatch(
            "gemm/finish.comp",
            (*epilogue.macros, type_macro(epilogue.y.spec.dtype)),
            (epilogue.y, first.y, *epilogue.addends),
            workgroups=ceil_div(batches * rows * ceil_div(columns, 4), plan.threads),
            constants=epilogue.constants,
            push=epilogue.push | {"batches": batches, "splits": tiling.splits},
        )


def _is_ragged(x: Operand, tiling: Tiling) -> bool:
    is_matrices = x.spec.ndim == 3 and x.spec.size > 0  # Gathered windows have two axes.
    return is_matrices and not x.spec.has_vectors(tiling.width)


def _in_fragments(plan: Plan, b: Operand, fragment: Triple, *, along_k: bool) -> Operand:
    """A view [batch, column, k] that tells where each fragment starts, but not what it holds."""
    (batches, lines, length), (_, n, k) = b.spec.shape, fragment
    columns, depth = (lines, length) if along_k else (length, lines)
    out = plan.temporary(dense((batches, round_up(columns, n), round_up(depth, k)), b.spec.dtype))
    if out.spec.size:
        plan.dispatch(
            "gemm/fragments.comp",
            ("TRANSPOSE" if along_k else None,),
            (out, b),
            workgroups=ceil_div(out.spec.size, 8 * plan.threads),
            constants={"FRAGMENT_N": n, "FRAGMENT_K": k},
            push={"b_view": view_of(b), "batches": batches, "lines": lines, "vectors": length // 8},
        )
    return out


def tile_arguments(
    plan: Plan, tiling: Tiling, problem: Problem, left: Left, b: Operand
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The specialization and push constants of every GEMM kernel, less its epilogue's."""
    batches, rows, columns, *_ = problem
    constants = {
        "THREADS": tiling.threads(plan.caps),
        "TILE_M": tiling.m,
        "TILE_N": tiling.n,
        "TILE_K": tiling.k,
        "EACH_M": tiling.each_m,
        "EACH_N": tiling.each_n,
        "SLICES": tiling.slices,
    }
    tiles = ceil_div(columns, tiling.n), ceil_div(rows, tiling.m)
    push = {
        "batches": batches,
        "grid_reciprocals": reciprocals(*tiles, batches),
        "columns": columns,
        "a_view": view_of(left.a),
        "b_view": view_of(b),
        "channels": left.a.spec.shape[-1],
        "split_depth": tiling.split_depth(problem),
    }
    return {**constants, **left.constants}, {**push, **left.push}
