"""Measures a session's latency and memory, from host arrays to host arrays."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from gpurt._graph.workspace import arena_bytes
from gpurt._runtime.context import Context

_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p95": 95, "p99": 99, "max": 100}
_WARM_UP_SECONDS = 0.5  # An idle GPU's clock takes a while to rise.
_LEAST_RUNS = 5


def time_runs(run: Callable[[], Any], seconds: float, count: int | None) -> list[float]:
    """Runs back to back, `count` times or else for `seconds`, after warming up."""
    _repeat(run, 1, min(seconds, _WARM_UP_SECONDS))
    return _repeat(run, count, 0) if count else _repeat(run, _LEAST_RUNS, seconds)


def latency_ms(times: list[float]) -> dict[str, float]:
    marks = np.percentile(times, [*_PERCENTILES.values()])
    named = {**dict(zip(_PERCENTILES, marks, strict=True)), "mean": np.mean(times)}
    return {name: round(1000 * float(seconds), 4) for name, seconds in named.items()}


class MemoryMeter:
    """Counts the bytes of device memory that are taken after it is made."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._used, self._arenas = context.pool.used_bytes, arena_bytes(context)
        context.pool.reset_peak()

    def read(self, run: Callable[[], Any]) -> dict[str, int]:
        """`run` has run before."""
        pool, arenas = self._context.pool, arena_bytes(self._context) - self._arenas
        peak, lasting = pool.peak_bytes, pool.used_bytes - arenas
        pool.reset_peak()
        run()
        return {
            "weights": lasting - self._used,
            "activations": pool.peak_bytes - lasting,
            "peak": max(peak, pool.peak_bytes) - self._used,
        }


def _repeat(run: Callable[[], Any], least: int, seconds: float) -> list[float]:
    times: list[float] = []
    until = perf_counter() + seconds
    while len(times) < least or perf_counter() < until:
        start = perf_counter()
        run()
        times.append(perf_counter() - start)
    return times
