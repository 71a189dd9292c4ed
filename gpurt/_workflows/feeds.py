"""The inputs that a user gives in files."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from onnx import GraphProto, TypeProto

from gpurt._core.errors import ArgumentError
from gpurt._workflows.array_files import Array, Value, read_arrays
from gpurt._workflows.graphs import required_inputs


def read_feeds(graph: GraphProto, arguments: Iterable[str]) -> dict[str, Value]:
    """An argument is NAME=FILE, a .npz of arrays named as inputs, or the only input's FILE."""
    types = {each.name: each.type for each in graph.input}
    required = [each.name for each in required_inputs(graph)]
    feeds: dict[str, Value] = {}
    for argument in arguments:
        for name, value in _read(argument, types, required).items():
            if name not in types:
                raise _no_such_input(argument, name, required)
            if name in feeds:
                raise ArgumentError(f"--input {argument}: input {name!r} is given twice.")
            feeds[name] = value
    return feeds


def _read(
    argument: str, types: Mapping[str, TypeProto], required: list[str]
) -> Mapping[str, Value]:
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


def _value_for(name: str, kind: TypeProto, path: str) -> Array | list[Array]:
    content = read_arrays(Path(path))
    if not isinstance(content, dict):
        return [content] if kind.HasField("sequence_type") else content
    if kind.HasField("sequence_type"):
        return list(content.values())
    if name not in content and len(content) != 1:
        raise ArgumentError(f"{path} has no array named {name!r}; it has {list(content)}.")
    return content.get(name, next(iter(content.values())))


def _no_such_input(argument: str, name: str, required: list[str]) -> ArgumentError:
    return ArgumentError(f"--input {argument}: there is no input {name!r}. {_listing(required)}")


def _listing(names: list[str]) -> str:
    return f"The model takes {', '.join(map(repr, names)) or 'no inputs'}."
