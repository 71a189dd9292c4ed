"""A process that runs functions one at a time, so that a crash or a hang costs only a result."""

import faulthandler
import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Self, TypeVar

from tools.benchmark.bench import BenchmarkError

Result = TypeVar("Result")
LOG_LINES_SHOWN = 12


class Worker:
    """Starts again after a crash. After a hang it refuses more work, which would hang as well."""

    def __init__(self, log: Path, time_limit: float) -> None:
        self._log, self._time_limit = log, time_limit
        self._process: BaseProcess | None = None
        self._hung = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._stop(patience=5)

    def call(self, function: Callable[..., Result], *arguments: object) -> Result:
        """`function(*arguments)`. A failure shows its last output, and is a `BenchmarkError`."""
        if self._hung:
            raise BenchmarkError("not run, since an earlier job passed the time limit")
        self._log.touch()
        logged_before = self._log.stat().st_size
        try:
            return self._exchange(function, arguments)
        except BenchmarkError:
            output = self._log.read_bytes()[logged_before:].decode(errors="replace")
            for line in output.splitlines()[-LOG_LINES_SHOWN:]:
                print(f"    {self._log.stem}: {line[:200]}", file=sys.stderr)
            raise

    def _exchange(self, function: Callable[..., Result], arguments: tuple[object, ...]) -> Result:
        if self._process is None:
            self._start()
        try:
            self._connection.send((function, arguments))
            if not self._connection.poll(self._time_limit):
                self._hung = True
                self._stop(patience=0)
                raise BenchmarkError(f"no result within {self._time_limit:g} s")
            result, failure = self._connection.recv()
        except (EOFError, ConnectionError):
            status = self._stop(patience=5) or 0
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise BenchmarkError(f"crashed: {cause}") from None
        if failure:
            raise BenchmarkError(failure)
        return result

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")  # GPU drivers do not survive a fork.
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, self._log))
        self._process.start()
        theirs.close()

    def _stop(self, patience: float) -> int | None:
        process, self._process = self._process, None
        if process is None:
            return None
        self._connection.close()
        process.join(patience)
        process.kill()
        process.join()
        return process.exitcode


def _serve(connection: Connection, log: Path) -> None:
    with log.open("ab") as file:
        for standard_stream in (1, 2):  # By number, to catch what native libraries print.
            os.dup2(file.fileno(), standard_stream)
    faulthandler.enable()
    while True:
        try:
            function, arguments = connection.recv()
        except EOFError:
            return
        connection.send(_attempt(function, arguments))


def _attempt(function: Callable[..., Any], arguments: tuple[object, ...]) -> tuple[Any, str | None]:
    try:
        return function(*arguments), None
    except BenchmarkError as error:
        return None, str(error)
    except ModuleNotFoundError as error:
        return None, f"{error.name} is not installed"
    except Exception as error:
        traceback.print_exc()
        summary, _, _ = str(error).strip().partition("\n")
        return None, f"{type(error).__name__}: {summary}"
