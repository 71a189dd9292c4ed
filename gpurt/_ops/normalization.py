"""Softmax, layer norm and their kin, for lines that one workgroup can take."""

from functools import partial
from math import prod

from gpurt._core.spec import Spec, ceil_div, dense
from gpurt._ops.axis_walk import Lines, contiguous, dispatch_walk, power_of_two
from gpurt._ops.copying import packed
from gpurt._ops.plan import Op, Operand, Plan, type_macro

# Longer lines need the workgroups of a reduction.
LONGEST_LINE = 1 << 17
_MOST_KEPT = 8  # Quads in an invocation's registers.
_USUAL_KEPT = 4
_SHARED_BYTES_EACH = 16


def _infer_softmax(x: Spec, *, axis: int) -> Spec:
    return dense(x.shape, x.dtype, x.memory_order())


def _lower_softmax(macro: str, plan: Plan, out: Operand, x: Operand, *, axis: int) -> None:
    order = x.spec.memory_order()
    x = contiguous(plan, x.permute(order))
    shape, at = x.spec.shape, order.index(axis)
    _dispatch(plan, macro, out, x, Lines(prod(shape[:at]), shape[at], prod(shape[at + 1 :])))


SOFTMAX = Op("softmax", _infer_softmax, partial(_lower_softmax, "SOFTMAX"))
LOG_SOFTMAX = Op("log_softmax", _infer_softmax, partial(_lower_softmax, "LOG_SOFTMAX"))


def _infer_norm(x: Spec, *_affine: Spec, ndim: int, eps: float) -> Spec:
    """Normalizes the last `ndim` axes. A scale, or a scale and a shift, have their shape."""
    leading = x.permute(range(x.ndim - ndim)).memory_order()
    return dense(x.shape, x.dtype, (*leading, *range(len(leading), x.ndim)))


def _lower_norm(
    macro: str, plan: Plan, out: Operand, x: Operand, *affine: Operand, ndim: int, eps: float
) -> None:
    size = prod(x.spec.shape[x.spec.ndim - ndim :])
    x = contiguous(plan, x.permute(out.spec.memory_order()))
    affine = tuple(
        a if a.spec.is_contiguous and not a.spec.offset else packed(plan, a) for a in affine
    )
    _dispatch(plan, macro, out, x, Lines(x.spec.size // size, size, 1), *affine, epsilon=eps)


LAYER_NORM = Op("layer_norm", _infer_norm, partial(_lower_norm, "LAYER_NORM"))
RMS_NORM = Op("rms_norm", _infer_norm, partial(_lower_norm, "RMS_NORM"))


def _dispatch(
    plan: Plan,
    macro: str,
    out: Operand,
    x: Operand,
    lines: Lines,
    *affine: Operand,
    epsilon: float = 0,
) -> None:
    skewed = lines.inner == 1 and lines.size > 16 and not lines.are_aligned(x.spec.offset)
    steps = lines.steps + skewed
    team = _team(plan, lines, steps)
    each = ceil_div(steps, team)
    dispatch_walk(
        plan,
        "reduction/normalize.comp",
        (macro, (None, "SCALE", "SCALE_SHIFT")[len(affine)], type_macro(x.spec.dtype)),
        (out, x, *affine),
        lines,
        team=team,
        chunk_size=lines.size,
        constants={"SKEWED": skewed, "KEPT": each if each <= _MOST_KEPT else 0},
        divisor=lines.size,
        epsilon=epsilon,
    )


def _team(plan: Plan, lines: Lines, steps: int) -> int:
    """Along the innermost axis, one so large that the line stays in its registers."""
    if lines.inner > 1:
        return min(power_of_two(lines.invocations_wanted(plan)), plan.threads)
    caps = plan.caps
    limits = (
        caps.max_invocations,
        caps.max_workgroup_size[0],
        caps.max_shared_bytes // _SHARED_BYTES_EACH,
    )
    largest = 1 << min(*limits, 1024).bit_length() - 1
    usual = min(power_of_two(max(ceil_div(steps, _USUAL_KEPT), min(steps, 4))), plan.threads)
    return min(max(usual, power_of_two(ceil_div(steps, _MOST_KEPT))), largest)
