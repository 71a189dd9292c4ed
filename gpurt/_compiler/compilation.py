"""Compiles one shader, through the SPIR-V cache."""

import json
from typing import NamedTuple

from gpurt._compiler.inputs import Inputs
from gpurt._compiler.program import Program
from gpurt._compiler.reflections import reflect_cached
from gpurt._compiler.shader import Shader
from gpurt._compiler.spirv import capabilities
from gpurt._core import cache

_EVERY_DEVICE_HAS = frozenset({"Shader", "Matrix", "ImageQuery"})


class Compilation(NamedTuple):
    spirv: bytes
    # The optimizer strips names and unused bindings, so reflection reads this one.
    unoptimized: bytes
    headers: list[str]
    fingerprint: str
    unread_macros: list[str]
    read_variables: list[str]


def compile_cached(inputs: Inputs) -> tuple[Compilation, list[str]]:
    """The compilation, and the compiler's warnings if it had to run."""
    cached = _load(inputs.key())
    if cached and cached.fingerprint == inputs.fingerprint(cached.headers):
        return cached, []
    program = Program(inputs.template, inputs.options, inputs.tree)
    unoptimized = program.spirv(optimize=False)
    compilation = Compilation(
        spirv=program.spirv(optimize=True) if inputs.options.optimize else unoptimized,
        unoptimized=unoptimized,
        headers=list(program.headers),
        fingerprint=inputs.fingerprint(program.headers),
        unread_macros=program.unread_macros(),
        read_variables=program.read_variables(),
    )
    _store(inputs.key(), compilation)
    return compilation, program.warnings


def as_shader(
    name: str, inputs: Inputs, compilation: Compilation, requires: frozenset[str] = frozenset()
) -> Shader:
    declared = capabilities(compilation.spirv)
    return Shader(
        name=name,
        spirv=compilation.spirv,
        reflection=reflect_cached(compilation.unoptimized),
        requires=(declared | requires) - _EVERY_DEVICE_HAS,
        vulkan_version=inputs.options.vulkan_version,
    )


def _store(key: str, compilation: Compilation) -> None:
    spirv, unoptimized, *facts = compilation
    header = json.dumps([len(spirv), *facts]).encode()
    cache.store("spirv", key, b"%b\n%b%b" % (header, spirv, unoptimized))


def _load(key: str) -> Compilation | None:
    if not (blob := cache.load("spirv", key)):
        return None
    header, _, modules = blob.partition(b"\n")
    size, *facts = json.loads(header)
    return Compilation(modules[:size], modules[size:], *facts)
