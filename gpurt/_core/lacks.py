"""Gathers all that a model needs and gpurt lacks into one error."""

from collections import defaultdict

from gpurt._core.errors import UnsupportedError

_MOST_NAMED = 10


class Lacks:
    def __init__(self, way_out: str) -> None:
        self._way_out = way_out
        self._users: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def __bool__(self) -> bool:
        return bool(self._users)

    def note(self, what: str, user: str) -> None:
        self._users[what][user] = None

    def refuse(self) -> None:
        lines = []
        for what, users in self._users.items():
            more = f" and {len(users) - _MOST_NAMED} more" if len(users) > _MOST_NAMED else ""
            lines.append(f"  {what}: {', '.join([*users][:_MOST_NAMED])}{more}")
        if lines:
            raise UnsupportedError(
                "\n".join(["This model needs what gpurt does not support:", *lines, self._way_out])
            )
