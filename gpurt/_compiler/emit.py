"""Compiles a build's variants in parallel, into their files' contents and their index records."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict

from gpurt._compiler.backend import NoCompilerError
from gpurt._compiler.c_header import c_header
from gpurt._compiler.compilation import as_shader, compile_cached
from gpurt._compiler.options import target_env_name
from gpurt._compiler.output_folder import BANNER, SUFFIXES, Record
from gpurt._compiler.program import Program
from gpurt._compiler.tasks import Outcome, Product, Task
from gpurt._core.errors import CompileError
from gpurt._core.threads import CORES


def emit_all(tasks: Sequence[Task], jobs: int | None) -> Iterator[Outcome]:
    """Outcomes in the order in which they finish."""
    pool = ThreadPoolExecutor(jobs or CORES)
    try:
        names = {pool.submit(_emit, task): task.variant.name for task in tasks}
        for done in as_completed(names):
            try:
                yield names[done], done.result()
            except NoCompilerError:
                raise  # One error, not one for each variant.
            except CompileError as error:
                yield names[done], error
    finally:
        pool.shutdown(cancel_futures=True)


def _emit(task: Task) -> Product:
    variant, inputs, formats = task
    compilation, warnings = compile_cached(inputs)
    shader = as_shader(variant.name, inputs, compilation, variant.requires)
    contents = {"spv": shader.spirv}
    if "glsl" in formats:
        expanded = Program(inputs.template, inputs.options, inputs.tree).expanded()
        contents["glsl"] = f"{expanded}{BANNER}\n".encode()  # Some tools want #version first.
    if "c" in formats:
        contents["c"] = c_header(variant.name, shader.spirv).encode()
    reflection = asdict(shader.reflection)
    for constant in reflection["spec_constants"]:
        if not math.isfinite(constant["default"]):  # JSON has no such numbers.
            constant["default"] = str(constant["default"])
    record = Record(
        template=variant.template,
        labels=list(variant.labels),
        macros=dict(inputs.options.defines),
        unread_macros=[
            macro
            for macro in compilation.unread_macros
            if variant.macro_axes.get(macro) not in compilation.read_variables
        ],
        target_env=target_env_name(shader.vulkan_version),
        capabilities=sorted(shader.requires),
        reflection=reflection,
        includes=compilation.headers,
        fingerprint=task.fingerprint(compilation.headers),
        stale=False,
        files={},
    )
    files = {variant.name + SUFFIXES[kind]: data for kind, data in contents.items()}
    return Product(record, files, warnings)
