"""Checks on the arguments that name one of a few choices."""

from collections.abc import Collection, Iterable

from gpurt._core.errors import ArgumentError


def require_choice(op: str, name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(f"{op}: {name} must be one of {', '.join(choices)}, but got {value!r}.")


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to end an error with, if `word` looks like a slip for one of `known`."""
    import difflib

    spellings = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), spellings, n=1, cutoff=0.75)
    return f" Did you mean {spellings[close[0]]!r}?" if close else ""
