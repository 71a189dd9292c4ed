"""Expands a manifest and a folder of templates into variants."""

import itertools
import math
import os
import posixpath
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, NoReturn, TypeVar

from gpurt._compiler.manifest import MOST_FAULTS_SHOWN, Entry, Settings, load_manifest
from gpurt._compiler.options import DEFAULT_VULKAN_VERSION, Options, VulkanVersion
from gpurt._compiler.portable_paths import path_fault
from gpurt._core.errors import CompileError

MAX_VARIANTS = 100_000
MAX_SETTINGS = 5_000_000

_T = TypeVar("_T")


class Variant(NamedTuple):
    template: str
    # The output's path, without a suffix.
    name: str
    # The label chosen on each axis; null choices are left out.
    choices: Mapping[str, str]
    options: Options
    requires: frozenset[str]
    # From a macro to the axis whose value defined it.
    macro_axes: Mapping[str, str]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.choices.values())


def load_variants(
    manifest: Path, shaders: Path, vulkan_version: VulkanVersion = DEFAULT_VULKAN_VERSION
) -> list[Variant]:
    """The manifest's variants, then the base variant of each template that it does not list."""
    entries = load_entries(manifest, shaders)
    _check_size(manifest, entries.values())
    variants = [v for item in entries.items() for v in expand(*item, vulkan_version)]
    check_distinct(variants, _as_file_systems_compare, "file name (letter case aside)")
    return variants


def load_entries(manifest: Path, shaders: Path) -> dict[str, Entry]:
    entries, found = load_manifest(manifest), find_templates(shaders)
    unlisted = [name for name in found if name not in entries]
    unfound = {_as_file_systems_compare(name): name for name in entries.keys() - found}
    for name in unlisted:
        for spelling in (name, posixpath.splitext(name)[0]):
            if listed := unfound.get(_as_file_systems_compare(spelling)):
                raise CompileError(
                    f"{manifest} lists {listed!r}, but the template is {name!r}. Spell it as its "
                    "file is, in the same letter case and with the suffix."
                )
    return entries | dict.fromkeys(unlisted, Entry())


def find_templates(shaders: Path) -> list[str]:
    """Every `*.comp` under the folder, hidden files and folders aside."""

    def refuse(error: OSError) -> NoReturn:  # Or a build would take its templates for deleted.
        raise CompileError(f"cannot look for templates in {error.filename}: {error.strerror}.")

    found = []
    for folder, folders, files in os.walk(shaders, onerror=refuse, followlinks=True):
        inside = Path(folder).relative_to(shaders)
        above = {(shaders / parent).resolve() for parent in inside.parents}
        if Path(folder).resolve() in above:  # A link back up would repeat it all, for ever.
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        names = (name for name in files if name.lower().endswith(".comp") and name[0] != ".")
        found += [(inside / name).as_posix() for name in names]
    return sorted(found)


def check_distinct(variants: Iterable[Variant], key: Callable[[str], str], what: str) -> None:
    seen: dict[str, Variant] = {}
    faults = [
        f"names collide: {_described(first)} and {_described(variant)} get the same {what}. "
        "Rename one."
        for variant in variants
        if (first := seen.setdefault(key(variant.name), variant)) is not variant
    ]
    if faults:
        raise CompileError("\n".join(faults[:MOST_FAULTS_SHOWN]))


def expand(template: str, entry: Entry, vulkan_version: VulkanVersion) -> Iterator[Variant]:
    stem = posixpath.splitext(template)[0]
    for combination in itertools.product(*entry.axes.values()):
        labels = dict(zip(entry.axes, combination, strict=True))
        if any(all(labels[axis] in rule[axis] for axis in rule) for rule in entry.exclude):
            continue
        choices = {axis: label for axis, label in labels.items() if label}
        name = "_".join([stem, *choices.values()])
        if fault := path_fault(name):
            raise CompileError(
                f"{template}: the output {name[:300]!r} {fault}. Shorten or rename it."
            )
        chosen = {axis: entry.axes[axis][label] for axis, label in choices.items()}
        base = entry.settings
        named_axes = {axis: label for axis, label in labels.items() if axis}
        options = Options(
            defines={**base.defines, **_merged(name, chosen, lambda s: s.defines)},
            variables={
                **base.variables,
                **_merged(name, chosen, lambda s: s.variables),
                **named_axes,
            },
            vulkan_version=entry.vulkan_version or vulkan_version,
            optimize=entry.optimize,
        )
        requires = base.requires.union(*(settings.requires for settings in chosen.values()))
        macro_axes = {macro: axis for axis in chosen if axis for macro in chosen[axis].defines}
        yield Variant(template, name, choices, options, requires, macro_axes)


def _merged(
    variant: str, chosen: Mapping[str, Settings], part: Callable[[Settings], Mapping[str, _T]]
) -> dict[str, _T]:
    merged: dict[str, _T] = {}
    for axis, settings in chosen.items():
        for name, value in part(settings).items():
            if name in merged and merged[name] != value:
                raise CompileError(
                    f"variant {variant}: axis {axis!r} sets {name} to {value!r}, but an earlier "
                    f"axis set it to {merged[name]!r}. Exclude the combination, or rename one."
                )
            merged[name] = value
    return merged


def _check_size(manifest: Path, entries: Iterable[Entry]) -> None:
    variants = settings = 0
    for entry in entries:
        count = math.prod(map(len, entry.axes.values()))
        variants += count
        settings += count * _most_settings(entry)
    if variants > MAX_VARIANTS:
        raise CompileError(
            f"{manifest}: the axes cross into more than {MAX_VARIANTS:,} variants, the limit "
            "before exclusions. Make sizes specialization constants, or split the manifest."
        )
    if settings > MAX_SETTINGS:
        raise CompileError(
            f"{manifest}: its {variants:,} variants have {settings:,} axes, macros, variables and "
            f"exclusions between them, and the limit is {MAX_SETTINGS:,}. Split the manifest."
        )


def _most_settings(entry: Entry) -> int:
    """What expanding one variant may have to go through."""

    def size(settings: Settings) -> int:
        return 1 + len(settings.defines) + len(settings.variables)

    chosen = sum(max(map(size, axis.values())) for axis in entry.axes.values())
    return size(entry.settings) + chosen + sum(1 + len(rule) for rule in entry.exclude)


def _as_file_systems_compare(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _described(variant: Variant) -> str:
    return f"{variant.name} (from {variant.template})"
