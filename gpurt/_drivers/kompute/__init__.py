"""The driver that runs on Kompute. `kp` itself is imported only when a device is opened."""

from gpurt._drivers.kompute.capabilities import kompute_capabilities
from gpurt._drivers.kompute.driver import KomputeDriver

__all__ = ["KomputeDriver", "kompute_capabilities"]
