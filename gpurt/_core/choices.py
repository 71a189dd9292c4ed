"""Checks on the arguments that name one of a few choices."""

from collections.abc import Collection

from gpurt._core.errors import ArgumentError


def require_choice(op: str, name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(f"{op}: {name} must be one of {', '.join(choices)}, but got {value!r}.")
