"""Lets a long command stop in good order."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

INTERRUPTED = 130  # As shells report Ctrl-C.
_SIGNALS = signal.SIGINT, signal.SIGTERM


@contextmanager
def interruptible() -> Iterator[threading.Event]:
    """Ctrl-C or SIGTERM sets the event, as a finalizer would lose an exception.

    A second one ends the block.
    """
    interrupted = threading.Event()

    def note(*_: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    earlier = {number: signal.signal(number, note) for number in _SIGNALS}
    try:
        with suppress(KeyboardInterrupt):
            yield interrupted
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
