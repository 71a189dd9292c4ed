"""Terminal output. Names and paths are never wrapped, and never read as markup or escape codes."""

import re
import sys

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], text)


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.2f} ms"


def say(text: str) -> None:
    print(printable(text), flush=True)


def tell(text: str) -> None:
    """Progress, which is no part of a command's result."""
    print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    print(f"warning: {printable(text)}", file=sys.stderr)


def complain(text: str) -> None:
    print(f"error: {printable(text)}", file=sys.stderr)
