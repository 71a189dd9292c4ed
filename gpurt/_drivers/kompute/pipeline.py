"""A shader in Kompute's terms, where bindings and constants are numbered without gaps."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt._compiler.shader import Binding, Shader, SpecConstant
from gpurt._compiler.spirv import with_uniforms_as_buffers
from gpurt._core.errors import UnsupportedError
from gpurt._core.spec import round_up

Words = NDArray[np.uint32]

_serials = itertools.count()


class Pipeline:
    """Owns no device object: Kompute builds its pipeline only together with the tensors."""

    def __init__(self, shader: Shader, constants: Mapping[int, int], max_bindings: int) -> None:
        reflection = shader.reflection
        for binding in reflection.bindings:
            _check_bindable(shader.name, binding, max_bindings)
        self.serial = next(_serials)  # Names it in a cache without keeping it alive.
        self.name = shader.name
        self.spirv = with_uniforms_as_buffers(shader.spirv)  # It binds no other kind.
        self.constants = _constant_words(reflection.spec_constants, constants)
        self._slots = [binding.binding for binding in reflection.bindings]
        self._push_bytes = round_up(reflection.push_bytes, 4)

    def arrange(self, tensors: Sequence[Any], filler: Any) -> list[Any]:
        """A tensor for every binding number; at least one, or Kompute builds nothing."""
        by_slot = dict(zip(self._slots, tensors, strict=True))
        return [by_slot.get(slot, filler) for slot in range(max(by_slot, default=0) + 1)]

    def push_words(self, push: bytes) -> Words:
        """Only an array of uint32 passes through Kompute without becoming floats."""
        return np.frombuffer(push.ljust(self._push_bytes, b"\0"), np.uint32)


def _check_bindable(shader_name: str, binding: Binding, max_bindings: int) -> None:
    if binding.kind not in ("storage_buffer", "uniform_buffer"):
        fault = f"is a {binding.kind.replace('_', ' ')}"
    elif binding.count != 1:
        fault = "is an array of buffers"
    elif binding.set != 0:
        fault = f"is in set {binding.set}"
    elif binding.binding >= max_bindings:
        fault = f"has binding {binding.binding}"
    else:
        return
    raise UnsupportedError(
        f"{shader_name}: '{binding.name}' {fault}, but the kompute driver binds only single "
        f"storage buffers, in set 0, at bindings below {max_bindings}."
    )


def _constant_words(declared: Sequence[SpecConstant], given: Mapping[int, int]) -> Words:
    """Kompute sets every id up to the last, so those not given must repeat their defaults."""
    words = np.zeros(max(given, default=-1) + 1, np.uint32)
    for constant in declared:
        if constant.id < len(words):
            scalar = "uint32" if constant.scalar == "bool" else constant.scalar
            words[constant.id] = np.array(constant.default, scalar).view(np.uint32)
    for constant_id, bits in given.items():
        words[constant_id] = bits
    return words
