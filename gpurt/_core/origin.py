"""Which part of a model the running code stands for, so that errors and profiles can name it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from gpurt._core.errors import Error

_origin: ContextVar[str | None] = ContextVar("origin", default=None)
current_origin = _origin.get


@contextmanager
def originating(origin: str | None) -> Iterator[None]:
    """An error that passes through gains a line that names `origin`."""
    token = _origin.set(origin)
    try:
        yield
    except Error as error:
        if origin is not None and not str(error).endswith(line := f"\n  in {origin}"):
            error.args = (f"{error}{line}",)
        raise
    finally:
        _origin.reset(token)
