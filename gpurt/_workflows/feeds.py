"""The inputs that a user gives in files, and what those that are made up have in common."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpurt._core.errors import ArgumentError
from gpurt._session.session import NodeArg
from gpurt._workflows.array_files import Array, Value, read_arrays


class MadeUp(NamedTuple):
    value: Value
    how: str  # Such as "random in [0, 1)".


def require_symbols(chosen: Iterable[str], symbols: Collection[str]) -> None:
    if unknown := [name for name in chosen if name not in symbols]:
        raise ArgumentError(
            f"--dim {unknown[0]}: no input has such an axis. The symbolic sizes are: "
            f"{', '.join(map(repr, symbols)) or 'none'}."
        )


def read_feeds(
    inputs: Sequence[NodeArg], overridable: Sequence[NodeArg], arguments: Iterable[str]
) -> dict[str, Value]:
    """An argument is NAME=FILE, a .npz of arrays named as inputs, or the only input's FILE."""
    types = {each.name: each.type for each in (*inputs, *overridable)}
    required = [each.name for each in inputs]
    feeds: dict[str, Value] = {}
    for argument in arguments:
        for name, value in _read(argument, types, required).items():
            if name not in types:
                raise _no_such_input(argument, name, required)
            if name in feeds:
                raise ArgumentError(f"--input {argument}: input {name!r} is given twice.")
            feeds[name] = value
    return feeds


def _read(argument: str, types: Mapping[str, str], required: list[str]) -> Mapping[str, Value]:
    # Names and paths may both hold '=', so only the model's names can tell where to split.
    fitting = [name for name in types if argument.startswith(f"{name}=")]
    if fitting:
        name = max(fitting, key=len)
        path = argument.removeprefix(f"{name}=")
        if not path:
            raise ArgumentError(f"--input {argument}: a file's path must follow the '='.")
        return {name: _value_for(name, types[name], path)}
    if "=" in argument and not Path(argument).exists():
        raise _no_such_input(argument, argument.rpartition("=")[0], required)
    content = read_arrays(Path(argument))
    if isinstance(content, dict):
        unnamed = list(content) == ["arr_0"] and "arr_0" not in types  # From `savez(path, x)`.
        if not unnamed:
            return content
        content = content["arr_0"]
    if len(required) != 1:
        raise ArgumentError(
            f"--input {argument}: say which input this is, as NAME=FILE. {_listing(required)}"
        )
    return {required[0]: content}


def _value_for(name: str, kind: str, path: str) -> Array | list[Array]:
    content = read_arrays(Path(path))
    if not isinstance(content, dict):
        return [content] if "seq(" in kind else content
    if "seq(" in kind:
        return list(content.values())
    if name not in content and len(content) != 1:
        raise ArgumentError(f"{path} has no array named {name!r}; it has {list(content)}.")
    return content.get(name, next(iter(content.values())))


def _no_such_input(argument: str, name: str, required: list[str]) -> ArgumentError:
    return ArgumentError(f"--input {argument}: there is no input {name!r}. {_listing(required)}")


def _listing(names: list[str]) -> str:
    return f"The model takes {', '.join(map(repr, names)) or 'no inputs'}."
