"""Stands between the `vulkan` driver and the loader, to fake other devices and their failures."""

import functools
import sys

from gpurt._drivers.vulkan import adapters, driver  # noqa: F401 - They import all who call Vulkan.


class _Library:
    def __init__(self, real, wrappers):
        self._real = real
        for name, wrapper in wrappers.items():
            setattr(self, name, functools.partial(wrapper, getattr(real, name)))

    def __getattr__(self, name):
        return vars(self).setdefault(name, getattr(self._real, name))


def intercept(monkeypatch, wrappers):
    """Each named Vulkan function becomes `wrapper(function, *arguments)`. Calls may nest."""
    for name, module in list(sys.modules.items()):
        if name.startswith("gpurt._drivers.vulkan.") and hasattr(module, "lib"):
            monkeypatch.setattr(module, "lib", _Library(module.lib, wrappers))
