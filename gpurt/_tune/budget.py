"""The time that the tuner has left."""

import threading
from time import perf_counter

_GRACE_SECONDS = 3.0  # After an interruption, to confirm what was just found.


class Budget:
    def __init__(self, seconds: float, interrupted: threading.Event | None = None) -> None:
        self._start, self._seconds = perf_counter(), seconds
        self._interrupted = interrupted or threading.Event()

    @property
    def spent(self) -> float:
        return perf_counter() - self._start

    def can_start(self, seconds: float) -> bool:
        return not self._interrupted.is_set() and self.can_finish(seconds)

    def can_finish(self, seconds: float) -> bool:
        if self._interrupted.is_set() and seconds > _GRACE_SECONDS:
            return False
        return self.spent + seconds < self._seconds
