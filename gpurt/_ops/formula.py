"""Elementwise ops that feed each other, and the GLSL that computes them in one go."""

from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from gpurt._core.dtypes import DType, bool_, float16, float32, int64, uint32
from gpurt._ops.plan import type_macro

# An epilogue is repeated for each of a tile's sums, so it stays short.
LONGEST_ACTIVATION = 12  # Ops.
SHIPPED_ACTIVATIONS = "RELU", "RELU6"
_ARITHMETIC = frozenset(["ADD", "SUB", "MUL", "DIV"])
# Of halves, these give halves, which need no rounding.
_EXACT = frozenset(["WHERE", "NEG", "ABS", "VMAX", "VMIN", "CLIP", "RELU", "RELU6"])


class Load(NamedTuple):
    """The next of the tensors that a formula takes."""

    dtype: DType


class Number(NamedTuple):
    dtype: DType
    words: tuple[int, ...]  # As shaders hold it: a float as float32, and an integer extended.


class Call(NamedTuple):
    """`operands` and `parameters` are positions of earlier terms."""

    dtype: DType
    macro: str | None  # Of a function of `lib/math`. None only converts.
    computed_in: DType
    operands: tuple[int, ...]
    parameters: tuple[int, ...] = ()


Term = Load | Number | Call
Formula = tuple[Term, ...]  # Its result is the last term.


def number(value: np.generic) -> Number:
    wide = value.astype(float32 if value.dtype.kind == "f" else int64)
    words = np.frombuffer(wide.tobytes(), uint32)[: word_count(value.dtype)]
    return Number(value.dtype, tuple(words.tolist()))


def word_count(dtype: DType) -> int:
    return 2 if dtype.itemsize == 8 else 1


def macros_of(formula: Formula) -> list[str]:
    return [term.macro for term in formula if isinstance(term, Call) and term.macro]


def words_of(formula: Formula) -> list[int]:
    return [word for term in formula if isinstance(term, Number) for word in term.words]


def as_chain(formula: Formula) -> Iterator[str]:
    """The statements of `elementwise/map.comp`, where each op has a dtype of its own."""
    tensors, words = (map(name.format, count()) for name in ("inputs.x{}", "p.numbers[{}]"))
    for term, statement in zip(formula, _statements(formula, tensors, words), strict=True):
        if isinstance(term, Call):
            halves, signed = _truth(term.computed_in == float16), _has_sign(term.computed_in)
            yield f"for_halves = {halves}, signed_values = {signed};"
        yield statement


def as_activation(formula: Formula) -> str | None:
    """The label that makes a formula of one tensor a product's epilogue, if it can be one."""
    dtype, macros = formula[-1].dtype, macros_of(formula)
    dtypes = {term.dtype for term in formula if not isinstance(term, Number)}
    if dtypes != {dtype} or any(term.dtype.kind != "f" for term in formula):
        return None
    if len(macros) == 1 and macros[0] in SHIPPED_ACTIVATIONS:
        return macros[0]
    # Its numbers are built into the product's kernel. That suits an activation's, which are fixed,
    # but a mere scale may differ from one call to the next.
    if len(macros) > LONGEST_ACTIVATION or _ARITHMETIC.issuperset(macros):
        return None
    sums, words = iter([_as_stored("x", dtype)]), (f"{word:#x}u" for word in words_of(formula))
    return f"ACTIVATION={' '.join(_statements(formula, sums, words))}"


def _statements(formula: Formula, tensors: Iterator[str], words: Iterator[str]) -> Iterator[str]:
    """One for each term, over `lib/formula.glsl`. The iterators give the GLSL of each in turn."""
    *inner, last = formula
    for at, term in enumerate(inner):
        if isinstance(term, Load):
            value = next(tensors)
        elif isinstance(term, Number):
            value = _in_each_lane(term.dtype, list(islice(words, len(term.words))))
        else:
            is_exact = term.macro in _EXACT and term.dtype == float16
            value = _as_stored(_called(formula, term), float32 if is_exact else term.dtype)
        yield f"{type_macro(term.dtype)}_VALUES v{at} = {value};"
    assert isinstance(last, Call)
    yield f"return {_called(formula, last)};"


def _in_each_lane(dtype: DType, words: list[str]) -> str:
    lanes = ", ".join(f"uvec4({word})" for word in words)
    if dtype.kind == "f":  # Hidden too, or a compiler would take x * 0 for 0.
        return f"FP32_as_stored(uintBitsToFloat({lanes}))"
    return f"Longs({lanes})" if len(words) == 2 else lanes


def _called(formula: Formula, call: Call) -> str:
    dtype = call.computed_in
    first, *rest = (_converted(f"v{at}", formula[at].dtype, dtype) for at in call.operands)
    if call.macro is None:
        return _converted(first, dtype, call.dtype)
    if call.macro == "WHERE":  # The condition stays an integer.
        return f"gr_select(gr_nonzero(v{call.operands[0]}), {', '.join(rest)})"
    if rest and dtype.kind == "f":
        rest[0] = f"FP32_as_unrelated({rest[0]})"
    arguments = ", ".join([first, *rest, *(f"v{at}.x" for at in call.parameters)])
    value = f"gr_{call.macro.lower()}({arguments})"
    return f"INT_from({value})" if call.dtype == bool_ else value


def _converted(value: str, source: DType, target: DType) -> str:
    if source != target and target == bool_:
        return f"INT_from(gr_nonzero({value}))"
    if type_macro(source) == type_macro(target) or source.kind == target.kind == "f":
        return value
    if "f" in (source.kind, target.kind):
        return f"{type_macro(target)}_from({value})"
    if word_count(target) == 1:
        return f"{value}.low"
    return f"gr_widen({value}, {_has_sign(source)})"


def _as_stored(value: str, dtype: DType) -> str:
    if dtype.kind == "f":
        return f"{type_macro(dtype)}_as_stored({value})"
    if dtype.kind == "b" or dtype.itemsize >= 4:
        return value
    return f"gr_extend({value}, {8 * dtype.itemsize}, {_has_sign(dtype)})"


def _has_sign(dtype: DType) -> str:
    return _truth(dtype.kind == "i")


def _truth(holds: bool) -> str:
    return "true" if holds else "false"
