"""Dispatches `elementwise/map.comp`, and others built on `lib/map.glsl`, over broadcast views."""

from collections.abc import Mapping, Sequence
from typing import Any

from gpurt._core.dtypes import DType, uint32
from gpurt._core.spec import Shape, Spec, ceil_div, dense, merge_axes
from gpurt._ops.plan import Operand, Plan
from gpurt._ops.views import SCATTERED, access, view_constants, view_push, within_rank

# Variants made of these labels treat every bit alike.
_BITWISE = frozenset([None, "INT", "NOT", "AND", "OR", "XOR"])


def result_spec(shape: Shape, dtype: DType, inputs: Sequence[Spec]) -> Spec:
    """The result keeps the largest input's order in memory.

    Among equals a permuted one wins, so that a convolution's channels-last output stays so, and can
    take the op in.
    """
    largest = max(inputs, key=lambda spec: (spec.size, spec.memory_order()))
    return dense(shape, dtype, largest.broadcast(shape).memory_order())


def lined_up(out: Operand, inputs: Sequence[Operand]) -> list[Spec]:
    """Views of the output and the inputs, with the fewest axes, in the output's order in memory."""
    shape, order = out.spec.shape, out.spec.memory_order()
    return merge_axes([o.spec.broadcast(shape).permute(order) for o in (out, *inputs)])


def dispatch_map(
    plan: Plan,
    macros: Sequence[str | None],
    out: Operand,
    inputs: Sequence[Operand],
    *,
    signed: bool | None = None,
    parameters: Sequence[float] = (),
) -> None:
    """The operands are all tensors or all images. `signed` defaults to the first input's sign."""
    operands, shape = (out, *inputs), out.spec.shape
    constants: dict[str, Any] = {} if signed is None else {"SIGNED": signed}
    push: dict[str, Any] = {"parameters": parameters} if parameters else {}
    if out.spec.is_image:
        specs = merge_axes([o.spec.texels(shape) for o in operands])
        constants["HAS_SPARE_LANES"] = shape[1] % 4 != 0
        push |= {"image_channels": shape[1], "image_width": shape[3]}
    else:
        specs = lined_up(out, inputs)
        if _BITWISE.issuperset(macros) and (words := _as_words(specs)):
            specs, operands = words, tuple(map(Operand.view, operands, words))
    dispatch_views(plan, macros, operands, specs, constants, **push)


def dispatch_views(
    plan: Plan,
    macros: Sequence[str | None],
    operands: Sequence[Operand],
    specs: Sequence[Spec],
    constants: Mapping[str, Any] | None = None,
    **push: Any,
) -> None:
    push = {"image_channels": 0, "image_width": 0, **push}
    dispatch_quads(plan, "elementwise/map.comp", macros, operands, specs, constants or {}, push)


def dispatch_quads(
    plan: Plan,
    template: str,
    macros: Sequence[str | None],
    operands: Sequence[Operand],
    specs: Sequence[Spec],
    constants: Mapping[str, Any],
    push: Mapping[str, Any],
) -> None:
    for part in within_rank(specs):
        accesses = list(map(access, part))
        if "PAD" in macros:
            accesses[1] = SCATTERED
        quads_each = _quads_each(plan, part)
        plan.dispatch(
            template,
            macros,
            operands,
            workgroups=ceil_div(part[0].size, 4 * quads_each * plan.threads),
            constants={**view_constants(part, accesses), "QUADS_EACH": quads_each, **constants},
            push={**view_push(part), **push},
        )


def _quads_each(plan: Plan, specs: Sequence[Spec]) -> int:
    """More loads in flight hide latency, but pay only once the device is full."""
    if plan.caps.kind == "cpu":  # There they only take longer to compile.
        return 1
    quads = 4 if all(spec.dtype.itemsize < 4 for spec in specs[1:]) else 2
    return quads if specs[0].size > 4096 * quads * plan.caps.compute_units else 1


def _as_words(specs: Sequence[Spec]) -> list[Spec] | None:
    """Views of whole words, if the elements are narrow, of one width, and fill them."""
    width = specs[0].dtype.itemsize
    each = 4 // width
    if each < 2 or not all(s.dtype.itemsize == width and s.has_vectors(each) for s in specs):
        return None
    shape = (*specs[0].shape[:-1], specs[0].shape[-1] // each)
    return [
        Spec(shape, (*(step // each for step in s.strides[:-1]), 1), s.offset // each, uint32)
        for s in specs
    ]
