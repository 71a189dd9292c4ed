"""Dispatches `elementwise/map.comp`, and others built on `lib/map.glsl`, over broadcast views."""

from collections.abc import Mapping, Sequence
from typing import Any

from gpurt._compiler.shader import Shader
from gpurt._core.dtypes import DType, uint32
from gpurt._core.spec import Shape, Spec, ceil_div, dense, image_spec, merge_axes
from gpurt._ops.plan import Operand, Plan
from gpurt._ops.view_arguments import (
    MAX_RANK,
    SCATTERED,
    access,
    view_constants,
    view_push,
    within_rank,
)

MAP = "elementwise/map.comp"
# Variants made of these labels treat every bit alike.
_BITWISE = frozenset([None, "INT", "NOT", "AND", "OR", "XOR"])


def result_spec(shape: Shape, dtype: DType, inputs: Sequence[Spec]) -> Spec:
    """The result keeps the largest input's order in memory.

    Among equals a permuted one wins, so that a convolution's channels-last output stays so, and can
    take the op in.
    """
    largest = max(inputs, key=lambda spec: (spec.size, spec.memory_order()))
    return dense(shape, dtype, largest.broadcast(shape).memory_order())


def lined_up_specs(out: Spec, inputs: Sequence[Spec]) -> list[Spec]:
    """Views of the output and the inputs, with the fewest axes, in the output's order in memory.

    Where the output is an image, they are views of images' lanes.
    """
    if out.is_image:
        images = (image_spec((1,) * (4 - x.ndim) + x.shape, x.dtype) for x in (out, *inputs))
        return merge_axes([image.texels(out.shape) for image in images])
    order = out.memory_order()
    return merge_axes([x.broadcast(out.shape).permute(order) for x in (out, *inputs)])


def lined_up(out: Operand, inputs: Sequence[Operand]) -> list[Spec]:
    return lined_up_specs(out.spec, [x.spec for x in inputs])


def lane_arguments(out: Spec) -> tuple[dict[str, Any], dict[str, Any]]:
    """The specialization and push constants that keep an image's spare lanes zero."""
    _, channels, _, width = out.shape if out.is_image else (0, 0, 0, 0)
    push = {"image_channels": channels, "image_width": width}
    return {"HAS_SPARE_LANES": channels % 4 != 0}, push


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
    operands, specs = (out, *inputs), lined_up(out, inputs)
    constants, push = lane_arguments(out.spec)
    if signed is not None:
        constants["SIGNED"] = signed
    if parameters:
        push["parameters"] = parameters
    if _BITWISE.issuperset(macros) and not out.spec.is_image and (words := _as_words(specs)):
        specs, operands = words, tuple(map(Operand.view, operands, words))
    dispatch_quads(plan, MAP, macros, operands, specs, constants, push)


def dispatch_quads(
    plan: Plan,
    template: str | Shader,
    macros: Sequence[str | None],
    operands: Sequence[Operand],
    specs: Sequence[Spec],
    constants: Mapping[str, Any],
    push: Mapping[str, Any],
    rank: int = MAX_RANK,
) -> None:
    for part in within_rank(plan.op, specs, rank):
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
            push={**view_push(part, rank), **push},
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
