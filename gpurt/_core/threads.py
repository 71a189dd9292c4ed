"""Spreads work that releases the GIL over the cores."""

import functools
import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import SimpleQueue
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


def parallel_map(function: Callable[[T], R], items: Sequence[T], threads: int = CORES) -> list[R]:
    """Raises Ctrl-C, or else the error of the first item that fails. Calls may nest.

    The caller works too, and waits only for items that a helper has begun.
    """
    if min(threads, len(items)) < 2:
        return [*map(function, items)]
    job = _Job(function, items)
    try:
        _helpers.offer(job, min(threads, CORES, len(items)) - 1)
        job.work()
        job.finish()
    except BaseException:  # Ctrl-C, after which nothing may still be running.
        job.finish()
        raise
    results, errors = job.take()
    if errors:
        raise errors.pop(min(errors, key=lambda at: (isinstance(errors[at], Exception), at)))
    return [results[index] for index in range(len(items))]


@contextmanager
def meanwhile(head_start: Callable[[], object]) -> Iterator[None]:
    """Has a helper begin cached work that the caller will ask for later, and so meet its errors."""
    job = _Job(operator.call, [head_start])
    try:
        _helpers.offer(job, 1)
        yield
    finally:
        job.finish()


class _Job:
    def __init__(self, function: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self._waiting = deque((index, function, item) for index, item in enumerate(items))
        self._results: dict[int, Any] = {}
        self._errors: dict[int, BaseException] = {}
        self._helping: list[threading.Lock] = []

    def work(self) -> None:
        with suppress(IndexError):  # No item is left.
            while not self._errors:
                index, function, item = self._waiting.popleft()
                try:
                    self._results[index] = function(item)
                except BaseException as error:
                    self._errors[index] = error

    def help(self) -> None:
        with (helping := threading.Lock()):
            self._helping.append(helping)
            self.work()

    def finish(self) -> None:
        self._waiting.clear()
        for helping in self._helping:
            with helping:
                pass

    def take(self) -> tuple[dict[int, Any], dict[int, BaseException]]:
        """A helper that comes late still holds the job, which must then keep nothing alive."""
        taken = self._results, self._errors
        self._results, self._errors = {}, {}
        return taken


class _Helpers:
    """Threads that stay, as starting one takes longer than many jobs do."""

    def __init__(self) -> None:
        self._forget()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def offer(self, job: _Job, count: int) -> None:
        with suppress(RuntimeError):  # No thread can start once the main one has ended.
            while self._count < count:
                threading.Thread(target=self._serve, name="gpurt", daemon=True).start()
                self._count += 1
        for _ in range(min(count, self._count)):
            self._offers.put(job)

    def _forget(self) -> None:
        self._offers: SimpleQueue[_Job] = SimpleQueue()
        self._count = 0

    def _serve(self) -> None:
        while True:
            self._offers.get().help()


_helpers = _Helpers()
