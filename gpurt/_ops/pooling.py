"""Max and average pooling over the one to three axes that follow (N, C)."""

from fractions import Fraction
from functools import partial
from math import gcd, prod
from typing import Any, NamedTuple

from gpurt._core.dtypes import float32, int32, int64, uint32
from gpurt._core.errors import UnsupportedError
from gpurt._core.spec import Shape, Spec, ceil_div, dense, round_up
from gpurt._ops.copying import copied, copy_into
from gpurt._ops.plan import Op, Operand, Plan, type_macro
from gpurt._ops.reduction import MAX, MIN, SUM
from gpurt._ops.sites import as_tensors, dispatch_sites, fixed_point, named_xyz, resized, xyz
from gpurt._ops.window import MOST_TAPS, Window


class Pooling(NamedTuple):
    window: Window
    size: Shape  # Of the output's pooled axes.
    # Whether windows divide the input evenly. Only the size of the largest is then given.
    adaptive: bool = False
    counts_padding: bool = False
    divisor: int = 0  # Of an average, or zero to count its taps.

    def is_global(self, shape: Shape) -> bool:
        """Whether it is the plain maximum or mean of each whole channel of an input."""
        window = self.window
        is_plain = not any((*window.before, self.divisor)) and max(window.dilation) == 1
        return is_plain and window.size == shape[2:] and prod(self.size) == 1


def adaptive(old: Shape, new: Shape) -> Pooling:
    largest = (ceil_div(n + m - gcd(n, m), max(m, 1)) for n, m in zip(old, new, strict=True))
    return Pooling(Window.of_one_pixel(len(old))._replace(size=tuple(largest)), new, adaptive=True)


def _infer(x: Spec, *, pooling: Pooling) -> Spec:
    return resized("pool", x, dict(enumerate(pooling.size, 2)))


def _lower(macro: str, plan: Plan, out: Operand, x: Operand, *, pooling: Pooling) -> None:
    if pooling.window.taps <= MOST_TAPS:
        _dispatch(plan, macro, (out, x), pooling)
        return
    rounds = macro == "MEAN" and x.spec.dtype.kind == "f"
    with as_tensors(plan, out, x, float32 if rounds else x.spec.dtype) as operands:
        _in_parts(plan, macro, SUM if macro == "MEAN" else MAX, operands, pooling)


def _infer_indices(x: Spec, maxima: Spec, *, pooling: Pooling) -> Spec:
    if prod(x.shape[2:]) >= 1 << 31:
        raise UnsupportedError(f"max_pool: shape {x.shape} is past 32-bit indices. Work in parts.")
    return _infer(x, pooling=pooling)._replace(dtype=int64)


def _lower_indices(
    plan: Plan, out: Operand, x: Operand, maxima: Operand, *, pooling: Pooling
) -> None:
    alike = out.spec._replace(dtype=x.spec.dtype)  # The shader reads them where it writes.
    if maxima.spec.broadcast(alike.shape) != alike:
        maxima = copied(plan, maxima, alike)
    if pooling.window.taps <= MOST_TAPS:
        _dispatch(plan, "ARGMAX", (out, x, maxima), pooling)
        return
    # A part without the maximum gives -1, which as an unsigned number is never the least.
    first = plan.temporary(out.spec._replace(dtype=uint32))
    _in_parts(plan, "ARGMAX", MIN, (first, x, maxima), pooling)
    copy_into(plan, out, first.view(first.spec._replace(dtype=int32)))


def _cut(window: Window) -> tuple[Shape, Shape]:
    """For each axis, the taps of one part of a window, and the number of parts."""
    taps: Shape = ()
    for size in reversed(window.size):
        taps = min(size, MOST_TAPS // prod(taps)), *taps
    return taps, tuple(map(ceil_div, window.size, taps))


def _in_parts(
    plan: Plan, macro: str, combine: Op, operands: tuple[Operand, ...], pooling: Pooling
) -> None:
    out, *inputs = operands
    count, size, dtype = prod(_cut(pooling.window)[1]), out.spec.size, out.spec.dtype
    parts = plan.temporary(dense((count, round_up(size, 4)), dtype))
    _dispatch(plan, macro, (parts.view(out.spec), *inputs), pooling)
    written = parts.view(parts.spec._replace(shape=(count, size)))
    combine.lower(plan, out.view(dense((1, size), dtype)), written, axes=(0,), dtype=dtype)


def _dispatch(plan: Plan, macro: str, operands: tuple[Operand, ...], pooling: Pooling) -> None:
    x, window = operands[1].spec, pooling.window
    taps, parts = _cut(window)
    push: dict[str, Any] = {"parts": xyz(parts, 1)}
    if pooling.adaptive:
        steps = xyz(map(Fraction, x.shape[2:], pooling.size), Fraction(1))
        push["steps"] = [fixed_point(step, 3) for step in steps]
    else:
        for name in ("stride", "reach", "before", "after"):
            push[name] = xyz(getattr(window, name), 0)
        push["divisor"] = pooling.divisor
    dispatch_sites(
        plan,
        "window/pool.comp",
        (macro, "ADAPTIVE" if pooling.adaptive else None, type_macro(x.dtype)),
        operands,
        tuple(range(2, x.ndim)),
        constants={
            **named_xyz("TAPS", taps),
            **named_xyz("DILATION", window.dilation),
            "COUNTS_PADDING": pooling.counts_padding,
        },
        push=push,
        parts=prod(parts),
        taps=window.taps,
    )


MAX_POOL = Op("max_pool", _infer, partial(_lower, "VMAX"), takes_images=True)
AVG_POOL = Op("avg_pool", _infer, partial(_lower, "MEAN"), takes_images=True)
MAX_POOL_INDICES = Op("max_pool", _infer_indices, _lower_indices)
