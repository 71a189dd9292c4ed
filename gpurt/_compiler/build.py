"""Brings an output folder up to date with a manifest.

A rebuild with nothing to do imports no compiler, no Jinja2 and no thread pool.
"""

import os
import posixpath
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gpurt._compiler import shipped
from gpurt._compiler.backend import knows_capability
from gpurt._compiler.c_header import c_identifier
from gpurt._compiler.inputs import Inputs
from gpurt._compiler.installed import compiler_digest
from gpurt._compiler.options import DEFAULT_VULKAN_VERSION, MacroValue, VulkanVersion
from gpurt._compiler.output_folder import INDEX_NAME, SUFFIXES, OutputFolder
from gpurt._compiler.sources import Source, SourceTree
from gpurt._compiler.tasks import Outcome, Product, Task
from gpurt._compiler.variants import Variant, check_distinct, find_templates, load_variants
from gpurt._core.errors import ArgumentError, CompileError
from gpurt._core.hints import suggestion

_NAMES_IN_A_MESSAGE = 6

# Given the outcomes as they come and their number, passes them on.
Progress = Callable[[Iterable[Outcome], int], Iterable[Outcome]]


class Request(NamedTuple):
    manifest: Path
    shaders: Path
    out: Path
    defines: Mapping[str, MacroValue] = {}
    include_dirs: Sequence[Path] = ()
    only: Sequence[str] = ()
    jobs: int | None = None
    vulkan_version: VulkanVersion = DEFAULT_VULKAN_VERSION
    formats: frozenset[str] = frozenset()


class Report(NamedTuple):
    """Variants' names by what became of them, and the messages to show."""

    built: list[str]
    current: list[str]
    skipped: list[str]
    failed: list[str]
    removed: list[str]
    warnings: list[str]
    errors: list[str]


def build(request: Request, progress: Progress = lambda outcomes, _: outcomes) -> Report:
    _check_paths(request)
    variants = load_variants(request.manifest, request.shaders, request.vulkan_version)
    if "c" in request.formats:
        check_distinct(variants, c_identifier, "C identifier")
    return _Build(request, variants).run(progress)


class _Build:
    def __init__(self, request: Request, variants: list[Variant]) -> None:
        self._request = request
        self._names = {variant.name for variant in variants}
        self._selected = _select(variants, request.only)
        self._folder = OutputFolder(request.out)
        self._tree = SourceTree([*request.include_dirs, shipped.SHADERS])
        self._compiler = compiler_digest()
        self._report = Report([], [], [], [], [], [], [])
        # From a template and a message to the variants that it is true of.
        self._errors: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._warnings: dict[tuple[str, str], list[str]] = defaultdict(list)

    def run(self, progress: Progress) -> Report:
        tasks = self._plan()
        outcomes: dict[str, Product | CompileError] = {}
        if tasks:
            from gpurt._compiler.emit import emit_all

            finishing = emit_all(tasks, self._request.jobs)
            outcomes = dict(progress(finishing, len(tasks)))
        # The folder changes only now. Until here, a killed build has left its work in the cache.
        try:
            self._update_folder((task.variant, outcomes[task.variant.name]) for task in tasks)
        except OSError as error:
            raise ArgumentError(f"cannot write in {self._request.out}: {error.strerror}.") from None
        self._report.errors.extend(_grouped(self._errors))
        self._report.warnings.extend(_grouped(self._warnings) + self._unread_macros())
        return self._report

    def _plan(self) -> list[Task]:
        knows = cache(knows_capability)
        read = cache(self._read)
        tasks = []
        for variant in self._selected:
            if unknown := sorted(name for name in variant.requires if not knows(name)):
                self._report.skipped.append(variant.name)
                reason = (
                    f"skipped, as this shader compiler is too old for {', '.join(unknown)}. "
                    "`gpurt setup` installs a newer one."
                )
                self._warnings[variant.template, reason].append(variant.name)
                continue
            defines = {**variant.options.defines, **self._request.defines}
            options = variant.options._replace(defines=defines)
            if isinstance(template := read(variant.template), CompileError):
                self._fail(variant, str(template))
                continue
            inputs = Inputs(template, options, self._tree, self._compiler)
            intact = self._folder.intact_files(variant.name)
            # What an earlier `--emit` wrote is kept up to date too, so that none of it goes stale.
            kept = {kind for kind, suffix in SUFFIXES.items() if variant.name + suffix in intact}
            task = Task(variant, inputs, self._request.formats | kept | {"spv"})
            if kept == task.formats and self._is_recorded(task):
                self._report.current.append(variant.name)
            else:
                tasks.append(task)
        return tasks

    def _read(self, template: str) -> Source | CompileError:
        path = self._request.shaders / template
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on an impossible name.
            hint = suggestion(template, find_templates(self._request.shaders))
            return CompileError(f"the template is missing: there is no file {path}.{hint}")
        try:
            return self._tree.read(path)
        except CompileError as error:
            return error

    def _is_recorded(self, task: Task) -> bool:
        record = self._folder.records[task.variant.name]
        try:
            fingerprint = task.fingerprint(record["includes"])
        except CompileError:  # If the unreadable file is still included, compiling will say so.
            return False
        complete = len(record["files"]) == len(task.formats) and not record["stale"]
        return complete and fingerprint == record["fingerprint"]

    def _update_folder(self, outcomes: Iterable[tuple[Variant, Product | CompileError]]) -> None:
        try:
            self._remove_unlisted()
            for variant, outcome in outcomes:
                self._write(variant, outcome)
            for name in self._report.failed + self._report.skipped:
                self._folder.mark_stale(name)
        finally:
            self._folder.save_index()

    def _remove_unlisted(self) -> None:
        if not self._request.only:
            for name in sorted(self._folder.records.keys() - self._names):
                self._folder.remove(name)
                self._report.removed.append(name)

    def _write(self, variant: Variant, outcome: Product | CompileError) -> None:
        if isinstance(outcome, CompileError):
            return self._fail(variant, str(outcome))
        try:
            for file in outcome.contents:
                path = self._request.out / file
                if self._folder.leads_outside(file):
                    return self._fail(variant, f"a link leads {path} out of the output folder.")
                if self._tree.has_read(path) or self._folder.is_foreign(variant.name, file):
                    return self._fail(
                        variant, f"{path} is a source. Choose another folder with -o."
                    )
            self._folder.add(variant.name, outcome.record, outcome.contents)
        except OSError as error:
            return self._fail(variant, f"cannot write in {self._request.out}: {error.strerror}.")
        for warning in outcome.warnings:
            self._warnings[variant.template, warning].append(variant.name)
        return self._report.built.append(variant.name)

    def _fail(self, variant: Variant, message: str) -> None:
        self._report.failed.append(variant.name)
        self._errors[variant.template, message].append(variant.name)

    def _unread_macros(self) -> list[str]:
        """A macro is read if any variant that defines it reads it."""
        unread: dict[str, bool] = {}
        for variant in self._selected:
            if record := self._folder.records.get(variant.name):
                for macro in record["macros"]:
                    warning = (
                        f"no template reads the macro {macro}, given with -D."
                        if macro in self._request.defines
                        else f"{variant.template} never reads the macro {macro}."
                    )
                    unread[warning] = unread.get(warning, True) and macro in record["unread_macros"]
        return [warning for warning, holds in unread.items() if holds]


def _check_paths(request: Request) -> None:
    if request.out.exists() and not request.out.is_dir():
        raise ArgumentError(f"the output folder {request.out} is a file. Choose another with -o.")
    if request.manifest.resolve() == (request.out / INDEX_NAME).resolve():
        raise ArgumentError(
            f"the index would overwrite the manifest {request.manifest}. Rename it, or use -o."
        )


def _select(variants: list[Variant], patterns: Sequence[str]) -> list[Variant]:
    chosen: set[str] = set()
    for pattern in patterns:
        matching = {variant.name for variant in variants if _matches(variant, pattern)}
        if not matching:
            hint = suggestion(pattern, (variant.name for variant in variants))
            raise ArgumentError(f"--only {pattern!r} matches no variant and no template.{hint}")
        chosen |= matching
    return [variant for variant in variants if variant.name in chosen or not patterns]


def _matches(variant: Variant, pattern: str) -> bool:
    paths = (variant.name, variant.name + SUFFIXES["spv"], variant.template)
    return any(fnmatchcase(name, pattern) for name in (*paths, *map(posixpath.basename, paths)))


def _grouped(messages: Mapping[tuple[str, str], list[str]]) -> list[str]:
    """A fault that many variants share is told once."""
    grouped = []
    for (template, message), names in messages.items():
        shown = ", ".join(names[:_NAMES_IN_A_MESSAGE])
        if len(names) > _NAMES_IN_A_MESSAGE:
            shown += f" and {len(names) - _NAMES_IN_A_MESSAGE} more"
        noun = "variants" if len(names) > 1 else "variant"
        grouped.append(f"{template}, {noun} {shown}:\n{textwrap.indent(message, '  ')}")
    return grouped
