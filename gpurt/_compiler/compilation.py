"""Compiles one shader, unless the wheel or the SPIR-V cache has it."""

import json
from dataclasses import astuple
from typing import NamedTuple

from gpurt._compiler import prebuilt, reflections
from gpurt._compiler.inputs import Inputs
from gpurt._compiler.program import Program
from gpurt._compiler.reflect import reflect
from gpurt._compiler.shader import Reflection, Shader
from gpurt._compiler.sources import digest
from gpurt._compiler.spirv import capabilities
from gpurt._core import cache

_EVERY_DEVICE_HAS = frozenset({"Shader", "Matrix", "ImageQuery"})


class Compilation(NamedTuple):
    spirv: bytes
    reflection: Reflection
    headers: list[str]
    unread_macros: list[str]
    read_variables: list[str]


def compile_cached(inputs: Inputs) -> tuple[Compilation, list[str]]:
    """The compilation, and the compiler's warnings if it had to run."""
    portable = _for_any_compiler(inputs)
    if found := _decoded(prebuilt.load(_key(portable)), portable):
        return found, []
    if found := _decoded(cache.load("spirv", _key(inputs)), inputs):
        return found, []
    program = Program(inputs.template, inputs.options, inputs.tree)
    unoptimized = program.spirv(optimize=False)
    compilation = Compilation(
        spirv=program.spirv(optimize=True) if inputs.options.optimize else unoptimized,
        reflection=reflect(unoptimized),  # The optimizer strips names and unused bindings.
        headers=list(program.headers),
        unread_macros=program.unread_macros(),
        read_variables=program.read_variables(),
    )
    cache.store("spirv", _key(inputs), _encoded(compilation, inputs))
    return compilation, program.warnings


def prebuilt_entry(inputs: Inputs) -> tuple[str, bytes]:
    """The key and the content under which a wheel carries the shader."""
    portable = _for_any_compiler(inputs)
    return _key(portable), _encoded(compile_cached(inputs)[0], portable)


def as_shader(
    name: str, inputs: Inputs, compilation: Compilation, requires: frozenset[str] = frozenset()
) -> Shader:
    declared = capabilities(compilation.spirv)
    return Shader(
        name=name,
        spirv=compilation.spirv,
        reflection=compilation.reflection,
        requires=(declared | requires) - _EVERY_DEVICE_HAS,
        vulkan_version=inputs.options.vulkan_version,
    )


def _for_any_compiler(inputs: Inputs) -> Inputs:
    return inputs._replace(compiler_digest="any")


def _key(inputs: Inputs) -> str:
    return digest(inputs.key(), reflections.REVISION)


def _encoded(compilation: Compilation, inputs: Inputs) -> bytes:
    spirv, reflection, *facts = compilation
    header = [inputs.fingerprint(compilation.headers), astuple(reflection), *facts]
    return b"%b\n%b" % (json.dumps(header).encode(), spirv)


def _decoded(blob: bytes | None, inputs: Inputs) -> Compilation | None:
    """None too if an include has changed since."""
    if not blob:
        return None
    header, _, spirv = blob.partition(b"\n")
    fingerprint, reflection, headers, *facts = json.loads(header)
    if fingerprint != inputs.fingerprint(headers):
        return None
    return Compilation(spirv, reflections.from_fields(reflection), headers, *facts)
