"""The interface to a GLSL compiler, and the choice of one."""

import threading
from collections.abc import Mapping
from functools import cache as memoized
from typing import Literal, NamedTuple, Protocol

from gpurt._compiler import prebuilt
from gpurt._compiler.installed import Candidate, candidates, compiler_digest
from gpurt._compiler.options import DEFAULT_VULKAN_VERSION, VulkanVersion
from gpurt._compiler.sources import digest
from gpurt._core import cache
from gpurt._core.errors import CompileError

Action = Literal["compile", "optimize", "preprocess", "assemble"]


class Job(NamedTuple):
    """All that a compiler may read. Files include each other by their names here."""

    files: Mapping[str, str]  # The first is the shader.
    macros: Mapping[str, str]
    vulkan_version: VulkanVersion


class Result(NamedTuple):
    output: bytes | None  # None if the job failed.
    log: str


class Compiler(Protocol):
    def run(self, action: Action, job: Job) -> Result:
        """Safe to call from many threads, which then run in parallel."""


class NoCompilerError(CompileError):
    """No shader is at fault."""


_opening = threading.Lock()


def find_compiler() -> Compiler:
    with _opening:
        return _first_working(candidates())


def has_compiler() -> bool:
    """Loads none if an earlier process has found one to work."""
    try:
        return _ask_about("Shader") == b"yes"
    except NoCompilerError:
        return False


def knows_capability(capability: str) -> bool:
    """Whether the compiler has heard of this SPIR-V capability. With none, the wheel answers."""
    try:
        return _ask_about(capability) == b"yes"
    except NoCompilerError:
        if (answer := prebuilt.load(capability)) is None:
            raise
        return answer == b"yes"


def _ask_about(capability: str) -> bytes:
    key = digest(compiler_digest(), capability)
    answer = cache.load("compilers", key)
    if answer is None:
        job = Job({"probe.spvasm": f"OpCapability {capability}\n"}, {}, DEFAULT_VULKAN_VERSION)
        # glslc says no by crashing, which looks just like being killed. So a no must come twice.
        knows = any(find_compiler().run("assemble", job).output for _ in range(2))
        answer = b"yes" if knows else b"no"
        cache.store("compilers", key, answer)
    return answer


@memoized
def _first_working(found: tuple[Candidate, ...]) -> Compiler:
    from gpurt._compiler.glslc import Glslc
    from gpurt._compiler.shaderc import Shaderc

    faults = ""
    for kind, path in found:
        try:
            return Shaderc(path) if kind == "library" else Glslc(path)
        except OSError as error:
            # Debian 12's library loads only into its glslc, which holds half of its code. And
            # conda-forge's may not load once NumPy has brought in an older libstdc++.
            faults += f"\n  {path} does not work: {error}"
    raise NoCompilerError(
        "found no working shader compiler (the shaderc library or glslc). "
        f"Run `gpurt setup` to install one.{faults}"
    )
