"""Softmax, or its logarithm, along an axis of an image."""

from math import prod

from gpurt._core.spec import Spec, ceil_div, power_of_two
from gpurt._ops.feature_map import map_arguments, storage_macro
from gpurt._ops.plan import Op, Operand, Plan, type_macro

_TEXELS_EACH = 8  # What an invocation reads of a line, until a whole workgroup shares it.


def _infer(x: Spec, *, axis: int, log: bool) -> Spec:
    return x


def _lower(plan: Plan, out: Operand, x: Operand, *, axis: int, log: bool) -> None:
    batch, channels, height, width = x.spec.shape
    blocks = ceil_div(channels, 4)
    sizes = (batch, blocks, height, width)
    lines = prod(sizes) // sizes[axis]
    split = min(power_of_two(ceil_div(sizes[axis], _TEXELS_EACH)), plan.threads)
    constants, push = map_arguments(plan.caps, y=out.spec, x=x.spec)
    plan.dispatch(
        "image/softmax.comp",
        (f"AXIS_{'NCHW'[axis]}", storage_macro(plan.caps, x.spec), type_macro(x.spec.dtype)),
        (out, x),
        workgroups=ceil_div(lines, plan.threads // split),
        constants=constants | {"LOG": log},
        push=push | {"sizes": (width, height, batch, blocks), "lines": lines, "split": split},
    )


IMAGE_SOFTMAX = Op("softmax", _infer, _lower, takes_images=True)
