"""Dispatches `elementwise/map.comp` over broadcast views."""

from collections.abc import Iterator, Sequence
from itertools import product

from gpurt._core.spec import Spec, ceil_div, merge_axes
from gpurt._ops.plan import Operand, Plan

_MAX_RANK = 5  # As in the shader.
_ADJACENT, _REPEATED, _SCATTERED = range(3)


def dispatch_map(
    plan: Plan, macros: Sequence[str], out: Operand, inputs: Sequence[Operand], **constants: int
) -> None:
    operands, order = (out, *inputs), out.spec.memory_order()
    specs = merge_axes([o.spec.broadcast(out.spec.shape).permute(order) for o in operands])
    dispatch_views(plan, macros, operands, specs, **constants)


def dispatch_views(
    plan: Plan,
    macros: Sequence[str],
    operands: Sequence[Operand],
    specs: Sequence[Spec],
    unpadded: int | None = None,
    **constants: int,
) -> None:
    for part in _within_rank(specs):
        shape, count = part[0].shape, part[0].size
        spare = (0,) * (_MAX_RANK - len(shape))
        accesses = [_access(spec) for spec in part]
        push = {
            "count": count,
            "sizes": shape[:0:-1] + spare,
            "offsets": [spec.offset for spec in part],
            "strides": [spec.strides[::-1] + spare for spec in part],
        }
        if unpadded is not None:
            push["unpadded"], accesses[1] = unpadded, _SCATTERED
        # More work for each invocation pays only once the device is full.
        quads_each = 2 if count > 8192 * plan.caps.compute_units else 1
        plan.dispatch(
            "elementwise/map.comp",
            macros,
            operands,
            workgroups=ceil_div(count, 4 * quads_each * plan.threads),
            constants={
                **constants,
                "RANK": len(shape),
                "QUADS_EACH": quads_each,
                "Y_ACCESS": accesses[0],
                **{f"X{index}_ACCESS": access for index, access in enumerate(accesses[1:])},
            },
            push=push,
        )


def _within_rank(specs: Sequence[Spec]) -> Iterator[list[Spec]]:
    """Splits views of too many axes along the shortest ones, other than the last."""
    shape = specs[0].shape
    looped = sorted(range(len(shape) - 1), key=shape.__getitem__)[: max(len(shape) - _MAX_RANK, 0)]
    kept = [axis for axis in range(len(shape)) if axis not in looped]
    for index in product(*(range(shape[axis]) for axis in looped)):
        yield [
            spec.permute(kept)._replace(
                offset=spec.offset
                + sum(at * spec.strides[axis] for at, axis in zip(index, looped, strict=True))
            )
            for spec in specs
        ]


def _access(spec: Spec) -> int:
    if spec.has_vectors(4) or (spec.is_contiguous and spec.offset % 4 == 0):
        return _ADJACENT
    if spec.strides[-1] == 0 and (spec.ndim == 1 or spec.shape[-1] % 4 == 0):
        return _REPEATED
    return _SCATTERED
