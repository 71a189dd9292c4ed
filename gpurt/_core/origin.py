"""Which part of a model the running code stands for, so that errors and profiles can name it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from gpurt._core.errors import Error

_origin: ContextVar[str | None] = ContextVar("origin", default=None)
current_origin = _origin.get


@contextmanager
def originating(origin: str | None) -> Iterator[None]:
    """An error that passes through gains a line that names `origin`, unless it has one."""
    token = _origin.set(origin)
    try:
        yield
    except Error as error:
        if origin is not None and not hasattr(error, "_origin"):
            error.args = (f"{error}\n  in {origin}",)
            vars(error)["_origin"] = origin
        raise
    finally:
        _origin.reset(token)
