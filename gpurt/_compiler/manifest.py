"""Reads and checks `variants.json`."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from gpurt._compiler.capability_names import CAPABILITY_NAMES
from gpurt._compiler.options import (
    MacroValue,
    VulkanVersion,
    checked_defines,
    checked_variables,
    parse_target_env,
    variable_name,
)
from gpurt._compiler.portable_paths import path_fault
from gpurt._core.errors import CompileError
from gpurt._core.hints import suggestion
from gpurt._core.text import NOT_UTF8, UNREADABLE, read_text

MOST_FAULTS_SHOWN = 50

_ENTRY_KEYS = ("axes", "exclude", "defines", "vars", "requires", "target_env", "optimize")
_VALUE_KEYS = ("name", "defines", "vars", "requires")
_LABEL = re.compile(r"\w+", re.ASCII)
_KINDS = {dict: "an object", list: "a list", str: "a string", bool: "true or false"}

_T = TypeVar("_T")


class Settings(NamedTuple):
    """What an entry gives all of its variants, or an axis value those that choose it."""

    defines: Mapping[str, MacroValue] = {}
    variables: Mapping[str, object] = {}
    requires: frozenset[str] = frozenset()


Axis = Mapping[str | None, Settings]  # By label.
Rule = Mapping[str, frozenset[str | None]]  # From an axis to the labels that match.


class Entry(NamedTuple):
    # The list form has one axis, named "".
    axes: Mapping[str, Axis] = {}
    exclude: tuple[Rule, ...] = ()
    settings: Settings = Settings()
    vulkan_version: VulkanVersion | None = None
    optimize: bool = True


def load_manifest(path: Path) -> dict[str, Entry]:
    """Entries by template. The error, if any, lists the entries at fault."""
    text = read_text(path)
    with _inside(str(path)):
        document = _expect(dict, _parse_json(text), "the manifest")
    entries, faults = {}, []
    for key, value in document.items():
        try:
            with _inside(f"{path}: {key[:200]}"):
                template = _template_path(key)
                if template in entries:
                    raise CompileError(f"{template} is listed twice. Merge its entries.")
                entries[template] = _entry(value)
        except CompileError as error:
            faults.append(str(error))
            if len(faults) == MOST_FAULTS_SHOWN:
                break
    if faults:
        raise CompileError("\n".join(faults))
    return entries


def _parse_json(text: str) -> object:
    if not text.strip():
        raise CompileError("the file is empty. A manifest with no entries is {}.")
    if UNREADABLE in text:
        line = text.count("\n", 0, text.index(UNREADABLE)) + 1
        raise CompileError(f"line {line} {NOT_UTF8}")
    try:
        return json.loads(text, object_pairs_hook=_without_duplicates)
    except json.JSONDecodeError as error:
        before, after = text[: error.pos].rstrip(), text[error.pos :]
        hint = f" Found {after[:20]!r}." if after.strip() else " The file ends too soon."
        if re.search(r"^#version\b", text, re.MULTILINE):
            hint = " This is a shader. Name a manifest that lists it, such as variants.json."
        elif after.startswith(("//", "/*", "#")):
            hint = " JSON has no comments."
        elif before.endswith(",") and after.startswith(("]", "}")):
            hint = " JSON allows no comma after the last item."
        elif after.startswith(("'", "\u201c", "\u201d")):
            hint = ' JSON takes straight double quotes (").'
        raise CompileError(
            f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}.{hint}"
        ) from None
    except CompileError:
        raise
    except (RecursionError, ValueError):
        raise CompileError("the JSON is nested too deeply, or holds too long a number.") from None


def _without_duplicates(pairs: list[tuple[str, object]]) -> dict[str, object]:
    result: dict[str, object] = {}
    for key, value in pairs:
        if key in result:
            raise CompileError(f"duplicate key {key!r}. Merge the two, or remove one.")
        result[key] = value
    return result


def _template_path(key: str) -> str:
    path = key.strip().replace("\\", "/").removeprefix("./")
    if fault := path_fault(path):
        raise CompileError(
            "a template is named by its path inside the shaders folder, such as "
            f"'conv/pointwise.comp', but this one {fault}."
        )
    return path


def _entry(value: object) -> Entry:
    if isinstance(value, list):
        macros = [_expect(str, macro, "a macro in the list") for macro in value]
        return Entry(axes={"": _axis([None, *macros])})
    if not isinstance(value, dict):
        raise CompileError(f"an entry is a list of macros or an object, got {_shown(value)}.")
    _check_keys(value, _ENTRY_KEYS)
    axes = {}
    for name, values in _field(value, "axes", dict).items():
        with _inside(f"axis {name!r}"):
            axes[variable_name(name)] = _axis(_expect(list, values, "an axis"))
    settings = _settings(value)
    for given in (settings, *(each for axis in axes.values() for each in axis.values())):
        if clashes := sorted(given.variables.keys() & axes.keys()):
            raise CompileError(f"{clashes[0]!r} is both an axis and in 'vars'. Rename one.")
    return Entry(
        axes=axes,
        exclude=tuple(_rule(rule, axes) for rule in _field(value, "exclude", list)),
        settings=settings,
        vulkan_version=parse_target_env(value["target_env"]) if "target_env" in value else None,
        optimize=_expect(bool, value.get("optimize", True), "'optimize'"),
    )


def _axis(values: list[object]) -> Axis:
    if not values:
        raise CompileError("an axis needs at least one value.")
    axis: dict[str | None, Settings] = {}
    for label, settings in map(_axis_value, values):
        if label in axis:
            raise CompileError(f"{_shown(label)} is listed twice, so two variants' names collide.")
        axis[label] = settings
    return axis


def _axis_value(value: object) -> tuple[str | None, Settings]:
    if value is None:
        return None, Settings()
    if isinstance(value, str):
        value = {"name": value}
    if not isinstance(value, dict) or "name" not in value:
        raise CompileError(
            f"a value is a macro's name, null, or an object with a 'name', got {_shown(value)}."
        )
    _check_keys(value, _VALUE_KEYS)
    label = _expect(str, value["name"], "'name'")
    if not _LABEL.fullmatch(label):
        raise CompileError(
            f"{label!r} goes into a file's name, so use ASCII letters, digits and underscores."
            + (" To give a macro a value, use 'defines'." if "=" in label else "")
        )
    return label, _settings({"defines": {label: 1}} | value)


def _settings(value: dict[str, object]) -> Settings:
    return Settings(
        defines=checked_defines(_field(value, "defines", dict)),
        variables=checked_variables(_field(value, "vars", dict)),
        requires=frozenset(map(_capability, _field(value, "requires", list))),
    )


def _capability(value: object) -> str:
    name, known = _expect(str, value, "a capability"), CAPABILITY_NAMES.values()
    if name not in known:
        raise CompileError(f"{name!r} is not a SPIR-V capability.{suggestion(name, known)}")
    return name


def _rule(value: object, axes: Mapping[str, Axis]) -> Rule:
    with _inside("exclude"):
        given = _expect(dict, value, "a rule")
        _check_keys(given, axes)
        rule = {axis: each if isinstance(each, list) else [each] for axis, each in given.items()}
        for axis, labels in rule.items():
            for label in labels:
                if not isinstance(label, str | None) or label not in axes[axis]:
                    known = json.dumps([*axes[axis]])
                    raise CompileError(f"axis {axis!r} has no value {_shown(label)}, only {known}.")
        return {axis: frozenset(labels) for axis, labels in rule.items()}


def _check_keys(value: dict[str, object], known: Collection[str]) -> None:
    for key in value:
        if key not in known:
            listed = ", ".join(known) or "none"
            raise CompileError(f"unknown key {key!r} (known: {listed}).{suggestion(key, known)}")


def _field(value: dict[str, object], key: str, kind: type[Any]) -> Any:
    return _expect(kind, value.get(key, kind()), repr(key))


def _expect(kind: type[_T], value: object, what: str) -> _T:
    if not isinstance(value, kind):
        raise CompileError(f"{what} must be {_KINDS[kind]}, got {_shown(value)}.")
    return value


def _shown(value: object) -> str:
    return _KINDS[type(value)] if isinstance(value, dict | list) else json.dumps(value)[:80]


@contextmanager
def _inside(place: str) -> Iterator[None]:
    try:
        yield
    except CompileError as error:
        raise CompileError(f"{place}: {error}") from None
