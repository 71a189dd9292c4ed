"""Shaders for the runtime: gpurt's own, and its users'. Every function here is thread-safe."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from gpurt._compiler import shipped
from gpurt._compiler.backend import knows_capability
from gpurt._compiler.compilation import as_shader, compile_cached
from gpurt._compiler.inputs import Inputs
from gpurt._compiler.installed import compiler_digest
from gpurt._compiler.manifest import Entry
from gpurt._compiler.options import (
    DEFAULT_VULKAN_VERSION,
    Options,
    checked_defines,
    checked_variables,
    parse_target_env,
)
from gpurt._compiler.shader import Shader
from gpurt._compiler.sources import Source, SourceTree
from gpurt._compiler.variants import Variant, expand, load_entries, load_variants
from gpurt._core.errors import CompileError, UnsupportedError
from gpurt._core.hints import suggestion
from gpurt._core.text import normalized
from gpurt._core.threads import computed_once


@computed_once
def shipped_variants() -> tuple[Variant, ...]:
    return tuple(load_variants(shipped.MANIFEST, shipped.SHADERS))


@computed_once
def shipped_shader(template: str, macros: frozenset[str]) -> Shader:
    """The variant of `template` whose labels are exactly `macros`.

    A label like `NAME=GLSL` is a macro on top of the variant, which is named for what that calls.
    """
    defines = dict(macro.split("=", 1) for macro in sorted(macros) if "=" in macro)
    variant = _shipped_variant(template, frozenset(macro for macro in macros if "=" not in macro))
    if unknown := sorted(name for name in variant.requires if not can_compile(name)):
        raise UnsupportedError(
            f"{variant.name} needs {', '.join(unknown)}, which this shader compiler is too old "
            "for. Run `gpurt setup` to install a newer one."
        )
    called = re.findall(r"gr_(\w+)", " ".join(defines.values()))
    name = "_".join([variant.name, *map(str.upper, called)])
    options = variant.options._replace(defines={**variant.options.defines, **defines})
    return _from_shipped_sources(template, name, options, variant.requires)


@computed_once
def generated_shader(
    template: str, macros: tuple[str, ...], variables: tuple[tuple[str, object], ...]
) -> Shader:
    """A shipped template, rendered as no variant is. The macros are defined, and name it."""
    name = "_".join([template.removesuffix(".comp"), *macros])
    options = Options(dict.fromkeys(macros, 1), checked_variables(dict(variables)))
    return _from_shipped_sources(template, name, options)


def user_shader(
    source: str | Path,
    *,
    defines: Mapping[str, object],
    variables: Mapping[str, object],
    include_dirs: Sequence[Path],
    target_env: str | None,
) -> Shader:
    """Compiles a template, given as its text or its path. Files are read afresh on each call."""
    options = Options(
        checked_defines(defines),
        checked_variables(variables),
        DEFAULT_VULKAN_VERSION if target_env is None else parse_target_env(target_env),
    )
    tree = SourceTree([*include_dirs, shipped.SHADERS])
    if isinstance(source, str):
        name, template = "kernel", Source("<source>", normalized(source, "the source"), None)
    else:
        name, template = source.stem, tree.read(source)
    macros = ", ".join(f"{macro}={value}" for macro, value in options.defines.items())
    with _compiling(f"{name} with {macros}" if macros else name):
        inputs = Inputs(template, options, tree, compiler_digest())
        return as_shader(name, inputs, compile_cached(inputs)[0])


@cache
def can_compile(capability: str) -> bool:
    """Whether the installed compiler knows this SPIR-V capability."""
    return knows_capability(capability)


@computed_once
def _shipped_sources() -> tuple[SourceTree, str]:
    return SourceTree([shipped.SHADERS]), compiler_digest()


def _from_shipped_sources(
    template: str, name: str, options: Options, requires: frozenset[str] = frozenset()
) -> Shader:
    tree, compiler = _shipped_sources()
    with _compiling(f"{template}, variant {name}"):
        inputs = Inputs(tree.read(shipped.SHADERS / template), options, tree, compiler)
        return as_shader(name, inputs, compile_cached(inputs)[0], requires)


@computed_once
def _shipped_entries() -> dict[str, Entry]:
    return load_entries(shipped.MANIFEST, shipped.SHADERS)


@computed_once
def _shipped_family(template: str) -> list[Variant]:
    """A program uses few templates, and expanding all would delay its start."""
    if template not in (entries := _shipped_entries()):
        hint = suggestion(template, entries)
        raise CompileError(f"{shipped.MANIFEST} has no template {template!r}.{hint}")
    return [*expand(template, entries[template], DEFAULT_VULKAN_VERSION)]


def _shipped_variant(template: str, macros: frozenset[str]) -> Variant:
    family = _shipped_family(template)
    matches = [variant for variant in family if frozenset(variant.labels) == macros]
    if len(matches) != 1:
        raise CompileError(
            f"{shipped.MANIFEST} must give {template} one variant labelled {sorted(macros)}, but "
            f"gives it {len(matches)}. It has: {', '.join(v.name for v in matches or family)}."
        )
    return matches[0]


@contextmanager
def _compiling(what: str) -> Iterator[None]:
    try:
        yield
    except CompileError as error:
        raise CompileError(f"cannot compile {what}:\n{textwrap.indent(str(error), '  ')}") from None
