"""Turns named values into push constants, uniform blocks and specialization constants."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpurt._compiler.shader import Binding, Member, Shader
from gpurt._core.errors import ArgumentError, UnsupportedError
from gpurt._core.spec import round_up
from gpurt._runtime.pipelines import Constants

_FORMATS = {
    "float16": "e",
    "float32": "f",
    "float64": "d",
    "int8": "b",
    "uint8": "B",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
    "bool": "I",
}
_PACKERS = {scalar: struct.Struct(f"<{code}").pack for scalar, code in _FORMATS.items()}


def push_constants(shader: Shader, values: Mapping[str, Any]) -> bytes:
    about = shader.reflection
    return _block(shader, "push constant", about.push_constants, about.push_bytes, values)


def uniform_block(shader: Shader, block: Binding, values: Mapping[str, Any]) -> bytes:
    return _block(shader, f"{block.name} member", block.members, block.min_bytes, values)


def _block(
    shader: Shader, kind: str, members: Sequence[Member], nbytes: int, values: Mapping[str, Any]
) -> bytes:
    names = [member.name for member in members]
    if values.keys() != set(names):
        missing = [f"{name} is missing" for name in names if name not in values]
        unknown = [f"{name} is not one of them" for name in values if name not in names]
        raise ArgumentError(
            f"{shader.name}: its {kind}s are ({', '.join(names)}), but "
            f"{' and '.join(missing + unknown)}."
        )
    packed = bytearray(round_up(nbytes, 4))
    for member in members:
        scalars = _flatten(values[member.name])
        if len(scalars) != len(member.offsets):
            raise ArgumentError(
                f"{shader.name}: {kind} {member.name} holds {len(member.offsets)} "
                f"{member.scalar}, but got {len(scalars)} values."
            )
        for offset, scalar in zip(member.offsets, scalars, strict=True):
            bits = _bits(shader, member.name, member.scalar, scalar)
            packed[offset : offset + len(bits)] = bits
    return bytes(packed)


def specialization_constants(shader: Shader, values: Mapping[Any, Any]) -> Constants:
    """`values` is keyed by name or by id."""
    declared = shader.reflection.spec_constants
    by_key = {key: c for c in declared for key in (c.id, c.name) if key != ""}
    chosen = {}
    for key, value in values.items():
        if key not in by_key:
            listing = ", ".join(f"{c.id} {c.name}".strip() for c in declared) or "none"
            raise ArgumentError(
                f"{shader.name}: has no specialization constant {key!r}. It has: {listing}."
            )
        constant = by_key[key]
        bits = _bits(shader, f"constant {key}", constant.scalar, value)
        if len(bits) != 4:
            raise UnsupportedError(
                f"{shader.name}: constant {key} has type {constant.scalar}, but only 32-bit "
                "specialization constants can be set. Use a macro."
            )
        chosen[constant.id] = int.from_bytes(bits, "little")
    return tuple(sorted(chosen.items()))


def _flatten(value: Any) -> list[Any]:
    if type(value) in (int, float):  # Most are, and every new shape packs thousands.
        return [value]
    if isinstance(value, np.ndarray | np.generic):
        return list(value.ravel().tolist())
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [scalar for item in value for scalar in _flatten(item)]
    return [value]


def _bits(shader: Shader, name: str, scalar: str, value: Any) -> bytes:
    if isinstance(value, np.generic):
        value = value.item()
    try:
        bits = _PACKERS[scalar](value)
        if scalar != "bool" or value in (0, 1):
            return bits
    except (struct.error, OverflowError):
        pass
    raise ArgumentError(f"{shader.name}: {name} has type {scalar}, which cannot hold {value!r}.")
