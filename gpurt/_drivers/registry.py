"""Opens a driver by name. Their libraries are imported only here, when they are first needed."""

from dataclasses import replace

from gpurt._core.capabilities import Adapter
from gpurt._core.errors import ArgumentError
from gpurt._drivers.interface import Driver

DRIVER_NAMES = ("vulkan", "kompute")


def adapters(driver: str) -> tuple[Adapter, ...]:
    """The devices, with the capabilities that they have under that driver."""
    if driver not in DRIVER_NAMES:
        raise ArgumentError(
            f"There is no driver {driver!r}. Set GPURT_DRIVER, or pass driver=, to "
            f"{' or '.join(map(repr, DRIVER_NAMES))}."
        )
    from gpurt._drivers.vulkan.adapters import list_adapters

    if driver == "vulkan":
        return list_adapters()
    from gpurt._drivers.kompute import kompute_capabilities

    return tuple(
        replace(adapter, capabilities=kompute_capabilities(adapter.capabilities))
        for adapter in list_adapters()
    )


def open_driver(driver: str, adapter: Adapter) -> Driver:
    if driver == "kompute":
        from gpurt._drivers.kompute import KomputeDriver

        return KomputeDriver(adapter)
    from gpurt._drivers.vulkan.driver import VulkanDriver

    return VulkanDriver(adapter)
