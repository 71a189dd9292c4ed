"""Max and average pooling."""

from functools import partial
from math import prod

from gpurt._core.dtypes import float32, require_float
from gpurt._core.errors import UnsupportedError
from gpurt._core.spec import Spec, ceil_div, dense
from gpurt._ops.copying import copy_into
from gpurt._ops.plan import Op, Operand, Plan, type_macro
from gpurt._ops.reduction import MAX, SUM
from gpurt._ops.window import CHANNELS_LAST, MOST_TAPS, Pair, Window, channels_last, image_push


def _infer(name: str, x: Spec, *, window: Window, **_options: object) -> Spec:
    require_float(name, x.dtype)
    return channels_last(x.shape[0], x.shape[1], window.output_size(name, x), x.dtype)


def _lower(
    macros: tuple[str, ...], plan: Plan, out: Operand, x: Operand, *, window: Window, **rules: int
) -> None:
    if window.taps <= MOST_TAPS:
        _dispatch(plan, macros, out, x, window, window.size, **rules)
        return
    across = min(window.size[1], MOST_TAPS)
    part = MOST_TAPS // across, across
    if x.spec.dtype != float32:  # The kernel stores what it reads, and parts must meet unrounded.
        x, narrow = plan.temporary(dense(x.spec.shape, float32, CHANNELS_LAST)), x
        copy_into(plan, x, narrow)
    count = prod(map(ceil_div, window.size, part))
    parts = plan.temporary(dense((count, out.spec.size), float32))
    _dispatch(plan, macros, Operand(parts.slot, out.spec), x, window, part, **rules)
    combine = MAX if "VMAX" in macros else SUM
    combine.lower(plan, out, parts, axes=(0,), dtype=out.spec.dtype)


def _dispatch(
    plan: Plan,
    macros: tuple[str, ...],
    out: Operand,
    x: Operand,
    window: Window,
    part: Pair,
    counts_padding: int = False,
    divisor: int = 0,
) -> None:
    channels = out.spec.shape[1]
    pixels = out.spec.size // channels
    parts = tuple(map(ceil_div, window.size, part))
    plan.dispatch(
        "window/pool.comp",
        (*macros, type_macro(x.spec.dtype)),
        (out, x),
        workgroups=ceil_div(prod(parts) * pixels * ceil_div(channels, 4), plan.threads),
        constants={
            **({} if "ADAPTIVE" in macros else window.constants),
            "X_ALIGNED": x.spec.permute(CHANNELS_LAST).has_vectors(4),
            "Y_ALIGNED": channels % 4 == 0,
            "IN_PARTS": prod(parts) > 1,
        },
        push={
            **image_push(out, x),
            "part_size": part[::-1],
            "parts": parts[::-1],
            "pixels": pixels,
            "channels": channels,
            "counts_padding": counts_padding,
            "divisor": divisor,
        },
    )


def _infer_adaptive(x: Spec, *, size: Pair) -> Spec:
    require_float("adaptive_avg_pool2d", x.dtype)
    if max((n + 1) * length for n, length in zip(size, x.shape[2:], strict=True)) >= 1 << 32:
        raise UnsupportedError(
            f"adaptive_avg_pool2d: {x.shape[2:]} times {size} is past 32-bit indexing on one axis."
        )
    return channels_last(x.shape[0], x.shape[1], size, x.dtype)


def _lower_adaptive(plan: Plan, out: Operand, x: Operand, *, size: Pair) -> None:
    height, width = (ceil_div(x.spec.shape[2 + axis], size[axis]) + 1 for axis in (0, 1))
    _lower(("MEAN", "ADAPTIVE"), plan, out, x, window=Window((height, width)))


MAX_POOL = Op("max_pool2d", partial(_infer, "max_pool2d"), partial(_lower, ("VMAX",)))
AVG_POOL = Op("avg_pool2d", partial(_infer, "avg_pool2d"), partial(_lower, ("MEAN",)))
ADAPTIVE_AVG_POOL = Op("adaptive_avg_pool2d", _infer_adaptive, _lower_adaptive)
