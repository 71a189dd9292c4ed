"""An open device, with its memory pool, pipelines and command stream."""

import os
import threading
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from gpurt._compiler.library import can_compile
from gpurt._core.capabilities import Adapter
from gpurt._core.errors import DeviceError
from gpurt._drivers.registry import open_driver
from gpurt._runtime.pipelines import Pipelines
from gpurt._runtime.pool import Pool
from gpurt._runtime.stream import Stream
from gpurt._runtime.tuning import Tuning
from gpurt._runtime.tuning_file import Heading

FORKED = (
    "A Vulkan device cannot be used after fork(). Start worker processes with "
    "multiprocessing.get_context('spawn')."
)

_opened: list["Context"] = []


def close_all() -> None:
    """For interpreter exit."""
    while _opened:
        _opened.pop().close()


class Context:
    """Hold `lock` to use the pool, the stream or the driver."""

    def __init__(self, adapter: Adapter, driver_name: str) -> None:
        self.adapter = adapter
        self.driver_name = driver_name
        self.caps = adapter.capabilities
        if self.caps.matrix_shapes and not can_compile("CooperativeMatrixKHR"):
            self.caps = replace(self.caps, matrix_shapes=(), int8_matrix_shapes=())
        self.driver = open_driver(driver_name, adapter)
        self.pool = Pool(self.driver, self.caps)
        self.pipelines = Pipelines(self.driver, self.caps)
        self.stream = Stream(self.driver, self.pool)
        self.tuning = Tuning(Heading.of(adapter.name, adapter.driver_version, driver_name))
        self.lock: AbstractContextManager[Any] = threading.RLock()
        _opened.append(self)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: setattr(self, "lock", _Refusal(FORKED)))

    def __str__(self) -> str:
        return f"{self.adapter.name} (device {self.adapter.index}, {self.driver_name})"

    def close(self) -> None:
        if not isinstance(self.lock, _Refusal):
            self.lock.__enter__()  # Never released: a daemon thread may be waiting for it.
            self.lock = _Closed(f"{self} was closed as the interpreter exits.")
            self.driver.close()


class _Refusal:
    """Stands in for the lock of a device that can no longer be used."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __enter__(self) -> None:
        raise DeviceError(self._reason)

    def __exit__(self, *_: object) -> None: ...


class _Closed(_Refusal):
    def __enter__(self) -> None:
        if threading.current_thread().daemon:
            raise SystemExit  # Python is about to stop the thread anyway, and as quietly.
        super().__enter__()
