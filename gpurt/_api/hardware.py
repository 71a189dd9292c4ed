"""Devices, as users see them."""

from functools import partial
from typing import Any

from gpurt._core.capabilities import Capabilities
from gpurt._runtime.context import Context
from gpurt._runtime.selection import open_context

__all__ = ["Device", "device"]


class Device:
    """An open Vulkan device. Get one from `gpurt.device()` or from a tensor's `device`."""

    def __init__(self, context: Context) -> None:
        self._context = context

    @property
    def index(self) -> int:
        """Its place in the list that `gpurt devices` prints."""
        return self._context.adapter.index

    @property
    def name(self) -> str:
        """The name that its Vulkan driver gives it."""
        return self._context.adapter.name

    @property
    def driver(self) -> str:
        """Which of gpurt's drivers runs it: "vulkan" or "kompute"."""
        return self._context.driver_name

    @property
    def driver_version(self) -> str:
        """The version of the system's Vulkan driver."""
        return self._context.adapter.driver_version

    @property
    def capabilities(self) -> Capabilities:
        """Its kind, features and limits, as `gpurt devices --json` lists them."""
        return self._context.caps

    def synchronize(self) -> None:
        """Waits for all queued work. Reading a tensor waits by itself; this is for timing."""
        with self._context.lock:
            self._context.stream.wait()

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(device, driver=self.driver), (self.index,)

    def __repr__(self) -> str:
        return f"<gpurt.Device {self._context}>"


DeviceLike = Device | int | str | None

_devices: dict[Context, Device] = {}  # Unlike functools.cache, it gives racing threads one object.


def device(which: DeviceLike = None, *, driver: str | None = None) -> Device:
    """Opens a device by index or by part of its name. Asking again gives the same object.

    The defaults are `GPURT_DEVICE`, else the best device, and `GPURT_DRIVER`, else "vulkan".
    """
    if isinstance(which, Device):
        return device(which.index, driver=driver or which.driver)
    return device_of(open_context(which, driver))


device.__module__ = "gpurt"  # Pickles name the public path.


def device_of(context: Context) -> Device:
    return _devices.get(context) or _devices.setdefault(context, Device(context))


def context_of(which: DeviceLike) -> Context:
    return which._context if isinstance(which, Device) else open_context(which)
