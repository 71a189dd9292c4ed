"""Spreads work that releases the GIL over the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Raises the error of the first item that fails. Items may be many, and quickly done."""
    remaining = enumerate(items)
    results: dict[int, R] = {}
    errors: dict[int, BaseException] = {}

    def work() -> None:
        while not errors and (taken := next(remaining, None)):
            index, item = taken
            try:
                results[index] = function(item)
            except BaseException as error:
                errors[index] = error

    with ThreadPoolExecutor(CORES) as threads:
        with suppress(RuntimeError):  # No thread can start once the main one has ended.
            for _ in range(min(CORES, len(items)) - 1):
                threads.submit(work)
        work()
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(items))]
