"""Takes the tensors out of nested tuples, lists, dicts and dataclasses, and puts others back."""

import copy
import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from gpurt._core.errors import ArgumentError


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    kind = type(tree)
    if kind in (tuple, list):
        return kind([map_leaves(function, item) for item in tree])
    if kind is dict:
        return {key: map_leaves(function, item) for key, item in tree.items()}
    if isinstance(tree, tuple) and hasattr(kind, "_make"):
        return kind._make(map_leaves(function, item) for item in tree)
    if isinstance(tree, dict):
        mapped = copy.copy(tree)
        mapped.update({key: map_leaves(function, item) for key, item in tree.items()})
        return mapped
    if _is_record(tree):
        mapped = copy.copy(tree)
        for name, item in _fields(tree).items():
            object.__setattr__(mapped, name, map_leaves(function, item))
        return mapped
    return function(tree)


def signature(tree: Any, describe: Callable[[Any], Hashable]) -> Hashable:
    """Equal for trees of one structure whose leaves are described alike."""
    kind = type(tree)
    if kind in (tuple, list) or (isinstance(tree, tuple) and hasattr(kind, "_make")):
        return kind, *[signature(item, describe) for item in tree]
    if isinstance(tree, dict) or _is_record(tree):
        items = tree if isinstance(tree, dict) else _fields(tree)
        return kind, *[(key, signature(item, describe)) for key, item in items.items()]
    return describe(tree)


def static_value(value: Any) -> Hashable:
    """Tells apart values that Python calls equal, such as 1 and True, or 0.0 and -0.0."""
    if isinstance(value, np.generic):
        return value.dtype, value.tobytes()
    if isinstance(value, float | complex | slice):
        return type(value).__name__, repr(value)
    try:
        hash(value)
    except TypeError:
        raise ArgumentError(
            f"compile: an argument that is not a tensor picks the capture, so it must be hashable, "
            f"but got a {type(value).__name__}. Close over it instead."
        ) from None
    key: tuple[Any, Any] = type(value), value
    return key


def _is_record(tree: Any) -> bool:
    return hasattr(type(tree), "__dataclass_fields__")


def _fields(record: Any) -> dict[str, Any]:
    """With attributes that are not declared, as a function can read those just as well."""
    declared = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    return declared | getattr(record, "__dict__", {})
