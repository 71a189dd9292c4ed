"""Chooses a device, and opens each one once."""

import os
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from numbers import Integral

from gpurt._core.capabilities import Adapter
from gpurt._core.errors import ArgumentError, DeviceError
from gpurt._core.threads import meanwhile
from gpurt._drivers import registry
from gpurt._runtime.context import FORKED, Context
from gpurt._runtime.warning import warn

_BEST_FIRST = ("discrete", "integrated", "virtual", "other", "cpu")

_lock = threading.RLock()
_opened: dict[tuple[int, str], Context] = {}
_by_request: dict[tuple[int | str | None, str], Context] = {}
_vulkan_process: int | None = None


def driver_name(driver: str | None) -> str:
    return str(driver or os.environ.get("GPURT_DRIVER", "")).strip().lower() or "vulkan"


def requested_device(which: int | str | None) -> int | str | None:
    if which is None:
        return os.environ.get("GPURT_DEVICE", "").strip() or None
    if isinstance(which, bool) or not isinstance(which, int | str | Integral):
        raise ArgumentError(f"A device is chosen by index or by name, but got {which!r}.")
    return which


def adapters(driver: str) -> tuple[Adapter, ...]:
    global _vulkan_process
    if _vulkan_process not in (None, os.getpid()):
        raise DeviceError(FORKED)
    with _lock:
        found = registry.adapters(driver)
        _vulkan_process = os.getpid()
    return found


def choose(found: Sequence[Adapter], which: int | str | None) -> Adapter:
    """The best of the devices that `which` names: an index, part of a name, or None for any."""
    if which is None:
        matching = list(found)
    else:
        matching = [adapter for adapter in found if str(adapter.index) == str(which)]
        # "4090" is part of a name, but "1" must not pick a device whose name happens to hold a 1.
        if not matching and isinstance(which, str) and not (which.isdigit() and len(which) < 3):
            matching = [a for a in found if which.casefold() in a.name.casefold()]
    if not matching:
        listing = "; ".join(f"{adapter.index}: {adapter.name}" for adapter in found)
        raise DeviceError(
            f"No device matches {which!r}. Set GPURT_DEVICE, or pass device=, to an index or part "
            f"of a name from: {listing}."
        )
    return min(matching, key=_rank)


def _rank(adapter: Adapter) -> tuple[int, bool]:
    """Among devices of one kind, such as an old and a new lavapipe, matrix units decide."""
    return _BEST_FIRST.index(adapter.capabilities.kind), not adapter.capabilities.matrix_shapes


def opening_ahead(which: int | str | None) -> AbstractContextManager[None]:
    """Opens the device meanwhile, which takes some drivers a good part of a second."""
    return meanwhile(lambda: _opened_quietly(requested_device(which), driver_name(None)))


def _opened_quietly(which: int | str | None, driver: str) -> Context:
    adapter = choose(adapters(driver), which)
    with _lock:
        if (adapter.index, driver) not in _opened:
            _opened[adapter.index, driver] = Context(adapter, driver)
        return _opened[adapter.index, driver]


def open_context(which: int | str | None = None, driver: str | None = None) -> Context:
    which, driver = requested_device(which), driver_name(driver)
    if context := _by_request.get((which, driver)):
        return context
    context = _opened_quietly(which, driver)
    with _lock:
        first, adapter = not _by_request, context.adapter
        _by_request[which, driver] = context
    if first and which is None and adapter.capabilities.kind == "cpu":
        warn(
            f"gpurt found no GPU, so it runs on the CPU, slowly, with {adapter.name}. Install "
            f"your GPU's Vulkan driver, or set GPURT_DEVICE={adapter.index} to choose this device.",
            RuntimeWarning,
        )
    return context
