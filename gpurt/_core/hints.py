"""Parts of messages that help to find a slip."""

from collections.abc import Iterable


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to end an error with, if `word` looks like a slip for one of `known`."""
    import difflib

    spellings = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), spellings, n=1, cutoff=0.75)
    return f" Did you mean {spellings[close[0]]!r}?" if close else ""


def pointing_at(text: str, position: int) -> str:
    """Two lines: the text, escaped and cut so that it prints plainly, and a caret."""

    def shown(part: str) -> str:
        return part.encode("unicode_escape").decode()

    start, stop = max(position - 40, 0), position + 20
    before = ("..." if start else "") + shown(text[start:position])
    after = shown(text[position:stop]) + ("..." if stop < len(text) else "")
    return f"    {before}{after}\n    {' ' * len(before)}^"
