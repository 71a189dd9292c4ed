"""The host's side of `lib/map_epilogue.glsl`: kernels that end by making a feature map."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gpurt._ops.copying import reshaped
from gpurt._ops.feature_map import map_arguments, storage_macro
from gpurt._ops.plan import Operand, Plan, type_macro


def as_map(plan: Plan, x: Operand) -> Operand:
    """A feature map as it is, and a batch of volumes as the batch of their slices."""
    if x.spec.ndim == 4:
        return x
    batch, channels, depth, *size = x.spec.shape
    slices = reshaped(plan, x.permute((0, 2, 3, 4, 1)), (batch * depth, *size, channels))
    return slices.permute((0, 3, 1, 2))


def dispatch_with_epilogue(
    plan: Plan,
    template: str,
    macros: Iterable[str | None],
    operands: Sequence[Operand],
    *,
    addends: Sequence[Operand],
    activation: str | None,
    workgroups: int,
    constants: Mapping[str, Any],
    push: Mapping[str, Any],
    work: int = 0,
) -> None:
    """As `Plan.dispatch`, adding the macros of the storage, the precision and the epilogue.

    `operands` start with the output and end with a buffer, which stands in for a missing bias.
    """
    out = operands[0]
    addends = [as_map(plan, x.broadcast(out.spec.shape)) for x in addends]
    y = as_map(plan, out).spec
    specs = [x.spec for x in addends] or [y]
    maps = map_arguments(plan.caps, y=y, **dict(zip(("bias", "residual"), specs, strict=False)))
    residual = "RESIDUAL" if len(addends) == 2 else None
    by_channel = bool(addends) and not any(specs[0].permute((0, 2, 3)).strides)
    flags = {"HAS_BIAS": bool(addends), "BIAS_BY_CHANNEL": by_channel}
    plan.dispatch(
        template,
        (*macros, residual, activation, type_macro(y.dtype), storage_macro(plan.caps, y)),
        (*operands, *(addends or operands[-1:])),
        workgroups=workgroups,
        constants={**constants, **maps.constants, **flags},
        push={**push, **maps.push},
        work=work,
    )
