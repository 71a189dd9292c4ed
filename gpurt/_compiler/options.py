"""How a template is to be compiled, and the checks that keep those values mere values."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from gpurt._core.errors import CompileError

MacroValue = int | float | str
VulkanVersion = tuple[int, int]

DEFAULT_VULKAN_VERSION = (1, 1)
TARGET_ENVS = {"vulkan": (1, 0)} | {f"vulkan1.{minor}": (1, minor) for minor in range(5)}
MAX_VARIABLE_DEPTH = 32

_MACRO_NAME = re.compile(r"[A-Za-z_]\w*(\([\w, ]*\))?", re.ASCII)
_LEAVES_THE_LINE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]|\\\s*$")


class Options(NamedTuple):
    defines: Mapping[str, MacroValue]
    variables: Mapping[str, object]
    vulkan_version: VulkanVersion = DEFAULT_VULKAN_VERSION
    optimize: bool = True


def parse_target_env(name: object) -> VulkanVersion:
    if not isinstance(name, str) or name.lower() not in TARGET_ENVS:
        raise CompileError(f"the target must be one of vulkan1.0 to vulkan1.4, got {name!r}.")
    return TARGET_ENVS[name.lower()]


def target_env_name(version: VulkanVersion) -> str:
    return f"vulkan{version[0]}.{version[1]}"


def parse_define(argument: str) -> tuple[str, MacroValue]:
    """`NAME=VALUE`, or a bare `NAME`, which glslc too defines as empty."""
    name, _, value = argument.partition("=")
    is_number = re.fullmatch(r"0|-?[1-9][0-9]{0,19}", value)
    return _macro_name(name), _macro_value(name, int(value) if is_number else value)


def checked_defines(defines: Mapping[str, object]) -> dict[str, MacroValue]:
    return {_macro_name(name): _macro_value(name, value) for name, value in defines.items()}


def checked_variables(variables: Mapping[str, object]) -> dict[str, object]:
    return {variable_name(name): _plain(name, value) for name, value in variables.items()}


def variable_name(name: object) -> str:
    if not isinstance(name, str) or not name.isidentifier():
        raise CompileError(f"{name!r} cannot name a variable: use letters, digits and underscores.")
    if name == "defines":
        raise CompileError("'defines' cannot name a variable: templates find the macros there.")
    return name


def _macro_name(name: object) -> str:
    if not isinstance(name, str) or not _MACRO_NAME.fullmatch(name):
        raise CompileError(
            f"{name!r} cannot name a macro: use ASCII letters, digits and underscores, "
            "and no digit first."
        )
    if name.startswith("GL_") or name == "defined":
        raise CompileError(f"{name!r} cannot name a macro: GLSL reserves it.")
    return name


def _macro_value(name: str, value: object) -> MacroValue:
    match _plain(name, value):
        case None:
            return ""
        case int(number):
            return int(number)  # True becomes 1, which `#if` understands.
        case float(number) if math.isfinite(number):
            return number
        case str(text) if not _LEAVES_THE_LINE.search(text) and not _opens_a_comment(text):
            return text
    raise CompileError(
        f"macro {name} must be a finite number or one line of GLSL, with no open comment and no "
        f"backslash last; got {value!r}."
    )


def _opens_a_comment(text: str) -> bool:
    _, opening, rest = text.rpartition("/*")
    return bool(opening) and "*/" not in rest


def _plain(name: str, value: object, depth: int = 0) -> object:
    """`value` in built-in types alone, so that it can be hashed by content and runs no code."""
    if depth > MAX_VARIABLE_DEPTH:
        raise CompileError(f"{name} is nested more than {MAX_VARIABLE_DEPTH} levels deep.")
    if hasattr(value, "tolist") and not isinstance(value, type):  # NumPy's scalars and arrays.
        value = value.tolist()
    if value is None or isinstance(value, bool):
        return value
    for kind in (int, float, str):
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, list | tuple | range):
        return [_plain(name, item, depth + 1) for item in value]
    if isinstance(value, Mapping) and all(type(key) in (str, int) for key in value):
        return {key: _plain(name, item, depth + 1) for key, item in value.items()}
    raise CompileError(
        f"{name} must be made of numbers, strings, booleans, None, lists and dicts, "
        f"but holds a {type(value).__name__}."
    )
