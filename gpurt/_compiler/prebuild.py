"""`python -m gpurt._compiler.prebuild FOLDER` compiles the shipped variants for a wheel.

It leaves out what this machine cannot compile, and then says why and fails.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from gpurt._compiler import prebuilt, shipped
from gpurt._compiler.backend import find_compiler, knows_capability
from gpurt._compiler.compilation import prebuilt_entry
from gpurt._compiler.inputs import Inputs
from gpurt._compiler.installed import compiler_digest
from gpurt._compiler.library import shipped_variants
from gpurt._compiler.sources import SourceTree
from gpurt._compiler.variants import Variant
from gpurt._core.errors import CompileError
from gpurt._core.threads import parallel_map


def prebuild(variants: Sequence[Variant], folder: Path) -> None:
    find_compiler()
    tree, compiler = SourceTree([shipped.SHADERS]), compiler_digest()
    required = {name for variant in variants for name in variant.requires}
    unknown = {name for name in required if not knows_capability(name)}

    def add(variant: Variant) -> None:
        inputs = Inputs(
            tree.read(shipped.SHADERS / variant.template), variant.options, tree, compiler
        )
        prebuilt.store(folder, *prebuilt_entry(inputs))

    folder.mkdir(parents=True, exist_ok=True)
    parallel_map(add, [variant for variant in variants if not variant.requires & unknown])
    for name in required:  # Last, as a yes promises all the variants that need the capability.
        prebuilt.store(folder, name, b"no" if name in unknown else b"yes")
    if unknown:
        raise CompileError(
            f"this shader compiler is too old for {', '.join(sorted(unknown))}. "
            "Run `gpurt setup` to install a newer one."
        )


if __name__ == "__main__":
    try:
        prebuild(shipped_variants(), Path(sys.argv[1]))
    except CompileError as error:
        sys.exit(f"Not all SPIR-V is prebuilt: {error}")
