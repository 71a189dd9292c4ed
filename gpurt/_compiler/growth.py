"""What a result may cost, for the few operations of a template that can make a huge one at once.

Each rule takes its operation's arguments, so that it can be asked first, and answers in bytes.
"""

import re
from collections.abc import Callable
from typing import Any

from jinja2.exceptions import SecurityError

ITEM_BYTES = 16  # For each item of a list, besides its text.

_PERCENT_FIELD = re.compile(r"%(?:%|(?:\([^()]*+\))?([^a-zA-Z%]*+))")


def of_format_spec(spec: str) -> int:
    return sum(map(int, re.findall(r"\d+", spec)))


def of_percent(text: object, given: object) -> int:
    specs = _PERCENT_FIELD.findall(str(text))
    if any("*" in spec or "(" in spec for spec in specs):
        raise SecurityError("write the width in the format, or use '{:{}}'.format(value, width)")
    values = given if isinstance(given, tuple) else [given]
    longest = max((len(str(value)) for value in values), default=0)
    return len(specs) * longest + of_format_spec(" ".join(specs))


def _padded(_text: object, width: int = 0, *_: object) -> int:
    return width


def _indented(text: object, width: int | str = 4, *_: object, **__: object) -> int:
    return (len(str(text).splitlines()) + 1) * (len(width) if isinstance(width, str) else width)


def _joined(items: Any, d: object = "", *_: object, **__: object) -> int:
    return len(items) * len(str(d))


def _replaced(text: object, old: object, new: object, *_: object, **__: object) -> int:
    return str(text).count(str(old)) * len(str(new))


def _batched(_items: object, linecount: int, fill_with: object = None) -> int:
    return 0 if fill_with is None else linecount * (ITEM_BYTES + len(repr(fill_with)))


def _rounded(number: Any, precision: int = 0, *_: object, **__: object) -> int:
    abs(number)  # Refuses text, which would be repeated 10 ** precision times.
    return precision**2  # As the time that this power takes grows.


def _divided(value: object, num: object = 2) -> int:
    return of_percent(value, num) if isinstance(value, str) else 0


def _summed(items: Any, attribute: object = None, start: object = 0) -> int:
    """Lists are copied at each step."""
    return len(items) * len(repr(items)) // ITEM_BYTES if isinstance(start, list | tuple) else 0


OF_FILTERS_AND_TESTS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("divisibleby", "even", "odd"), _divided),
    "batch": _batched,
    "center": _padded,
    "format": lambda text, /, *values, **named: of_percent(text, named or values),
    "indent": _indented,
    "join": _joined,
    "replace": _replaced,
    "round": _rounded,
    "sum": _summed,
}
OF_STRING_METHODS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("center", "ljust", "rjust", "zfill"), _padded),
    "join": lambda separator, items: _joined(items, separator),
    "replace": _replaced,
}
