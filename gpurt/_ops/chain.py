"""Runs a formula as one dispatch of `elementwise/map.comp`, which is rendered for it."""

from collections.abc import Sequence

from gpurt._compiler.library import generated_shader
from gpurt._core.capabilities import Capabilities
from gpurt._core.spec import Spec
from gpurt._ops.feature_map import as_image, is_texture, storage_macro
from gpurt._ops.formula import Formula, as_chain, macros_of, words_of
from gpurt._ops.mapping import MAP, dispatch_quads, lane_arguments, lined_up_specs
from gpurt._ops.plan import Operand, Plan, Update, type_macro

_MOST_TENSORS = 16  # Their elements are all in registers at once.
_FIXED_WORDS = 2  # Of push constants: an image's channels and width.


def fits(caps: Capabilities, out: Spec, inputs: Sequence[Spec], words: int) -> bool:
    """Whether one dispatch can take these tensors, and numbers of so many words."""
    views = 1 + len(inputs)
    bindings = caps.max_storage_images if is_texture(caps, out) else caps.max_bindings
    if not inputs or views > min(bindings, _MOST_TENSORS):
        return False
    rank = _rank(lined_up_specs(out, inputs))
    return 4 * (rank + views * (1 + rank) + _FIXED_WORDS + words) <= caps.max_push_bytes


def _rank(specs: Sequence[Spec]) -> int:
    """The axes that the push constants have room for. With one, `sizes` would be empty."""
    return max(specs[0].ndim, 2)


def _lower(plan: Plan, out: Operand, *inputs: Operand, formula: Formula) -> None:
    if out.spec.is_image:
        inputs = tuple(as_image(plan, x) for x in inputs)
    specs = lined_up_specs(out.spec, [x.spec for x in inputs])
    numbers = words_of(formula)
    chain = {
        "statements": tuple(as_chain(formula)),
        "sources": tuple(type_macro(x.spec.dtype) for x in inputs),
        "result": type_macro(out.spec.dtype),
        "storage": storage_macro(plan.caps, out.spec),
        "rank": _rank(specs),
        "words": len(numbers),
    }
    shader = generated_shader(MAP, tuple(macros_of(formula)), tuple(chain.items()))
    constants, push = lane_arguments(out.spec)
    if numbers:
        push["numbers"] = numbers
    dispatch_quads(plan, shader, (), (out, *inputs), specs, constants, push, _rank(specs))


CHAIN = Update("elementwise chain", _lower, takes_images=True)
