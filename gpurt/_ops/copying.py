"""Copies and casts between views."""

from gpurt._core.dtypes import DType
from gpurt._core.spec import Shape, Spec, dense, merge_axes, round_up
from gpurt._ops.mapping import MAP, dispatch_map, dispatch_quads, lane_arguments
from gpurt._ops.plan import Op, Operand, Plan, bits_macro, type_macro
from gpurt._ops.transposing import as_matrices, transpose_into


def _infer_copy(x: Spec, *, dtype: DType, order: Shape | None) -> Spec:
    return dense(x.shape, dtype, order)


def copy_into(plan: Plan, out: Operand, x: Operand, **_layout: object) -> None:
    """Broadcasts `x` into `out`, converting it as `astype` does."""
    if matrices := as_matrices(out.spec, x.spec):
        transpose_into(plan, out.view(matrices[0]), x.view(matrices[1]))
    else:
        dispatch_map(plan, _conversion(x.spec.dtype, out.spec.dtype), out, (x,))


def _conversion(source: DType, target: DType) -> tuple[str, ...]:
    if source != target and target.kind == "b":
        return "NONZERO", type_macro(source)
    if source != target and "f" in (source.kind, target.kind):
        return type_macro(source), f"TO_{type_macro(target)}"
    return (bits_macro(source, target),)


COPY = Op("copy", _infer_copy, copy_into)


def copied(plan: Plan, x: Operand, spec: Spec) -> Operand:
    """A temporary of that layout and dtype, which holds `x`."""
    out = plan.temporary(spec)
    copy_into(plan, out, x)
    return out


def packed(plan: Plan, x: Operand, width: int = 1) -> Operand:
    """A row-major copy, with zeros that pad its last axis to a multiple of `width`."""
    *outer, last = x.spec.shape
    out = plan.temporary(dense((*outer, round_up(last, width)), x.spec.dtype))
    if out.spec.size == 0:
        return out
    if last % width == 0:
        copy_into(plan, out, x)
    else:
        # The last axis stays apart from the rest, as the shader pads along it.
        lines = merge_axes([o.spec.permute(range(len(outer))) for o in (out, x)])
        specs = [
            Spec(
                (*s.shape, out.spec.shape[-1]), (*s.strides, o.spec.strides[-1]), s.offset, s.dtype
            )
            for s, o in zip(lines, (out, x), strict=True)
        ]
        macros, (constants, push) = ("PAD", bits_macro(x.spec.dtype)), lane_arguments(out.spec)
        dispatch_quads(plan, MAP, macros, (out, x), specs, constants, push | {"unpadded": last})
    return out


def contiguous(plan: Plan, x: Operand) -> Operand:
    return x if x.spec.is_contiguous else packed(plan, x)


def from_start(plan: Plan, x: Operand) -> Operand:
    """For a shader that takes no offset: `x` if it is row-major from element 0, else a copy."""
    return packed(plan, x) if x.spec.offset else contiguous(plan, x)


def reshaped(plan: Plan, x: Operand, shape: Shape) -> Operand:
    """A view of `x` where its strides allow, else of a copy."""
    if spec := x.spec.reshape(shape):
        return x.view(spec)
    return packed(plan, x).view(dense(shape, x.spec.dtype))
