"""Times recorded work by the device's clock, or by the host's where the driver has none."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf
from statistics import median
from time import perf_counter

from gpurt._api.creation import ones
from gpurt._api.hardware import device_of
from gpurt._runtime.context import Context
from gpurt._runtime.stream import Recording

# An idle GPU's clock falls severalfold, and only heavy work for so long brings it back.
_WARM_UP_SECONDS = 0.3
_HARMLESS_PAUSE = 0.05
_NEAR_ENOUGH = 1.05


class Stopwatch:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._has_clock = True
        self._last_busy = -inf
        self._warm_seconds = 0.0  # What the product took after the last whole warm-up.

    def seconds(self, recordings: Sequence[Recording]) -> list[float]:
        """Of each recording, run one after another."""
        with self.context.lock:
            self.context.stream.wait()
            times = self._by_device(recordings) if self._has_clock else []
            self._has_clock = bool(times)
            times = times or [self._by_host(recording) for recording in recordings]
        self._last_busy = perf_counter()
        return times

    def raise_clock(self) -> None:
        """Multiplies matrices until that is as quick as it has been, or has had time to be."""
        caps = self.context.caps
        if caps.kind == "cpu" or perf_counter() - self._last_busy < _HARMLESS_PAUSE:
            return
        device = device_of(self.context)
        square = ones((min(32 * caps.compute_units, 4096),) * 2, device=device)

        def multiply() -> float:
            start = perf_counter()
            square @ square
            device.synchronize()
            return perf_counter() - start

        times = [multiply()]  # The first may have a pipeline to make.
        while sum(times[1:]) < _WARM_UP_SECONDS and times[-1] > _NEAR_ENOUGH * self._warm_seconds:
            times.append(multiply())
        if sum(times[1:]) >= _WARM_UP_SECONDS:
            self._warm_seconds = median(times[-5:])
        self._last_busy = perf_counter()

    def _by_device(self, recordings: Sequence[Recording]) -> list[float]:
        """In as few submissions as can be, so that the host plays no part."""
        stream = self.context.stream
        stream.take_timestamps()  # Those of a run that was interrupted.
        stream.timestamp()
        for recording in recordings:
            stream.replay(recording, at_once=False)
            stream.timestamp()
        return [(end - start) * 1e-9 for start, end in pairwise(stream.take_timestamps())]

    def _by_host(self, recording: Recording) -> float:
        start = perf_counter()
        self.context.stream.replay(recording)
        self.context.stream.wait()
        return perf_counter() - start
