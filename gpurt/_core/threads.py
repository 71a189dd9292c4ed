"""Spreads work that releases the GIL over the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    with ThreadPoolExecutor(CORES) as threads:
        try:
            results = threads.map(function, items)
        except RuntimeError:  # No thread can start once the main one has ended.
            results = map(function, items)
        return list(results)
