"""Reflects through the cache, since a model needs some fifty reflections for its first result."""

import hashlib
import json
from dataclasses import astuple, replace
from typing import Any

from gpurt._compiler.reflect import reflect
from gpurt._compiler.shader import Binding, Member, Reflection, SpecConstant
from gpurt._compiler.sources import digest
from gpurt._core import cache

# Raise this when `reflect` comes to give another result, or its classes change.
REVISION = 1


def reflect_cached(spirv: bytes, specialized: tuple[tuple[int, int], ...]) -> Reflection:
    key = f"{digest(REVISION, hashlib.sha256(spirv).digest(), specialized)}.reflection"
    if stored := cache.load("spirv", key):
        return from_fields(json.loads(stored))
    reflection = reflect(spirv, dict(specialized))
    cache.store("spirv", key, json.dumps(astuple(reflection)).encode())
    return reflection


def from_fields(fields: Any) -> Reflection:
    """Undoes `astuple` and a round trip through JSON."""
    bindings, push_constants, push_bytes, constants, size, ids, shared_bytes = fields
    return Reflection(
        tuple(map(_binding, bindings)),
        _members(push_constants),
        push_bytes,
        tuple(SpecConstant(*constant) for constant in constants),
        tuple(size),
        tuple(ids),
        shared_bytes,
    )


def _binding(fields: Any) -> Binding:
    binding = Binding(*fields)
    return replace(binding, members=_members(binding.members))


def _members(members: Any) -> tuple[Member, ...]:
    return tuple(Member(name, scalar, tuple(offsets)) for name, scalar, offsets in members)
