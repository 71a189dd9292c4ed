"""Spreads work that releases the GIL over the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _workers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES, "gpurt")


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Returns or raises only when no call is still running. `function` must not call this."""
    items = list(items)
    try:
        futures = [_workers().submit(function, item) for item in items]
    except RuntimeError:  # Workers take nothing new once the main thread has ended.
        return list(map(function, items))
    try:
        return [future.result() for future in futures]
    finally:
        wait([future for future in futures if not future.cancel()])
