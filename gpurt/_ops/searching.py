"""Ops that find positions: of extremes, of true elements, and in a sorted list."""

from functools import partial

from gpurt._core.dtypes import DType, int64, uint32
from gpurt._core.spec import Spec, ceil_div, dense
from gpurt._ops.copying import contiguous
from gpurt._ops.lines import as_lines, choose_walk, dispatch_walk
from gpurt._ops.plan import Op, Operand, Plan, bits_macro


def key_constants(dtype: DType) -> dict[str, int]:
    """The constants of `lib/keys.glsl`."""
    return {"FLOAT_BITS": 8 * dtype.itemsize * (dtype.kind == "f"), "SIGNED": dtype.kind in "if"}


def _infer_extreme(x: Spec, *, axis: int) -> Spec:
    """The axis is kept, with size 1."""
    return dense((*x.shape[:axis], 1, *x.shape[axis + 1 :]), int64, x.memory_order())


def _lower_extreme(macro: str | None, plan: Plan, out: Operand, x: Operand, *, axis: int) -> None:
    x = winners = as_lines(plan, x, axis)
    macros = macro, bits_macro(x.spec.dtype)
    while winners is not out:
        walk = choose_walk(plan, winners.spec.shape)
        y = out if walk.chunks == 1 else plan.temporary(dense(walk.per_chunk, uint32))
        constants = {"PLAYOFF": winners is not x, **key_constants(x.spec.dtype)}
        dispatch_walk(plan, "ordering/argmax.comp", macros, (y, x, winners), walk, constants)
        winners = y


ARGMAX = Op("argmax", _infer_extreme, partial(_lower_extreme, None))
ARGMIN = Op("argmin", _infer_extreme, partial(_lower_extreme, "ARGMIN"))


def _infer_coordinates(counts: Spec, *, found: int, stride: int, size: int) -> Spec:
    """`counts` is the fresh running count of a flattened mask, and ends at `found`."""
    return dense((found,), int64)


def _lower_coordinates(
    plan: Plan, out: Operand, counts: Operand, *, found: int, stride: int, size: int
) -> None:
    plan.dispatch(
        "ordering/compact.comp",
        (),
        (out, counts),
        workgroups=ceil_div(counts.spec.size, 4 * plan.threads),
        constants={},
        push={"count": counts.spec.size, "stride": stride, "size": size},
    )


COORDINATES = Op("nonzero", _infer_coordinates, _lower_coordinates)


def _infer_search(ordered: Spec, x: Spec, *, after_equals: bool) -> Spec:
    return dense(x.shape, int64, x.memory_order())


def _lower_search(
    plan: Plan, out: Operand, ordered: Operand, x: Operand, *, after_equals: bool
) -> None:
    x = contiguous(plan, x.permute(x.spec.memory_order()))
    plan.dispatch(
        "ordering/search.comp",
        (bits_macro(x.spec.dtype),),
        (out, x, ordered),
        workgroups=ceil_div(x.spec.size, 4 * plan.threads),
        constants=key_constants(x.spec.dtype),
        push={
            "count": x.spec.size,
            "x_offset": x.spec.offset,
            "list_offset": ordered.spec.offset,
            "list_stride": ordered.spec.strides[0],
            "list_size": ordered.spec.size,
            "after_equals": after_equals,
        },
    )


SEARCH_SORTED = Op("searchsorted", _infer_search, _lower_search)
