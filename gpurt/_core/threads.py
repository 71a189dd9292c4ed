"""Spreads work that releases the GIL over the cores."""

import functools
import os
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar, cast

T = TypeVar("T")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def computed_once(function: F) -> F:
    """As `functools.cache`, but threads that ask for one result together wait for the first."""
    cached = functools.cache(function)
    locks: dict[Hashable, threading.Lock] = {}

    @functools.wraps(function)
    def once(*arguments: Hashable) -> Any:
        with locks.setdefault(arguments, threading.Lock()):
            return cached(*arguments)

    return cast(F, once)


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
