"""Elementwise ops that feed each other, and the GLSL that computes them in one go."""

from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from gpurt._core.dtypes import DType, bool_, float16, float32, int64, uint32
from gpurt._ops.plan import type_macro

# An epilogue is repeated for each of a tile's sums, so it stays short.
_LONGEST_ACTIVATION = 12
# An epilogue does not round its sums, and a jump would make a whole step of that small difference.
_JUMPS = frozenset(
    ["CEIL", "FLOOR", "ROUND", "TRUNC", "SIGN", "FLOOR_DIV", "REMAINDER", "FMOD", "NEXTAFTER"]
)
_SHIPPED_ACTIVATIONS = "RELU", "RELU6"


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


def exact_statements(formula: Formula) -> Iterator[str]:
    """For `elementwise/map.comp`: each op gives the bits that it gives in a dispatch of its own."""
    tensors, words = (map(name.format, count()) for name in ("inputs.x{}", "p.numbers[{}]"))
    for at, term in enumerate(formula):
        value = _value(formula, term, tensors, words)
        if isinstance(term, Call):
            yield f"for_halves = {str(term.computed_in == float16).lower()};"
            yield f"signed_values = {_has_sign(term.computed_in)};"
            if at < len(formula) - 1:  # The last is rounded as it is stored.
                value = _as_stored(value, term.dtype)
        yield f"{type_macro(term.dtype)}_VALUES v{at} = {value};"
    yield f"return v{len(formula) - 1};"


def as_activation(formula: Formula) -> str | None:
    """The label that makes it a product's epilogue, if it can be one."""
    dtype, macros = formula[-1].dtype, macros_of(formula)
    dtypes = {term.dtype for term in formula if not isinstance(term, Number)}
    if dtypes != {dtype} or any(term.dtype.kind != "f" for term in formula):
        return None
    if len(macros) > _LONGEST_ACTIVATION or not _JUMPS.isdisjoint(macros):
        return None
    if len(macros) == 1 and macros[0] in _SHIPPED_ACTIVATIONS:
        return macros[0]
    tensors, words = iter("x"), (f"{word:#x}u" for word in words_of(formula))
    values = (_value(formula, term, tensors, words) for term in formula)
    body = "".join(f"vec4 v{at} = {value}; " for at, value in enumerate(values))
    return f"ACTIVATION={body}return v{len(formula) - 1};"


def _value(formula: Formula, term: Term, tensors: Iterator[str], words: Iterator[str]) -> str:
    """`tensors` and `words` give the GLSL of each in turn."""
    if isinstance(term, Load):
        return next(tensors)
    if isinstance(term, Number):
        lanes = ", ".join(f"uvec4({word})" for word in islice(words, len(term.words)))
        if term.dtype.kind == "f":
            return f"uintBitsToFloat({lanes})"
        return f"Longs({lanes})" if len(term.words) == 2 else lanes
    operands = [_converted(f"v{at}", formula[at].dtype, term.computed_in) for at in term.operands]
    if term.macro is None:
        return _converted(operands[0], term.computed_in, term.dtype)
    if term.macro == "WHERE":  # The condition stays an integer.
        return f"gr_select(gr_nonzero(v{term.operands[0]}), {', '.join(operands[1:])})"
    arguments = ", ".join([*operands, *(f"v{at}.x" for at in term.parameters)])
    call = f"gr_{term.macro.lower()}({arguments})"
    return f"INT_from({call})" if term.dtype == bool_ else call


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
    """What a store and a load would make of it."""
    if dtype.kind == "f":
        return f"{type_macro(dtype)}_as_stored({value})"
    if dtype.kind == "b" or dtype.itemsize >= 4:
        return value
    return f"gr_extend({value}, {8 * dtype.itemsize}, {_has_sign(dtype)})"


def _has_sign(dtype: DType) -> str:
    return "true" if dtype.kind == "i" else "false"
