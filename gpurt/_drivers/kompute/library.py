"""Importing `kp`, and explaining why that cannot be done."""

import functools
import logging
from typing import Any

from gpurt._core import cache
from gpurt._core.errors import DeviceError
from gpurt._drivers.loader import load_vulkan

_FAILURE_NOTE = ("kompute", "last-failure")


@functools.cache
def load_kompute() -> Any:
    load_vulkan()  # `kp` links to the loader by name, and gets the one that is open.
    handlers = list(logging.root.handlers)
    try:
        import kp
    except ImportError as error:
        raise unusable_error(str(error)) from None
    finally:
        # It calls logging.basicConfig, which would make the program's own call do nothing.
        for handler in set(logging.root.handlers).difference(handlers):
            logging.root.removeHandler(handler)
    return kp


def unusable_error(reason: str) -> DeviceError:
    message = f"Kompute cannot be used: {reason}. Run `gpurt setup --kompute`."
    if failure := cache.load(*_FAILURE_NOTE):
        message += f" Its last run failed: {failure.decode()}"
    return DeviceError(message)


def note_setup_failure(reason: str) -> None:
    """Keeps the reason for `unusable_error` to repeat. An empty one clears it."""
    cache.store(*_FAILURE_NOTE, reason.encode(errors="replace"))
